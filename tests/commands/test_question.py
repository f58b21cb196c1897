"""The question before an apply."""

from tests.engine.test_terminal import Terminal
from tests.support.cloud import wait_until

SLOW_PLAN = """
import time
from pulumi_pipeline import namespace, step

@step("db", "migrate", actions=["diff", "deploy"])
def migrate(ctx):
    print("called for", ctx.action)
    while not (ctx.root.parent / "typed").exists():
        time.sleep(0.02)

ns = namespace(steps=[migrate])
"""


def test_a_yes_typed_before_the_plan_is_shown_approves_nothing(estate):
    estate.set_tasks(SLOW_PLAN)
    terminal = Terminal(estate, "deploy --all").answer("called for diff", "yes")
    wait_until(lambda: "yes" in terminal.text, "the echo")
    (estate.base / "typed").touch()

    assert terminal.answer("[y/N]", "n").finish() == 130
    assert "called for deploy" not in terminal.text
