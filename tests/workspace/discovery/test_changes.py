"""What `--changed` selects."""

import pytest

A, B = ["a/dev", "a/prod"], ["b/dev"]


@pytest.fixture
def two(repo):
    repo.lay_out(*A, *B, "a/inner/dev")
    repo.write("deploy/a/x.py", "one = 1\n")
    repo.push()
    return repo


@pytest.mark.parametrize(
    ("edit", "git", "steps"),
    [
        ("a/x.py", "", A),
        ("a/x.py", "add -A", A),
        ("a/x.py", "commit -qam edit", A),
        ("a/new folder/é.py", "config status.showUntrackedFiles no", A),
        ("", "rm -q deploy/a/x.py", A),
        ("", "mv deploy/a/x.py deploy/b/", A + B),
        ("a/Pulumi.prod.yaml", "", ["a/prod"]),
        ("a/Pulumi.qa.yaml", "", ["a/qa"]),
        ("a/inner/x.py", "", ["a/inner/dev"]),
    ],
)
def test_each_kind_of_edit_selects_its_steps(two, edit, git, steps):
    if edit:
        two.write(f"deploy/{edit}", "# edited")
    if git:
        two.git(*git.split())

    assert two.listed("--changed") == steps


def test_a_plain_rm_selects_the_scope_and_names_narrow_it(two):
    (two.root / "deploy/a/x.py").unlink()

    assert (two.listed("--changed"), two.listed("--changed --stack prod")) == (A, ["a/prod"])


def test_a_committed_move_selects_both_scopes_since_the_commit_named(two):
    two.git("mv", "deploy/a/x.py", "deploy/b/")
    two.push()

    assert (two.listed("--changed"), two.listed("--since HEAD~1")) == ([], A + B)


def test_a_program_kept_elsewhere_and_watched_paths_count(two):
    two.write("deploy/b/Pulumi.yaml", "{name: b, runtime: python, main: ../../programs/b}")
    two.configure(watch={"*/prod": "lib/**"})
    two.write("programs/b/__main__.py", "")
    two.write("lib/deep/x.py", "")

    assert two.listed("--changed") == ["a/prod", "b/dev"]


@pytest.mark.parametrize(("gone", "step"), [("a/Pulumi.prod.yaml", "a/prod"), ("b", "b/dev")])
def test_a_deleted_stack_or_project_warns_of_orphans(two, gone, step):
    two.git("rm", "-rq", f"deploy/{gone}")

    run = two.cli("list --changed --json")

    assert (run.code, run.steps) == (0, {})
    assert "orphaned" in run.stderr
    assert f"destroy --step {step}" in run.stderr


@pytest.mark.parametrize("commit", [False, True])
def test_a_project_that_moved_and_kept_its_name_has_the_same_stacks(two, commit):
    two.git("mv", "deploy/b", "deploy/moved")
    two.git("mv", "deploy/a", "deploy/other")
    two.git("rm", "-qf", "deploy/other/Pulumi.prod.yaml")
    if commit:
        two.commit()

    run = two.cli("list --changed --json")

    assert list(run.steps) == ["moved/dev", "other/dev", "other/inner/dev"]
    (warning,) = run.report["warnings"]
    assert warning.startswith("deploy/a/Pulumi.prod.yaml was deleted")
    assert warning.endswith("destroy --step other/prod --remove")


def test_a_project_with_no_step_is_named_when_it_changes_or_goes(two):
    two.write("deploy/c/Pulumi.yaml", "{name: c, runtime: python}")
    assert "c has no stack file" in two.cli("list --changed").stderr

    two.push()
    two.git("rm", "-rq", "deploy/c")

    assert "The project c was deleted" in two.cli("list --changed").stderr


def test_finding_nothing_succeeds_and_names_the_files_of_no_step(two):
    two.write("lib/x.py", "")

    run = two.cli("diff --changed")

    assert (run.code, "lib/x.py" in run.text) == (0, True)


def test_a_shallow_clone_with_no_merge_base_is_told_how_to_deepen(two):
    two.git("switch", "-qc", "topic")
    two.push()
    shallow = two.clone("ci", "--depth=1", "--no-single-branch", "--branch=topic")
    shallow.capture = two.capture

    run = shallow.cli("list --changed")

    assert (run.code, "git fetch --unshallow" in run.stderr) == (2, True)


def test_deploy_changed_on_a_clean_main_points_to_pending(two):
    run = two.inv("deploy --changed")

    assert (run.code, "--pending" in run.stderr) == (2, True)
