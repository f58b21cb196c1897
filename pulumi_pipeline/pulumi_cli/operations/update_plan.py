"""Pulumi's update plan: the one way to give an `up` the seeds, and so the names, of a review."""

import json
from typing import Any

from pulumi_pipeline.model.generated_names import renamed
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.values import UNKNOWN, from_wire, has_sealed
from pulumi_pipeline.pulumi_cli.event_types import local_name
from pulumi_pipeline.pulumi_cli.operations.recording import Recording


def seeds_in(saved: bytes) -> dict[str, str]:
    return {urn: each["seed"] for urn, each in _resources(json.loads(saved)).items() if each.get("seed")}


def _resources(document: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return document.get("resourcePlans") or {}


def for_up(plan: Plan, recording: Recording) -> bytes:
    """The preview's update plan, with the seeds and names that `plan` shows.

    It leaves secrets open, since Pulumi would print one that differs; and outputs, since it doesn't say
    when they differ. The relay compares both.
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
            goal["inputDiff"] = _left_open(changes, {*secrets, *recording.volatile.get(local_name(urn), ())})
            changes = goal.get("outputDiff") or {}
            goal["outputDiff"] = _left_open(changes, {*outputs, *changes.get("deletes", ())})
    document.pop("config", None)
    return json.dumps(document).encode()


def _left_open(changes: dict[str, Any], names: set[str]) -> dict[str, Any]:
    adds = changes.get("adds", {})
    return {
        "adds": adds | dict.fromkeys(names & adds.keys(), UNKNOWN),
        "updates": changes.get("updates", {}) | dict.fromkeys(names - adds.keys(), UNKNOWN),
        "deletes": [name for name in changes.get("deletes", ()) if name not in names],
    }
