import shutil
from functools import partial

import pytest

from pulumi_pipeline.gates import checkout
from pulumi_pipeline.repository import commits, position, remote
from pulumi_pipeline.repository.git import Git
from tests.support.sandbox import Sandbox

DEV = "deploy --step app/dev"
PROD = "deploy --step app/prod"


@pytest.fixture
def objections(in_process):
    def find(box, protected=(), owned=False):
        found = checkout.position_objections(position.read_position(Git(box.root)), protected, owned)
        return "\n".join(objection.reason for objection in found)

    return find


def test_a_clean_pushed_checkout_passes(estate, steps):
    run = estate.inv(DEV)

    assert (run.code, steps.take_ran()) == (0, ["app/dev"])
    assert run.gates_that("passed") == {"checkout", "hold"}


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_status_passes_over_refuses(estate, steps, flag):
    estate.git("update-index", flag, "deploy/.keep")
    assert estate.cli(DEV).code == 0
    estate.write("deploy/.keep", "edited")

    assert "uncommitted changes: deploy/.keep" in estate.cli(DEV).reasons("checkout")
    (estate.root / "deploy/.keep").unlink()
    # That is how a sparse checkout leaves a file out.
    assert bool(commits.uncommitted(Git(estate.root))) == (flag == "--assume-unchanged")


def test_edits_and_untracked_files_refuse_whatever_git_is_told_to_hide(estate, steps):
    estate.git("config", "status.showUntrackedFiles", "no")
    estate.write("deploy/.keep", "edited")
    estate.write("new folder/É.txt", "")

    run = estate.cli(f"{DEV} --yes")

    assert (run.code, run.refused_by, run.statuses) == (3, {"checkout"}, {"app/dev": "refused"})
    assert "uncommitted changes: deploy/.keep" in run.reasons("checkout")
    assert "untracked files: new folder/É.txt" in run.reasons("checkout")
    assert estate.cli("destroy --step app/dev --yes").refused_by == {"checkout"}
    assert steps.take_ran() == []
    assert estate.cli("diff --step app/dev").code == 0
    assert estate.cli("refresh --step app/dev").code == 0


def test_behind_is_seen_without_the_user_fetching(estate, steps):
    estate.teammate_pushes()

    run = estate.cli(DEV)

    assert (run.refused_by, steps.take_ran()) == ({"checkout"}, [])
    assert "main is 1 commit behind origin/main" in run.reasons("checkout")


def test_only_literal_ci_true_skips_the_comparison_and_never_the_tree(estate, steps):
    estate.teammate_pushes()

    assert estate.cli(DEV, env={"CI": "1"}).refused_by == {"checkout"}
    run = estate.cli(DEV, env={"CI": "true"})
    assert (run.code, run.gates_that("warned")) == (0, {"checkout"})
    assert "CI=true" in run.text
    estate.write("stray.txt", "")
    assert estate.cli(DEV, env={"CI": "true"}).refused_by == {"checkout"}


def test_a_sandbox_only_warns_and_only_on_its_own(estate, steps):
    estate.configure(sandbox_stacks=["*/dev-*"])
    estate.write("stray.txt", "")

    alone = estate.cli("deploy --step app/dev-ann")
    together = estate.cli("deploy --step 'app/dev*'")

    assert (alone.code, alone.gates_that("warned")) == (0, {"checkout"})
    assert together.refused_by == {"checkout"}
    assert steps.take_ran() == ["app/dev-ann"]


def test_a_protected_step_is_changed_only_from_the_default_branch(estate, steps):
    estate.configure(protected_stacks=["*/prod"], sandbox_stacks=["app/*od"])
    assert estate.cli(PROD).code == 0
    estate.git("switch", "-qc", "feature")
    estate.push()

    assert "not the tip of origin/main" in estate.cli(PROD).reasons("checkout")
    assert estate.cli(DEV).code == 0
    assert steps.take_ran() == ["app/prod", "app/dev"]


def test_unpushed_commits_refuse_only_where_stacks_are_owned(estate, steps):
    estate.commit()
    assert estate.cli(DEV).code == 0
    estate.configure(owned_stacks=["app/*"])
    estate.commit()

    run = estate.cli(DEV)

    assert run.refused_by == {"checkout"}
    assert "git push" in run.reasons("checkout")


def test_our_own_reports_and_redirected_output_are_overlooked(estate, steps):
    estate.cli("diff --step app/dev --report earlier.json")

    with (estate.root / "out.log").open("w") as log:
        run = estate.start("pulumi-pipeline", f"{DEV} --report now.json", stdout=log).finish()

    assert (run.code, run.gates_that("passed")) == (0, {"checkout", "hold"})
    assert "untracked files: out.log." in estate.cli(DEV).reasons("checkout")


def test_a_gained_salt_and_an_ignored_personal_stack_are_overlooked_but_no_other_edit(estate, steps):
    estate.write(".gitignore", "Pulumi.mine.yaml\n")
    estate.add_scope("network", stacks=["dev", "mine"])
    estate.write("deploy/network/Pulumi.dev.yaml", "encryptionsalt: v1:abc\n")

    assert estate.cli(DEV).code == 0
    assert "network/mine" in estate.cli("list").stdout
    estate.write("deploy/network/Pulumi.dev.yaml", "encryptionsalt: v1:abc\nconfig: {size: 2}\n")
    assert estate.cli(DEV).refused_by == {"checkout"}
    estate.push()
    estate.write("deploy/network/Pulumi.dev.yaml", "encryptionsalt: v1:other\nconfig: {size: 2}\n")
    assert estate.cli(DEV).refused_by == {"checkout"}


