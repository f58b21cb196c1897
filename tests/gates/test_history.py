"""`rollback` and `promotion` on real git, with a made-up update history. `test_harm.py` has real ones."""

from datetime import UTC, datetime

import pytest

from pulumi_pipeline.deployed.applied_files import AppliedFiles
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.extensions.extensions import Extensions
from pulumi_pipeline.gates import rollback
from pulumi_pipeline.gates.registry import judge
from pulumi_pipeline.gates.rollback import LastUpdates
from pulumi_pipeline.model.history import Update
from pulumi_pipeline.pulumi_cli.state.history import History
from pulumi_pipeline.workspace.discovery.estate import load_estate
from pulumi_pipeline.workspace.pipeline import Pipeline

STEP = "network/dev"
PASSED, REFUSED, ONLY_PROTECTED = ("passed", "passed"), ("refused", "refused"), ("warned", "refused")


def look(box):
    deployed = Deployed(Pipeline(load_estate(box.root), Extensions()))
    return deployed, deployed.pipeline.stacks[STEP]


class Backend:
    def __init__(self):
        self.updates = []
        self.reasons = ""

    def apply(self, box, *, bare=False, **facts):
        deployed, stack = look(box)
        digests = None if bare else deployed.files.digests(stack)
        is_committed = digests and deployed.files.commit_with(stack, digests)
        usual = {
            "kind": "update",
            "result": "succeeded",
            "time": datetime.now(UTC),
            "commit": box.git("rev-parse", "HEAD"),
            "branch": box.git("branch", "--show-current"),
            "author": box.root.name,
            "dirty": not is_committed and bool(box.git("status", "--porcelain")),
            "digests": digests,
        }
        self.updates.insert(0, Update(**usual | facts))

    def verdicts(self, box):
        """For an ordinary stack, and for a protected one."""
        deployed, stack = look(box)
        unseen = LastUpdates(deployed).unseen(stack)
        gates = [judge("rollback", rollback.objections(STEP, unseen, each)) for each in (False, True)]
        self.reasons = "\n".join(gates[0].reasons)
        return tuple(gate.verdict for gate in gates)

    def has_applied(self, box):
        deployed, stack = look(box)
        return deployed.files.has_applied_program(stack)


@pytest.fixture
def backend(estate, in_process, monkeypatch):
    estate.add_scope("network", "# v1", stacks=["dev", "prod"])
    made = Backend()
    monkeypatch.setattr(History, "__iter__", lambda self: iter(made.updates))
    return made


@pytest.fixture
def second(estate, backend):
    return estate.clone("second")


either_tool = pytest.mark.parametrize("bare", [False, True], ids=["ours", "bare"])


def on_a_branch(box, program="# hotfix"):
    box.git("switch", "-qc", "hotfix")
    box.set_program("network", program)


@either_tool
def test_going_forward_passes(estate, backend, bare):
    assert backend.verdicts(estate) == PASSED
    backend.apply(estate, bare=bare)
    estate.set_program("network", "# v2")
    assert backend.verdicts(estate) == PASSED


@either_tool
def test_an_old_commit_and_a_branch_behind_main_are_refused(estate, backend, second, bare):
    second.set_program("network", "# v2")
    backend.apply(second, bare=bare)
    backend.apply(estate, kind="refresh", bare=True)

    assert backend.verdicts(estate) == REFUSED
    assert "on main, by second" in backend.reasons
    on_a_branch(estate)
    assert backend.verdicts(estate) == REFUSED
    assert "default branch" in backend.reasons


@either_tool
def test_a_newer_commit_that_left_the_step_alone_is_no_loss(estate, backend, second, bare):
    second.write("deploy/network/Pulumi.prod.yaml", "config: {size: 2}\n")
    second.push()
    backend.apply(second, bare=bare)
    on_a_branch(estate)

    assert backend.verdicts(estate) == PASSED


def test_a_change_to_the_stack_file_alone_counts(estate, backend, second):
    second.write("deploy/network/Pulumi.dev.yaml", "config: {size: 2}\n")
    second.push()
    backend.apply(second)

    assert backend.verdicts(estate) == REFUSED


def test_a_revert_is_not_undone_by_the_commit_that_it_reverted(estate, backend, second):
    estate.set_program("network", "# bad")
    second.git("pull", "-q")
    second.set_program("network", "# v1")
    backend.apply(second)

    assert backend.verdicts(estate) == REFUSED


