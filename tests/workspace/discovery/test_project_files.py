"""A project whose file is broken, is deleted, or has a new name, while its stacks are deployed."""

import shlex
import subprocess

import pytest

from tests.support.service import both_backends


def two_deployed(estate):
    estate.add_scope("network", 'export("vpc", Item("vpc").uid)')
    estate.add_scope("apps", 'Item("web", uses=reads("network").require_output("vpc"))')
    estate.up("network/dev", "apps/dev")


@pytest.fixture
def box(prepared):
    return prepared(two_deployed)


def test_a_broken_one_stops_only_what_selects_it(repo):
    repo.lay_out("a/dev", "b/dev")
    repo.write("deploy/c/Pulumi.yaml", "name: c\nruntime: python\nstackConfigDir: stacks")
    repo.push()
    repo.write("deploy/b/Pulumi.yaml", "name: b\nruntime: [")

    run = repo.cli("list --step a/dev --json")
    assert list(run.steps) == ["a/dev"]
    assert any("deploy/b/Pulumi.yaml:3: not valid YAML" in each for each in run.report["warnings"])
    for line in ("diff --all", "b diff dev", "diff --changed", "list"):
        run = repo.cli(line)
        assert (run.code, "error: deploy/b/Pulumi.yaml:3" in run.stderr) == (2, True)

    # Its steps can't be seen now, but it is what changed.
    repo.git("checkout", "deploy/b")
    repo.write("deploy/c/Pulumi.yaml", "name: c\nruntime: [")
    for line in ("diff --all", "c diff dev", "diff --changed"):
        run = repo.cli(line)
        assert (run.code, "error: deploy/c/Pulumi.yaml:3" in run.stderr) == (2, True)


@pytest.mark.parametrize("has_stack_file", [True, False])
def test_a_gate_that_needs_a_broken_one_says_that_it_could_not_check(box, has_stack_file):
    box.write("deploy/apps/Pulumi.yaml", "runtime: [")
    if not has_stack_file:
        box.git("rm", "-q", "deploy/apps/Pulumi.dev.yaml")
    box.configure(protected_stacks=["network/*"])

    run = box.cli("destroy --step network/dev --yes")

    assert run.refused_by >= {"output-in-use"}
    assert "needs network/dev can't be told: deploy/apps/Pulumi.yaml" in run.reasons("output-in-use")
    assert box.cloud.mutations == []


def test_a_pull_request_that_deletes_one_names_its_stacks(box):
    box.git("switch", "-qc", "topic")
    box.git("rm", "-rq", "deploy/apps")
    box.push()

    run = box.cli(f"diff --changed --downstream --report {box.base}/plan.md")

    comment = (box.base / "plan.md").read_text()
    assert run.code == 0
    assert "still deployed" in comment
    assert "destroy --step apps/dev --remove" in comment


@both_backends
def test_a_new_name_is_refused_with_the_line_that_keeps_the_stack(box):
    box.write("deploy/apps/Pulumi.yaml", "name: web\nruntime: python")
    box.push()

    run = box.cli("deploy --step apps/dev")
    assert (run.refused_by, box.cloud.mutations) == ({"new-stack"}, [])

    line = run.reasons("new-stack").rpartition("run: ")[2]
    assert line.startswith("pulumi stack rename ")
    if not box.service:  # The stand-in can't rename.
        subprocess.run(shlex.split(line), cwd=box.root, env=box.env, check=True)
        assert box.cli("diff --step apps/dev --expect-no-changes").code == 0
