"""Jobs as GitHub's matrices, or as a GitLab child pipeline."""

import re
from collections.abc import Sequence
from typing import Any

import yaml
from msgspec import Struct

from pulumi_pipeline.model.redaction import printable, redact
from pulumi_pipeline.model.report import REPORT_MARK

REPORTS_FOLDER = "pipeline-reports"
MERGED_REPORTS = ("pipeline-report.md", "pipeline-report.json")
STACK_VARIABLE = "PULUMI_PIPELINE_STACK"


class CiJob(Struct, frozen=True):
    """`number` counts from 1, and `needs` holds numbers."""

    number: int
    stack: str
    steps: tuple[str, ...]
    command: str
    wave: int
    needs: tuple[int, ...]

    @property
    def name(self) -> str:
        """Short, unique, and free of what either system reads as syntax."""
        first = _sanitized(self.steps[0], "/")[-80:]
        more = f" and {len(self.steps) - 1} more" * (len(self.steps) > 1)
        return f"deploy {first}{more}{'' if first == self.steps[0] else f' #{self.number}'}"


def github(jobs: Sequence[CiJob], merge: str, warnings: Sequence[str]) -> dict[str, Any]:
    waves: list[dict[str, list[Any]]] = [{"include": []} for _ in {job.wave for job in jobs}]
    for job in jobs:
        waves[job.wave]["include"].append(
            {
                "job": job.number,
                "name": job.name,
                "stack": job.stack,
                "steps": job.steps,
                "command": job.command,
            }
        )
    return {
        "schema": 1,
        "for": "github",
        "waves": waves,
        "merge": merge,
        "warnings": list(map(redact, warnings)),
    }


def gitlab(jobs: Sequence[CiJob], merge: str, warnings: Sequence[str]) -> str:
    # Without a rule, a child of a merge request's pipeline would have no jobs.
    pipeline: dict[str, Any] = {"workflow": {"rules": [{"when": "always"}]}, "stages": ["deploy", "report"]}
    for job in jobs:
        pipeline[job.name] = {
            "stage": "deploy",
            "needs": [{"job": jobs[number - 1].name, "artifacts": False} for number in job.needs],
            "environment": {"name": _sanitized(job.stack)},
            "variables": {STACK_VARIABLE: job.stack.replace("$", "$$")},
            "interruptible": False,
            "script": [job.command],
            "artifacts": {"when": "always", "paths": [f"{REPORTS_FOLDER}/"]},
        }
    if jobs:
        # A stage waits for any number of jobs, and gets their artifacts.
        artifacts = {"when": "always", "paths": list(MERGED_REPORTS)}
        pipeline["report"] = {"stage": "report", "when": "always", "script": [merge], "artifacts": artifacts}
    else:
        # GitLab fails a pipeline that has no job.
        pipeline["nothing to deploy"] = {
            "stage": "deploy",
            "before_script": [],
            "script": ["echo No step is selected."],
        }
    remarks = [f"{REPORT_MARK}: a child pipeline, made by `pulumi-pipeline ci`"]
    remarks += (f"warning: {ascii(printable(redact(warning)))[1:-1]}" for warning in warnings)
    return "".join(f"# {remark}\n" for remark in remarks) + yaml.safe_dump(
        pipeline, sort_keys=False, width=1 << 30
    )


def _sanitized(text: str, also: str = "") -> str:
    return re.sub(rf"[^A-Za-z0-9_.{also}-]", "-", text)
