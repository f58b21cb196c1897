"""Which folders are scopes, and which files are steps."""

import pytest

PROJECT = "name: other\nruntime: python\n"


def test_scopes_lie_at_any_depth_even_inside_another(repo):
    repo.lay_out("a/dev", "a/inner/dev", "b/c/d/e/infra.QA", "b/c/d/e/on", "b/c/d/e/1.10")
    repo.write("deploy/no-stacks/Pulumi.yaml", PROJECT)

    assert repo.listed() == ["a/dev", "a/inner/dev", "b/c/d/e/1.10", "b/c/d/e/infra.QA", "b/c/d/e/on"]


def test_a_project_in_the_scopes_directory_takes_its_own_name(repo):
    repo.write("deploy/Pulumi.yaml", PROJECT)
    repo.write("deploy/Pulumi.dev.yaml", "")
    assert repo.listed() == ["other/dev"]

    repo.lay_out("other/dev")

    assert "are both the scope other" in repo.cli("list").stderr


@pytest.mark.parametrize("key", ["stackConfigDir", "config"])
def test_stack_files_may_be_moved_and_an_edit_there_is_a_change(repo, key):
    repo.write("deploy/a/Pulumi.yaml", f"{PROJECT}{key}: cfg\n")
    for file in ("cfg/Pulumi.dev.yaml", "cfg/Pulumi.prod.yaml", "Pulumi.unread.yaml"):
        repo.write(f"deploy/a/{file}", "")
    repo.push()
    repo.write("deploy/a/cfg/Pulumi.dev.yaml", "config: {a: b}")

    assert (repo.listed(), repo.listed("--changed")) == (["a/dev", "a/prod"], ["a/dev"])


@pytest.mark.parametrize("ending", ["yml", "json"])
def test_stack_files_take_the_project_files_extension(repo, ending):
    repo.write(f"deploy/a/Pulumi.{ending}", '{"name": "a", "runtime": "python"}')
    repo.write(f"deploy/a/Pulumi.dev.{ending}", "")
    repo.write("deploy/a/Pulumi.qa.yaml", "")

    run = repo.cli("list --json")

    assert list(run.steps) == ["a/dev"]
    assert "Pulumi won't read deploy/a/Pulumi.qa.yaml" in run.stderr


def test_files_that_only_look_like_stacks_are_no_steps(repo):
    repo.lay_out("a/dev", "a/dev.deploy", "a/${{values.stack}}", "a/README", "templates/x/dev")
    repo.write("deploy/a/Pulumi.qa.yaml.example", "")
    repo.write("deploy/templates/x/Pulumi.yaml", "name: {{ name }}: [")
    repo.configure(exclude=["templates/*/*"])

    assert repo.listed() == ["a/dev"]


def test_what_is_not_the_repositorys_own_is_no_scope(repo):
    repo.lay_out("a/dev", "tree/dev")
    repo.push()
    repo.git("rm", "-rq", "deploy/tree")
    repo.git("worktree", "add", "-q", "deploy/tree")
    repo.lay_out("a/node_modules/x/dev", "env/lib/x/dev", "build/x/dev", "a/out/dev")
    repo.write("deploy/env/pyvenv.cfg", "")
    repo.write(".gitignore", "build/\n/deploy/a/out\n")

    assert repo.listed() == ["a/dev"]
    assert list(repo.cli("list --json", env={"GIT_DIR": str(repo.root / ".git")}).steps) == ["a/dev"]


def test_the_flag_then_the_variable_then_the_config_then_tasks_py_name_the_scopes_directory(repo):
    repo.lay_out(*(f"{place}/{place}/dev" for place in ("flag", "variable", "config", "tasks")))
    repo.define("ns = namespace(scopes_dir='deploy/tasks')")
    repo.configure(scopes_dir="deploy/config")
    variable = {"PULUMI_PIPELINE_SCOPES_DIR": "deploy/variable"}

    assert list(repo.cli("--scopes-dir deploy/flag list --json", env=variable).steps) == ["flag/dev"]
    assert list(repo.inv("list --json", env=variable).steps) == ["variable/dev"]
    assert repo.listed() == ["config/dev"]
    repo.write(".pulumi-pipeline.yaml", "")
    assert repo.listed() == list(repo.inv("list --json").steps) == ["tasks/dev"]


