"""What may happen between a plan and a step's turn."""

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
