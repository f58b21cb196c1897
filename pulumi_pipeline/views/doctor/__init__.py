"""The checks of `doctor`. They change nothing, and report what they couldn't see as unchecked."""

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.views.doctor import backends, orphans, shared_resources, steps, tools
from pulumi_pipeline.views.doctor.findings import Diagnosis
from pulumi_pipeline.views.doctor.survey import Survey
from pulumi_pipeline.views.listing import View
from pulumi_pipeline.workspace.backend_steps import with_named
from pulumi_pipeline.workspace.pipeline import Pipeline


def examine(pipeline: Pipeline, selection: Selection) -> Diagnosis:
    pipeline = with_named(pipeline, Inventory(), selection)
    choice = View(Deployed(pipeline), selection).choice
    survey = Survey(pipeline, selection, choice.why.keys())
    checks = (
        tools.check_cli(survey),
        tools.check_language_hosts(survey),
        backends.check_access(survey),
        backends.check_locks(survey),
        backends.check_pending_operations(survey),
        backends.check_import_ids(survey),
        orphans.check(survey),
        steps.check_twins(survey),
        steps.check_cycles(survey),
        shared_resources.check(survey),
    )
    ok = all(finding.inherent for check in checks for finding in check.findings)
    return Diagnosis(checks=checks, ok=ok, notes=tuple(choice.notes))