@pytest.mark.parametrize(
    ("named", "problem"), [("infra", "does not exist"), ("..", "outside the repository")]
)
def test_a_wrong_scopes_directory_gets_the_one_that_the_layout_implies(repo, named, problem):
    repo.lay_out("a/dev")

    by_flag = repo.cli(f"--scopes-dir {named} list")
    repo.configure(scopes_dir=named)

    for run, mend in ((by_flag, "did you mean deploy?"), (repo.cli("list"), "`scopes_dir: deploy`")):
        assert (run.code, problem in run.stderr, mend in run.stderr) == (2, True, True)


def test_a_pattern_that_leaves_out_the_stack_is_completed(repo):
    repo.lay_out("apps/web/dev", "network/dev")

    for keys in ({"protected_stacks": "apps/*"}, {"needs": {"apps/*": "network/dev"}}):
        repo.configure(**keys)
        assert "Did you mean apps/*/*?" in repo.cli("list").stderr


def test_promotion_may_not_go_in_a_circle(repo):
    repo.lay_out("a/dev", "a/qa", "a/prod")
    repo.configure(promotion={"prod": "qa", "qa": "dev"})
    assert repo.cli("list").code == 0

    repo.configure(promotion={"prod": "qa", "qa": "dev", "d*": "prod"})
    run = repo.cli("list")

    assert (run.code, "dev -> prod -> qa -> dev" in run.stderr) == (2, True)


def test_what_silently_gives_or_guards_no_step_gets_a_warning(repo):
    repo.lay_out("a/dev")
    repo.write("deploy/b/Pulumi.yaml", f"{PROJECT}stackConfigDir: cgf\n")
    tenants = {"name": "tenants", "path": "t", "source": "file:t.json", "stacks": "aps/*"}
    repo.configure(
        protected_stacks="*/prod",
        inputs=[tenants],
        settings={"*/prd": {"env": {"AWS_PROFILE": "prod"}}, "a/*": {}},
        watch={"lib/*": "lib/**"},
        promotion={"Prod": "dev", "d*": "qa"},
    )

    run = repo.cli("list")

    assert run.code == 0
    for warning in ("deploy/b/cgf, which doesn't exist", "*/prod matches no step", "aps/* matches no step"):
        assert warning in run.stderr
    for warning in ("settings, */prd matches", "watch, lib/* matches", "promotion, Prod matches"):
        assert warning in run.stderr
    assert run.stderr.count("warning:") == 6


def test_the_config_names_stacks_that_have_no_file(repo):
    repo.lay_out("apps/prod", "services/a/dev", "services/b/c/old")
    stacks = {"apps": ["dev", "README"], "services/*": ["dev", "qa"], "aps": "dev"}
    repo.configure(stacks=stacks, exclude=["services/b/c/dev", "*/old"])

    run = repo.cli("list --json", env={"PATH": "/usr/bin:/bin"})

    assert list(run.steps) == [
        *("apps/README", "apps/dev", "apps/prod"),
        *("services/a/dev", "services/a/qa", "services/b/c/qa"),
    ]
    assert run.report["loose_ends"] == []
    assert run.report["warnings"] == [
        ".pulumi-pipeline.yaml: under stacks, aps matches no scope. Did you mean apps?"
    ]


@pytest.mark.parametrize("name", ["dev-*", "acme/dev", "../x", ""])
def test_a_name_under_stacks_must_be_one_that_pulumi_takes(repo, name):
    repo.lay_out("apps/prod")
    repo.configure(stacks={"apps": ["dev", name]})

    run = repo.cli("list")

    assert (run.code, ".pulumi-pipeline.yaml:5: " in run.stderr) == (2, True)


def test_with_no_stack_file_at_all_it_says_why_and_how_to_name_the_stacks(repo):
    repo.write("deploy/apps/Pulumi.yaml", PROJECT)

    for line, code in (("list", 0), ("diff --all", 0), ("list --stack dev", 2), ("apps.list", 2)):
        run = repo.inv(line)
        said = " ".join(run.text.split())
        assert (run.code, "stack file" in said, "`stacks: {" in said) == (code, True, True)
    assert "inv apps.diff --stack dev" in repo.inv("apps.dev.diff").stderr


def test_a_project_with_no_step_takes_no_task_from_one_that_has_steps(repo):
    repo.lay_out("my_net/dev")
    repo.write("deploy/my-net/Pulumi.yaml", PROJECT)

    assert list(repo.inv("my-net.list --json").steps) == ["my_net/dev"]