@either_tool
def test_a_hotfix_counts_until_it_is_squashed_in_beside_other_work(estate, backend, second, bare):
    on_a_branch(second)
    backend.apply(second, bare=bare)
    estate.write("deploy/network/other.py", "")
    estate.push()
    assert backend.verdicts(estate) == ONLY_PROTECTED
    assert "on hotfix, by second" in backend.reasons

    estate.git("merge", "-q", "--squash", "origin/hotfix")
    estate.push()
    estate.set_program("network", "# later")
    second.git("push", "-q", "origin", "hotfix:refs/pull/1/head", ":hotfix")

    assert backend.verdicts(estate.clone("third")) == PASSED


def test_a_commit_that_was_never_pushed_is_known_by_its_files(estate, backend, second):
    second.write_program("network", "# local")
    second.commit()
    backend.apply(second)
    assert backend.verdicts(estate) == ONLY_PROTECTED

    estate.write("NOTES.txt", "")
    estate.set_program("network", "# local")
    estate.set_program("network", "# later")
    assert backend.verdicts(estate) == PASSED


def test_uncommitted_edits_count_until_they_are_committed(estate, backend, second):
    second.write_program("network", "# by hand")
    backend.apply(second)
    assert backend.verdicts(estate) == ONLY_PROTECTED
    assert "with uncommitted changes" in backend.reasons

    second.push()
    second.set_program("network", "# later")
    assert backend.verdicts(second) == PASSED


def test_a_tree_that_was_dirty_elsewhere_is_no_loss_unless_bare_pulumi_cannot_show_it(
    estate, backend, second
):
    second.write("NOTES.txt", "")
    estate.set_program("network", "# v2")
    backend.apply(second)
    assert backend.verdicts(estate) == PASSED

    backend.apply(second, bare=True)
    assert backend.verdicts(estate) == ONLY_PROTECTED
    assert "can't be told" in backend.reasons


def test_the_file_that_a_run_prints_to_is_no_part_of_a_program(estate, backend):
    deployed, stack = look(estate)
    clean = deployed.files.digests(stack)

    with estate.write("deploy/network/deploy.log", "previewing").open("a") as log:
        printing = AppliedFiles(deployed.pipeline, deployed.inventory, [log.fileno()])
        assert printing.digests(stack) == clean != deployed.files.digests(stack, afresh=True)


def test_the_work_tree_is_read_again_only_when_a_program_was_edited(estate, backend):
    estate.configure(watch={"*/*": ["lib/**"]})
    deployed, stack = look(estate)
    lineage, seen = deployed.files, set()
    for move in (
        lambda: None,
        lambda: estate.write_program("network", "# edited"),
        lambda: estate.write_program("network", "# edited again"),
        lambda: estate.write("lib/shared.py", ""),
        lambda: estate.set_program("network", "# committed"),
        lambda: estate.set_program("network", "# committed again"),
        lambda: (estate.root / "lib/shared.py").unlink(),
    ):
        move()
        now = lineage.digests(stack, afresh=True)
        assert now not in seen
        seen.add(now)

    tree = lineage.work_tree()
    estate.write("deploy/network/Pulumi.dev.yaml", "config: {size: 2}\n")
    assert lineage.digests(stack, afresh=True) not in seen
    assert lineage.work_tree() is tree