def test_a_linked_worktree_is_judged_by_its_own_branch_and_files(estate, steps):
    linked = Sandbox(estate.base, "linked")
    estate.git("worktree", "add", "-qb", "feature", str(linked.root))
    linked.push()
    estate.write("stray.txt", "")

    assert linked.inv(DEV).code == 0
    linked.write("other.txt", "")
    assert "untracked files: other.txt." in linked.cli(DEV).reasons("checkout")


def test_an_origin_that_is_gone_refuses_and_both_gates_can_be_waived(estate, steps):
    estate.origin.rename(estate.base / "moved")

    refused = estate.cli(DEV)
    waived = estate.cli(f"{DEV} --allow checkout --allow hold")

    assert refused.refused_by == {"checkout", "hold"}
    assert "can't be verified" in refused.reasons("checkout")
    assert (waived.code, waived.gates_that("waived")) == (0, {"checkout", "hold"})
    assert steps.take_ran() == ["app/dev"]


def test_without_git_nothing_passes(estate, steps):
    estate.configure(protected_stacks=["*/prod"])
    shutil.rmtree(estate.root / ".git")

    assert estate.cli(DEV).refused_by == {"checkout"}
    assert estate.cli(DEV, env={"CI": "true"}).gates_that("warned") == {"checkout"}
    assert estate.cli(PROD, env={"CI": "true"}).refused_by == {"checkout"}


def test_an_origin_that_never_answers_is_given_up_on(estate, objections, monkeypatch):
    estate.git("config", "remote.origin.uploadpack", "sleep 600 #")
    monkeypatch.setattr(position, "list_remote", partial(remote.list_remote, timeout=0.3))

    assert "can't be verified (git ls-remote got no answer" in objections(estate)


def test_a_branch_needs_an_upstream_that_still_exists(estate, objections):
    estate.git("switch", "-qc", "feature")
    assert "git push --set-upstream origin feature" in objections(estate)
    assert "not the tip of origin/main" in objections(estate, protected=["app/prod"])
    estate.push()
    assert objections(estate) == ""
    estate.git("--git-dir", str(estate.origin), "branch", "-D", "feature")
    assert "origin/feature, no longer exists" in objections(estate)


def test_an_upstream_that_is_a_bare_url_is_not_printed(estate, objections):
    estate.git("config", "branch.main.remote", str(estate.origin))

    assert "can't be verified" in objections(estate)
    assert "origin.git" not in objections(estate)


def test_a_detached_head_must_be_at_the_default_tip_as_origin_has_it_now(estate, objections):
    estate.git("switch", "-q", "--detach")
    assert objections(estate, protected=["app/prod"], owned=True) == ""
    estate.teammate_pushes()
    assert "HEAD is detached" in objections(estate)


def test_a_diverged_branch_is_behind(estate, objections):
    estate.teammate_pushes()
    estate.commit()

    assert "1 commit behind" in objections(estate)


def test_a_shallow_clone_is_compared_without_a_count_and_stays_shallow(estate, objections):
    estate.push()
    shallow = estate.clone("shallow", "--depth=1")
    assert objections(shallow, protected=["app/prod"], owned=True) == ""
    shallow.commit()
    assert "ahead of origin/main" in objections(shallow, owned=True)
    estate.teammate_pushes()
    assert "main is behind origin/main" in objections(shallow)
    assert shallow.git("rev-parse", "--is-shallow-repository") == "true"


def test_the_default_branch_is_the_one_that_origin_names(estate, objections):
    estate.git("push", "-q", "origin", "main:trunk")
    estate.git("--git-dir", str(estate.origin), "symbolic-ref", "HEAD", "refs/heads/trunk")

    assert "not the tip of origin/trunk" in objections(estate, protected=["app/prod"])


def test_a_forks_main_that_lacks_origins_tip_is_not_the_default_branch(estate, objections):
    fork = estate.base / "fork.git"
    estate.git("clone", "-q", "--bare", str(estate.origin), str(fork))
    estate.git("remote", "add", "fork", str(fork))
    estate.git("push", "-q", "--set-upstream", "fork", "main")
    estate.teammate_pushes()

    assert objections(estate) == ""
    assert "not the tip of origin/main" in objections(estate, protected=["app/prod"])


def test_no_setting_changes_what_history_is_said_to_hold(estate, in_process):
    git = Git(estate.root)
    estate.write("old.txt", "text")
    estate.commit()
    estate.git("mv", "old.txt", "new.txt")
    estate.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    parents = ("-p", "HEAD", "-p", "HEAD~")
    merge = estate.git("commit-tree", *parents, "-m", "Merge", estate.git("write-tree").strip()).strip()
    for setting in ("diff.ignoreSubmodules=all", "log.diffMerges=combined", "log.follow=true"):
        estate.git("config", *setting.split("="))
    subject = commits.subject(git, "HEAD")
    estate.git("config", "i18n.logOutputEncoding", "UTF-16")

    assert commits.subject(git, "HEAD") == subject
    assert commits.paths_between(git, "HEAD", merge) == ["lib", "new.txt", "old.txt"]
    for path in ("lib", "new.txt"):
        assert commits.history_had(git, merge, path, commits.blobs_at(git, merge)[path])
