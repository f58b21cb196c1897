import json
import os
from pathlib import Path

from pulumi_pipeline import Outputs, Step, StepContext, namespace, stack_outputs, step, write_outputs


def smoke_test(stack: str) -> Step[None]:
    """A step written in Python. It takes the app's outputs, so it runs after the app."""

    @step("smoke", stack, stack_outputs(f"app/{stack}"))
    def check(context: StepContext, app: Outputs) -> None:
        objects = [json.loads(file.read_text()) for file in Path(os.environ["DEMO_CLOUD"]).glob("*.json")]
        if not any(each.get("url") == app["url"] for each in objects):
            raise RuntimeError(f"Nothing serves {app['url']}")
        context.log(f"{app['url']} is up")

    return check


ns = namespace(
    steps=[smoke_test("dev"), smoke_test("prod")],
    on_outputs=write_outputs("outputs/{scope}/{stack}.yaml"),
)
