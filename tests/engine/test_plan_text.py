"""What a plan hides, and what it never does."""

from pulumi_pipeline.model.report import Report, ResourceChange, StepReport
from pulumi_pipeline.render.lines import plain
from pulumi_pipeline.render.report import ReportView


def shown(changes, **flags):
    step = StepReport(
        id="app/dev", scope="app", stack="dev", status="ok", previewed=True, resources=tuple(changes)
    )
    return "\n".join(map(plain, ReportView(80, **flags).plan(Report(action="diff", ok=True, steps=(step,)))))


def change(op, name, **more):
    return ResourceChange(op, f"urn::{name}", "aws:s3/bucket:Bucket", name, **more)


def test_a_providers_new_version_is_counted_and_shown_only_on_request():
    changes = [change("update", "bumped", version_only=True), change("update", "resized")]

    assert "app/dev: 2 updates" in shown(changes)
    assert "bumped" not in shown(changes)
    assert "bumped" in shown(changes, show_providers=True)


def test_a_long_plan_is_cut_short_but_keeps_every_delete_and_replace_at_its_top():
    changes = [change(op, f"{op}-{number}") for op in ("create", "replace", "delete") for number in range(50)]

    text = shown(changes)

    assert (text.count("- DELETE"), text.count("! REPLACE"), text.count("+ create")) == (50, 50, 20)
    assert text.index("delete-49") < text.index("replace-0") < text.index("create-0")
    assert "and 30 more" in text
    assert shown(changes, detail=True).count("+ create") == 50
