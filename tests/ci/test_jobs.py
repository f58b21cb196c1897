import json
import subprocess

import pytest
import yaml

from tests.ci.support import problems, set_steps


def waves(run):
    assert run.code == 0
    return [[job["steps"] for job in wave["include"]] for wave in run.report["waves"]]


def commands(run):
    return [job["command"] for wave in run.report["waves"] for job in wave["include"]]


def shell(box, command, **env):
    done = subprocess.run(
        ["sh", "-c", command], cwd=box.root, env=box.env | env, capture_output=True, text=True
    )
    print(command, done.stdout, done.stderr, sep="\n")
    return done


def runner(estate, name):
    """A checkout as CI makes it: shallow and detached."""
    box = estate.clone(name, "--depth=1")
    box.git("checkout", "-q", "--detach")
    box.env["CI"] = "true"
    return box


@pytest.mark.story
def test_edges_come_from_a_plan_and_then_from_state(estate):
    estate.add_scope("network", 'export("vpc", "one")')
    estate.add_scope("app", 'export("in", reads("network").require_output("vpc"))', vault=True)
    in_order = [[["network/dev"]], [["app/dev"]]]

    blind = estate.inv("ci --for github --all --no-preview")
    assert waves(blind) == [[["app/dev"], ["network/dev"]]]
    assert "An edge may be unknown for app/dev, network/dev" in blind.stderr
    assert blind.report["warnings"]

    planned = estate.inv("ci --for github --all")
    assert waves(planned) == in_order and planned.report["warnings"] == []
    assert estate.git("status", "--porcelain") == ""

    # Each runner's salt or key is lost with it.
    for number, command in enumerate(commands(planned)):
        assert shell(runner(estate, f"runner-{number}"), command).returncode == 0
    deployed = estate.inv("ci --for github --all")
    assert waves(deployed) == in_order and "previewing" not in deployed.stderr
    assert waves(runner(estate, "later").inv("ci --for github --pending")) == []

    estate.set_program("network", 'export("vpc", "one")\nGroup("more")')
    box = runner(estate, "next")
    assert "fetch-depth: 0" in box.inv("ci --for github --since HEAD~1").stderr
    changed = box.inv("ci --for github --pending --downstream")
    assert waves(changed) == in_order[:1]
    assert shell(box, commands(changed)[0]).returncode == 0


def test_a_scopes_stacks_go_one_at_a_time_in_promotion_order(repo):
    repo.add_scope("app", stacks=["dev", "prod", "staging"])
    repo.configure(promotion={"prod": "staging"})

    careful = repo.inv("ci --for github --all --no-preview")
    parallel = repo.inv("ci --for github --all --no-preview --parallel 4 --allow hold")
    cramped = repo.inv("ci --for github --all --no-preview --waves 2")

    assert waves(careful) == [[["app/dev"]], [["app/staging"]], [["app/prod"]]]
    assert waves(parallel) == [[["app/dev"], ["app/staging"]], [["app/prod"]]]
    assert "--parallel=4 --allow=hold" in commands(parallel)[0]
    assert cramped.code == 2 and "--waves 3" in cramped.stderr


def test_gitlab_jobs_need_their_producers_and_expose_their_stack(repo):
    for scope in ("a", "b", "c"):
        repo.add_scope(scope, stacks=["on"])
    repo.configure(needs={"a/*": "b/{stack}", "b/*": "c/{stack}"})

    run = repo.inv("ci --for gitlab --stack on --no-preview --output jobs.yml")
    pipeline = yaml.safe_load((repo.root / "jobs.yml").read_text())
    assert run.stdout == ""
    assert [need["job"] for need in pipeline["deploy a/on"]["needs"]] == ["deploy b/on"]
    assert pipeline["deploy a/on"]["environment"] == {"name": "on"}
    assert pipeline["deploy a/on"]["variables"] == {"PULUMI_PIPELINE_STACK": "on"}

    empty = repo.inv("ci --for gitlab --since HEAD")
    assert yaml.safe_load(empty.stdout)["nothing to deploy"]["script"]
    assert "jobs.yml" not in empty.stderr


def test_a_python_value_stays_on_its_runner_and_a_file_is_written_where_it_is_read(estate):
    set_steps(
        estate,
        """
        print("Loading")

        @step("it's $(a) [b]", "token")
        def token(context):
            return "made"

        between = command_step("between", "wait", "true", needs=token)
        settings = file_step("file", "settings", "settings.txt", lambda: "text")

        @step("use", "token", token, needs=[between, settings])
        def use(context, value):
            context.log(f"{value} and {(context.root / 'settings.txt').read_text()}")

        steps = [token, between, settings, use]
        """,
    )

    run = estate.cli("ci --for github --step use/token")
    done = shell(runner(estate, "runner"), commands(run)[-1])
    alone = estate.inv("ci --for github --step use/token --exclusive")

    assert waves(run) == [[["file/settings"]], [["it's $(a) [b]/token", "between/wait", "use/token"]]]
    assert done.returncode == 0 and "made and text" in done.stdout
    assert alone.code == 2 and "no fallback" in alone.stderr


