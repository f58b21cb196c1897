"""Reads and edits Pulumi's update plan, which is the only way to give an `up` a review's generated names."""

import json
from typing import Any

from pulumi_pipeline.model.generated_names import renamed
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.values import UNKNOWN, from_wire, has_sealed
from pulumi_pipeline.pulumi_cli.event_types import local_name
from pulumi_pipeline.pulumi_cli.operations.recording import Recording


def seeds_in(saved: bytes) -> dict[str, str]:
    """Return, by URN, the random seed that each provider made its names from."""
    return {urn: each["seed"] for urn, each in _resources(json.loads(saved)).items() if each.get("seed")}


def _resources(document: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return document.get("resourcePlans") or {}


def for_up(plan: Plan, recording: Recording) -> bytes:
    """Return the preview's update plan, with the seeds and names that `plan` shows.

    It accepts any value for a secret, since Pulumi would print one that differs. It also accepts any
    output, since Pulumi doesn't say which one differs. The relay compares both instead.
    """
    assert recording.update_plan is not None
    document = json.loads(recording.update_plan)
    seeds = {change.urn: change.seed for change in plan.resources if change.seed}
    inputs = {each.urn: each.inputs for each in plan.all_resources}
    for urn, each in _resources(document).items():
        outputs = each.pop("state", None) or {}
        if urn in seeds:
            each["seed"] = seeds[urn]
        if goal := each.get("goal"):
            changes = renamed(goal.get("inputDiff") or {}, recording.names)
            values = {
                **inputs.get(urn, {}),
                **from_wire(changes.get("adds", {}) | changes.get("updates", {})),
            }
            secrets = {name for name in values if has_sealed(values[name])}
            goal["inputDiff"] = _accepting_any(
                changes, {*secrets, *recording.volatile.get(local_name(urn), ())}
            )
            changes = goal.get("outputDiff") or {}
            goal["outputDiff"] = _accepting_any(changes, {*outputs, *changes.get("deletes", ())})
    document.pop("config", None)
    return json.dumps(document).encode()


def _accepting_any(changes: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """Make the named values unknown in an update plan's diff, which then accepts any."""
    adds = changes.get("adds", {})
    return {
        "adds": adds | dict.fromkeys(names & adds.keys(), UNKNOWN),
        "updates": changes.get("updates", {}) | dict.fromkeys(names - adds.keys(), UNKNOWN),
        "deletes": [name for name in changes.get("deletes", ()) if name not in names],
    }