def test_an_edit_during_a_run_is_seen_wherever_the_step_has_files(estate):
    for path in ("code/a.py", "shared/a", "data/a", "lib/x/a.py", "top.txt", "mod/src/a", "other/a"):
        estate.write(path, "")
    estate.git("-C", "mod", "init", "-q")
    estate.git("-C", "mod", "add", "-A")
    estate.git("-C", "mod", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qm", "a")
    (estate.root / "deploy/network").mkdir(exist_ok=True)
    (estate.root / "deploy/network/shared").symlink_to("../../shared")
    (estate.root / "deploy/network/outside").symlink_to(estate.base)
    (estate.root / "linked").symlink_to("data")
    estate.write("deploy/network/Pulumi.yaml", "name: network\nruntime: python\nmain: ../../code/a.py\n")
    estate.write("deploy/network/Pulumi.dev.yaml", "config: {}\n")
    watched = ["lib/*/a.py", "./top.txt", "mod/src/**", "linked/a", "new/deep/**", "!other/a"]

    def is_seen(path):
        deployed, stack = look(estate)
        before = deployed.files.digests(stack, afresh=True)
        estate.write(path, "edited")
        return deployed.files.digests(stack, afresh=True) != before

    estate.configure(watch={"network/*": watched})
    deployed, stack = look(estate)
    assert not {".", "other"} & {*deployed.pipeline.files.roots(stack)}
    own = (
        "deploy/network/a",
        "code/b.py",
        "shared/b",
        "data/a",
        "lib/x/a.py",
        "top.txt",
        "mod/src/a",
        "new/deep/a",
    )
    assert [path for path in (*own, "other/a", "one/a.lock") if is_seen(path)] == list(own)

    estate.configure(watch={"network/*": ["*.lock"]})
    assert is_seen("one/b.lock")


def test_an_update_names_a_commit_only_if_that_has_the_steps_files(estate, backend):
    deployed, stack = look(estate)
    lineage = deployed.files
    estate.write("plan.txt", "")
    assert lineage.commit_with(stack, lineage.digests(stack)) == estate.git("rev-parse", "HEAD")

    estate.write("deploy/network/Pulumi.dev.yaml", "config: {size: 2}\n")
    assert lineage.commit_with(stack, lineage.digests(stack, afresh=True)) is None


def test_an_uncommitted_input_is_no_hotfix_and_hides_none(estate, backend):
    estate.configure(inputs=[{"name": "tenants", "path": "deploy/network/tenants.txt", "source": "file:x"}])
    estate.write("deploy/network/tenants.txt", "ann")
    backend.apply(estate)
    estate.write("deploy/network/tenants.txt", "ann bob")
    assert backend.verdicts(estate) == PASSED

    estate.write_program("network", "# by hand")
    backend.apply(estate)
    estate.git("restore", "deploy")
    assert backend.verdicts(estate) == ONLY_PROTECTED


def test_an_update_with_no_commit_is_looked_for_on_the_default_branch(estate, backend, second):
    second.set_program("network", "# v2")
    backend.apply(second, commit="", branch="")

    assert backend.verdicts(estate) == REFUSED


def test_a_shallow_clone_says_what_it_cannot_tell_and_still_sees_a_newer_commit(estate, backend):
    backend.apply(estate)
    estate.push()
    assert backend.verdicts(estate.clone("unchanged", "--depth=1")) == PASSED
    estate.set_program("network", "# v2")
    shallow = estate.clone("shallow", "--depth=1")

    assert backend.verdicts(shallow) == ONLY_PROTECTED
    assert "git fetch --unshallow" in backend.reasons
    estate.set_program("network", "# v3")
    backend.apply(estate)
    assert backend.verdicts(shallow) == REFUSED


def test_an_origin_that_cannot_be_asked_never_passes(estate, backend, second):
    second.set_program("network", "# v2")
    backend.apply(second)
    estate.origin.rename(estate.base / "moved")

    assert backend.verdicts(estate) == ONLY_PROTECTED
    assert "origin can't be asked" in backend.reasons


def test_only_a_whole_destroy_leaves_nothing_to_undo(estate, backend, second):
    second.set_program("network", "# v2")
    backend.apply(second)
    backend.apply(second, kind="destroy", targeted=True)
    assert backend.verdicts(estate) == REFUSED
    backend.apply(second, kind="destroy")
    assert backend.verdicts(estate) == PASSED


@either_tool
def test_promotion_compares_programs_and_not_commits(estate, backend, bare):
    on_a_branch(estate)
    backend.apply(estate, bare=bare)
    estate.set_program("network", "# tried later")
    backend.apply(estate, bare=bare)
    estate.git("switch", "-q", "main")
    assert not backend.has_applied(estate)

    estate.git("merge", "-q", "--squash", "hotfix~")
    estate.write("NOTES.txt", "")
    estate.write("deploy/network/Pulumi.prod.yaml", "config: {size: 2}\n")
    estate.push()
    assert backend.has_applied(estate)


@pytest.mark.parametrize(
    "facts", [{"result": "failed"}, {"targeted": True}, {"kind": "refresh"}, {"bare": True, "dirty": True}]
)
def test_promotion_takes_only_a_whole_successful_apply_as_proof(estate, backend, facts):
    backend.apply(estate, **facts)

    assert not backend.has_applied(estate)
