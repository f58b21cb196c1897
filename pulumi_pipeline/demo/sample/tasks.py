from pulumi_pipeline import Outputs, Step, StepContext, namespace, stack_outputs, step, write_outputs


def announcement(stack: str) -> Step[None]:
    """A step written in Python. It takes the app's outputs, so it runs once the app has passed its check."""

    @step("announce", stack, stack_outputs(f"app/{stack}"))
    def announce(context: StepContext, app: Outputs) -> None:
        context.log(f"{app['url']} is up")

    return announce


ns = namespace(
    steps=[announcement("dev"), announcement("prod")],
    on_outputs=write_outputs("outputs/{scope}/{stack}.yaml"),
)