def test_a_value_that_would_mix_stack_names_takes_its_fallback_or_is_an_error(repo):
    repo.add_scope("app", stacks=["dev", "prod"])
    source = """
        made = step("make", "it", before="app/*")(lambda context: 1)
        steps = [made, step("use", "it", made, needs="app/*")(lambda context, value: None)]
    """
    set_steps(repo, source)
    without = repo.inv("ci --for github --step use/it --no-preview")
    set_steps(repo, f"{source}    made.fallback(lambda: 0)")
    with_fallback = repo.inv("ci --for github --step use/it --no-preview")

    assert without.code == 2 and "several names: app/dev, app/prod" in without.stderr
    assert waves(with_fallback) == [[["make/it"]], [["app/dev"]], [["app/prod"]], [["use/it"]]]
    assert "It will get the fallback" in with_fallback.stderr


def test_steps_named_for_two_stacks_do_not_share_one_jobs_credentials(repo):
    repo.lay_out("app/dev", "app/prod")
    repo.define("""
        made = step("make", "it")(lambda context: 1)
        uses = [step("use", name, made)(lambda context, value: None) for name in ("dev", "prod")]
        ns = namespace(steps=[made, *uses])
    """)

    run = repo.cli("ci --for github --step use/* --no-preview")

    assert run.code == 2 and "several names: use/dev, use/prod" in run.stderr


def test_a_file_is_written_for_the_stacks_behind_other_python_steps(repo):
    repo.lay_out("app/dev", "app/prod")
    repo.define("""
        base = file_step("file", "base", "base.txt", str)
        whole = file_step("file", "whole", "whole.txt", str, base)
        check = command_step("file", "check", "true", needs=whole, before="app/*")
        ns = namespace(steps=[base, whole, check])
    """)

    run = repo.cli("ci --for github --step app/* --no-preview")

    for command, stack in zip(commands(run)[-2:], ("dev", "prod"), strict=True):
        assert f"deploy --step=file/base --step=file/whole --step=app/{stack} " in command


def test_an_edge_in_source_orders_jobs_through_a_step_that_is_not_selected(repo):
    repo.lay_out("a/dev", "b/dev", "c/dev")
    repo.write_program("a", 'pulumi.StackReference("organization/b/dev")')
    repo.configure(needs={"b/dev": ["c/dev"]})

    run = repo.cli("ci --for github --step a/dev --step c/dev --no-preview")

    assert waves(run) == [[["c/dev"]], [["a/dev"]]]


def test_reports_merge_and_a_job_that_left_none_fails_the_merge(estate):
    set_steps(
        estate,
        """
        first = command_step("z", "dev", "true")
        steps = [first, command_step("a", "dev", "true", needs=first)]
        """,
    )
    run = estate.inv("ci --for github --stack dev --output jobs.json --json")

    def merged():
        code = shell(estate, run.report["merge"]).returncode
        report = json.loads((estate.root / "pipeline-report.json").read_text())
        assert problems("report", report) == [] and report["ok"] == (code == 0)
        return code, {step["id"]: step["status"] for step in report["steps"]}

    assert merged() == (1, {"a/dev": "cancelled", "z/dev": "cancelled"})
    shell(estate, commands(run)[0])
    assert merged() == (1, {"a/dev": "cancelled", "z/dev": "ok"})
    shell(estate, commands(run)[1])
    code, statuses = merged()
    assert (code, list(statuses.items())) == (0, [("z/dev", "ok"), ("a/dev", "ok")])

    estate.write("stray.txt", "")
    assert shell(estate, commands(run)[1]).returncode == 3
    assert merged() == (3, {"z/dev": "ok", "a/dev": "refused"})

    estate.push()
    shell(estate, commands(run)[1])
    mixed = estate.inv("ci --merge pipeline-reports")
    assert mixed.code == 2 and "job-1.json is of a deploy at" in mixed.stderr


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("--all", "--for github or --for gitlab"),
        ("--for gitlub --all", "Did you mean"),
        ("--for github", "Nothing is selected"),
        ("--for gitlab --all --output jobs.json", "End it in .yml"),
        ("--for gitlab --all --waves 3", "doesn't take --waves"),
        ("--for github --all --waves 0", "from 1 up"),
        ("--merge deploy", "no report in deploy"),
    ],
)
def test_wrong_usage(repo, line, said):
    repo.lay_out("app/dev")

    run = repo.cli(f"ci {line}")

    assert run.code == 2 and said in run.stderr and run.stdout == ""
