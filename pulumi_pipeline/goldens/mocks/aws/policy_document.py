"""`aws.iam.get_policy_document`, which the provider works out with no call to AWS."""

import json
from collections.abc import Mapping
from typing import Any

from pulumi_pipeline.goldens.mocks.aws.identity import Subject

_LISTS = {
    "actions": "Action",
    "notActions": "NotAction",
    "resources": "Resource",
    "notResources": "NotResource",
}
_PRINCIPALS = {"principals": "Principal", "notPrincipals": "NotPrincipal"}


def policy_document(it: Subject) -> dict[str, Any]:
    statements: list[dict[str, Any]] = []
    for statement in (
        *_statements_in(it.inputs.get("sourcePolicyDocuments")),
        *map(_statement, it.inputs.get("statements") or ()),
        *_statements_in(it.inputs.get("overridePolicyDocuments")),
    ):
        # A later statement replaces an earlier one with its Sid.
        sids = [earlier.get("Sid") for earlier in statements]
        if statement.get("Sid") and statement["Sid"] in sids:
            statements[sids.index(statement["Sid"])] = statement
        else:
            statements.append(statement)
    document = {"Version": it.inputs.get("version") or "2012-10-17", "Id": it.inputs.get("policyId")}
    document = {name: value for name, value in {**document, "Statement": statements}.items() if value}
    return {
        "id": it.digest(10),
        "json": json.dumps(document, indent=2),
        "minifiedJson": json.dumps(document, separators=(",", ":")),
    }


def _statements_in(documents: list[str] | None) -> list[dict[str, Any]]:
    found = [json.loads(document).get("Statement", []) for document in documents or () if document]
    return [statement for each in found for statement in (each if isinstance(each, list) else [each])]


def _statement(given: Mapping[str, Any]) -> dict[str, Any]:
    statement: dict[str, Any] = {"Sid": given.get("sid"), "Effect": given.get("effect") or "Allow"}
    statement |= {name: _values(given.get(key) or []) for key, name in _LISTS.items()}
    statement |= {name: _principals(given.get(key) or []) for key, name in _PRINCIPALS.items()}
    conditions: dict[str, dict[str, list[str]]] = {}
    for condition in given.get("conditions") or ():
        variables = conditions.setdefault(condition["test"], {})
        variables.setdefault(condition["variable"], []).extend(condition["values"])
    statement["Condition"] = {
        test: {variable: _values(values) for variable, values in variables.items()}
        for test, variables in conditions.items()
    }
    return {name: value for name, value in statement.items() if value}


def _principals(given: list[Mapping[str, Any]]) -> Any:
    by_type: dict[str, list[str]] = {}
    for principal in given:
        by_type.setdefault(principal["type"], []).extend(principal["identifiers"])
    return "*" if by_type == {"*": ["*"]} else {kind: _values(names) for kind, names in by_type.items()}


def _values(values: list[str]) -> str | list[str]:
    # `&{aws:username}` is the provider's spelling of a policy variable.
    texts = [str(value).replace("&{", "${") for value in values]
    return texts[0] if len(texts) == 1 else texts
