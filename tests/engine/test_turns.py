"""What may happen between a plan and a step's turn."""

from tests.engine.test_terminal import Terminal
from tests.support.estates import two_levels

BEHIND_A_HOLD = """
from pulumi_pipeline import namespace, step

@step("a", "held")
def held(context): ...

@step("b", "broken", actions=["diff", "deploy"], needs=held)
def broken(context):
    raise ValueError("can't be planned")

@step("c", "free", actions=["diff", "deploy"])
def free(context):
    context.report_change("table", "delete")

ns = namespace(steps=[held, broken, free])
"""
TIED_TO_BOTH = """
from pulumi_pipeline import command_step, namespace

ns = namespace(steps=[command_step("notify", "team", "true", needs="app/*")])
"""
FAILS_WHILE_ANOTHER_IS_PLANNED_AGAIN = """
import threading, time
from pulumi_pipeline import namespace, step

planning_again = threading.Event()

@step("a", "first")
def first(context):
    return 1

@step("b", "late", first, actions=["diff", "deploy"])
def late(context, value):
    planning_again.set()
    while not any(b"no good" in log.read_bytes() for log in context.root.parent.glob("cache/**/*.log")):
        time.sleep(0.05)
    time.sleep(1)

@step("c", "failing")
def failing(context):
    planning_again.wait()
    raise ValueError("no good")

ns = namespace(steps=[first, late, failing])
"""


def test_a_turn_that_began_before_a_failure_does_not_go_on_to_apply(estate):
    estate.set_tasks(FAILS_WHILE_ANOTHER_IS_PLANNED_AGAIN)

    run = estate.inv("deploy --all --parallel 3")

    assert run.statuses == {"a/first": "ok", "b/late": "skipped", "c/failing": "failed"}


def test_a_failure_behind_a_hold_lets_no_other_step_past_its_gates(estate):
    estate.write("tasks.py", BEHIND_A_HOLD)
    estate.write("deploy/.keep", "")
    estate.configure(protected_stacks=["c/*"])
    assert estate.clone("second").inv("hold --step a/held --why busy").code == 0

    run = estate.inv("deploy --all --parallel 1")

    assert run.refused_by == {"hold", "destructive"}
    assert not any(step["applied"] for step in run.steps.values())


def test_a_python_step_does_not_widen_pending_past_its_names(estate):
    estate.add_scope("app", stacks=["dev", "prod"])
    estate.set_tasks(TIED_TO_BOTH)

    assert list(estate.inv("list --pending --stack dev --json").steps) == ["app/dev"]
    assert list(estate.inv("list --pending --json").steps) == ["app/dev", "app/prod", "notify/team"]


def test_a_producer_outside_the_run_that_moves_has_its_consumer_gated_again(prepared):
    estate = prepared(two_levels)
    estate.write_program(
        "apps", 'reads("network").require_output("cidr").apply(lambda cidr: cidr == "10.0" and Group("web"))'
    )
    estate.write("deploy/apps/Pulumi.yaml", "{name: apps, runtime: python, options: {refresh: always}}")
    estate.write_program("network", 'export("cidr", "10.9")')
    estate.write(
        "tasks.py",
        """
        from pulumi_pipeline import command_step, namespace

        up = "pulumi up --yes --skip-preview --stack dev"
        ns = namespace(steps=[command_step("a", "teammate", up, cwd="deploy/network")])
        """,
    )
    estate.configure(protected_stacks=["apps/*"])

    run = estate.inv("deploy --step a/teammate --step apps/dev --parallel 1")

    assert (run.code, run.statuses) == (3, {"a/teammate": "ok", "apps/dev": "refused"})
    assert "web (cloud:index:Group) would be deleted" in run.reasons("destructive")
    assert run.steps["apps/dev"]["drift"] is None


def protected_and_deployed(estate):
    estate.add_scope("data", 'Group("db")', stacks=["prod"])
    estate.up("data/prod")
    estate.configure(protected_stacks=["*/prod"])


def with_a_step_before(estate, body):
    estate.set_tasks(
        "import os, subprocess\nfrom pulumi_pipeline import namespace, step\n\n"
        f"@step('a', 'first', before='data/prod')\ndef first(context):\n    {body}\n\n"
        "ns = namespace(steps=[first])\n"
    )


def test_a_program_edited_while_the_second_question_waits_is_not_applied(prepared):
    estate = prepared(protected_and_deployed)
    estate.write_program("data", 'import os\nGroup("db")\nos.path.exists("../../../more") and Group("more")')
    with_a_step_before(estate, "(context.root.parent / 'more').touch()")
    terminal = Terminal(estate, "deploy --all").answer("[y/N]", "y")

    terminal.wait_for("now does more than its plan showed")
    estate.write_program("data", 'Group("more")')

    assert terminal.answer("Apply it?", "y").finish() == 3
    assert terminal.run.refused_by == {"checkout", "destructive"}
    assert not terminal.run.steps["data/prod"]["applied"]


def test_only_what_a_python_step_writes_itself_is_taken_for_the_runs_own(prepared):
    estate = prepared(protected_and_deployed)
    program = "deploy/data/__main__.py"
    with_a_step_before(estate, f"""subprocess.run('''echo "Group('theirs')" >> {program}''', shell=True)""")

    by_another = estate.inv("deploy --all")

    assert (by_another.code, by_another.refused_by) == (3, {"checkout"})
    assert program in by_another.reasons("checkout")

    estate.git("checkout", ".")
    with_a_step_before(
        estate, f"open('{program}', 'a').write('Group(\"ours\")'); os.system('touch deploy/data/made')"
    )

    by_the_step = estate.inv("deploy --all")

    assert (by_the_step.code, by_the_step.operations("data/prod")) == (0, {"ours": "create"})
    assert by_the_step.gates_that("warned") == {"checkout"}
    assert "deploy/data/made" in by_the_step.reasons("checkout")


def test_a_users_file_that_opens_like_a_report_is_not_overlooked(estate):
    estate.add_scope("data")
    estate.write("deploy/data/ours.json", estate.inv("list --json").stdout)
    assert not estate.inv("list --changed --json").steps

    estate.write("deploy/data/theirs.json", '{"schema": 1, "steps": ["build", "test"]}')

    assert list(estate.inv("list --changed --json").steps) == ["data/dev"]


def test_a_thread_of_a_python_step_prints_no_secret(estate):
    estate.add_scope("data", 'export("key", pulumi.Output.secret("planted-" + "in-a-thread"))', vault=True)
    estate.set_tasks(
        "import threading\nfrom pulumi_pipeline import namespace, step\n\n"
        "@step('data', 'show', needs='data/dev')\ndef show(context):\n"
        "    parts = ('it is ', 'planted-', 'in-a-thread')\n"
        "    thread = threading.Thread(target=print, args=parts, kwargs={'sep': ''})\n"
        "    thread.start()\n    thread.join()\n\nns = namespace(steps=[show])\n"
    )

    run = estate.inv("deploy --all")

    assert (run.code, "it is [secret]" in run.text, "in-a-thread" in run.text) == (0, True, False)
