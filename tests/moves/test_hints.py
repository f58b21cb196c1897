from types import SimpleNamespace

import pytest

from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.moves.hints import hints


def change(op, name, parents="", **inputs):
    values = {"before" if op == "delete" else "values": inputs}
    return ResourceChange(op, f"urn:pulumi:dev::a::{parents}t::{name}", "t", name, **values)


def advice(runtime="nodejs", **changes):
    plans = {step.replace("_", "/"): Plan(tuple(found)) for step, found in changes.items()}
    stack = SimpleNamespace(project=SimpleNamespace(runtime=runtime))
    return list(hints(plans, dict.fromkeys(plans, stack)))


@pytest.mark.parametrize(
    ("runtime", "new", "line"),
    [
        ("nodejs", change("create", "b", size=1), 'aliases: [{ name: "a" }]'),
        ("go", change("create", "b", size=1), 'pulumi.Aliases([]pulumi.Alias{{Name: pulumi.String("a")}})'),
        ("yaml", change("create", "b", size=1), 'aliases: ["urn:pulumi:dev::a::t::a"]'),
        ("nodejs", change("create", "a", "group$", size=1), 'aliases: ["urn:pulumi:dev::a::t::a"]'),
    ],
)
def test_a_rename_gets_the_line_for_its_language(runtime, new, line):
    (said,) = advice(runtime, a_dev=[change("delete", "a", size=1), new])

    assert said.endswith(line)


def test_nothing_is_suggested_for_what_only_looks_a_little_alike():
    old = change("delete", "a", size=1)

    assert advice(a_dev=[old, change("create", "b", size=2)]) == []
    assert advice(a_dev=[old, change("create", "b", size=1), change("create", "c", size=1)]) == []
    assert advice(a_dev=[old], a_prod=[change("create", "a", size=1)]) == []


def test_one_entry_serves_every_environment():
    old, new = [change("delete", "a")], [change("create", "a")]

    (said,) = advice(a_dev=old, a_prod=old, b_dev=new, b_prod=new)

    assert said.endswith('{from: "a/{stack}", to: "b/{stack}", resources: ["t::a"]}')
