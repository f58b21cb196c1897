"""Entries against states, and the edits of a move, with no Pulumi."""

from pathlib import Path

import pytest

from pulumi_pipeline.ci.units import group
from pulumi_pipeline.extensions.extensions import Extensions
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.moves.entries import Move
from pulumi_pipeline.moves.transfers import renames, transfers
from pulumi_pipeline.pulumi_cli.state.state_file import StateFile
from pulumi_pipeline.workspace.discovery.estate import load_estate
from pulumi_pipeline.workspace.pipeline import Pipeline
from tests.moves.support import ENTRY


def urn(project, name):
    return f"urn:pulumi:dev::{project}::{name}"


def state(project, *records, **deployment):
    stack = Stack(f"{project}/dev", "dev", Project(project, project, Path("Pulumi.yaml"), "python", Path()))
    resources = [
        {"urn": urn(project, name), "type": name.split("::")[0].rpartition("$")[2], **fields}
        for name, fields in records
    ]
    return StateFile(stack, {"version": 3, "deployment": {"resources": resources, **deployment}})


def find(source, target, *resources):
    return transfers(Move("a/dev", "b/dev", resources or ("t::x",)), source, target)


X, OTHER = ("t::x", {"id": "1"}), ("t::y", {"id": "2"})


@pytest.mark.parametrize(
    ("source", "target", "said"),
    [
        (state("a", OTHER), state("b"), "is in neither stack"),
        (state("a", X, ("g$t::x", {"id": "3"})), state("b"), "Give the URN"),
        (state("a", X), state("b", ("t::x", {"id": "9"})), "two different resources called x"),
        (state("a", X, ("t::x", {"id": "0", "delete": True})), state("b"), "replace of x is half done"),
        (state("a", X), state("b", pending_operations=[{}]), "b/dev has pending operations"),
        (state("a", X), None, "b/dev is no stack"),
    ],
)
def test_a_move_that_cannot_be_made_is_an_error(source, target, said):
    with pytest.raises(PipelineError, match=said):
        find(source, target)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (state("a"), state("b")),
        (state("a", OTHER), state("b", X)),
        (state("a", ("t::x", {"id": "1", "external": True})), state("b", X)),
    ],
)
def test_nothing_moves_in_a_new_environment_or_once_it_is_done(source, target):
    assert renames(find(source, target)) == {}


def test_links_follow_the_move_or_are_dropped():
    parent, x, y = (urn("a", name) for name in ("g::g", "g$t::x", "t::y"))
    provider = f"{urn('a', 'pulumi:providers:p::east')}::p1"
    source = state(
        "a",
        ("pulumi:providers:p::east", {"id": "p1"}),
        OTHER,
        ("g::g", {}),
        ("g$t::x", {"id": "1", "parent": parent, "provider": provider, "dependencies": [y], "later": 1}),
        ("g$t$t::child", {"id": "3", "parent": x, "propertyDependencies": {"a": [x, y]}}),
        ("t::stays", {"id": "4", "dependencies": [x, y], "deletedWith": x}),
    )
    target = state("b", ("t::x", {"id": "1", "external": True}))

    urns = renames(find(source, target, x))
    root, copy, moved, child = target.receiving(source, urns).records

    assert moved == {
        "urn": urn("b", "t::x"),
        "type": "t",
        "id": "1",
        "parent": root["urn"],
        "provider": f"{copy['urn']}::p1",
        "dependencies": [],
        "later": 1,
        "sourcePosition": "pulumi-pipeline-move/1:a/dev",
    }
    assert (child["urn"], child["parent"]) == (urn("b", "t$t::child"), moved["urn"])
    assert child["propertyDependencies"] == {"a": [moved["urn"]]}
    stays = source.without(urns).records[-1]
    assert (stays["dependencies"], "deletedWith" in stays) == ([y], False)


@pytest.mark.parametrize(
    ("slip", "said"),
    [
        ({"to": "app/{stack}"}, "Did you mean apps/dev?"),
        ({"to": "apps/dev"}, "{stack} on one side only"),
        ({"to": "network/{stack}"}, "stays in one stack"),
        ({"resources": ["zone"]}, "type::name"),
        ({"resources": ["urn:pulumi:dev::zone"]}, "type::name"),
        ({"resources": []}, "is empty"),
    ],
)
def test_a_slip_in_an_entry_stops_the_run(repo, slip, said):
    repo.lay_out("network/dev", "apps/dev")
    repo.configure(moved=[ENTRY | slip])

    run = repo.cli("deploy dev")

    assert (run.code, said in " ".join(run.stderr.split())) == (2, True), run.text


def test_the_two_stacks_share_a_job(repo):
    repo.lay_out("network/dev", "apps/dev", "other/dev")
    repo.configure(moved=[ENTRY])
    pipeline = Pipeline(load_estate(repo.root), Extensions())

    units = group(pipeline, pipeline.new_graph(), {step: set() for step in pipeline.stacks}).units

    assert sorted(sorted(unit.steps) for unit in units.values()) == [
        ["apps/dev", "network/dev"],
        ["other/dev"],
    ]


def test_a_move_that_was_cut_short_finds_its_resource_under_the_parent_that_it_was_given():
    source, target = state("a", X), state("b", ("g::parent", {}), ("g$t::x", {"id": "1"}))

    moved = target.receiving(source, renames(find(source, target)))

    assert [each["urn"] for each in moved.records if each["type"] == "t"] == [urn("b", "g$t::x")]


def with_snippets():
    """`pulumi do` made x, from a snippet that uses y."""
    snippet = {"uuid": "u", "name": "x", "references": {"y": urn("a", "t::y")}}
    return state("a", OTHER, ("t::x", {"id": "1", "snippetID": "u"}), snippets=[snippet])


def test_a_snippet_moves_with_its_resource_and_only_once():
    source, target = with_snippets(), state("b")
    urns = renames(find(source, target, "t::x", "t::y"))

    moved = target.receiving(source, urns).receiving(source, urns)

    assert moved.snippets == [{"uuid": "u", "name": "x", "references": {"y": urn("b", "t::y")}}]
    assert source.without(urns).snippets == []


@pytest.mark.parametrize("resource", ["t::x", "t::y"])
def test_a_snippet_is_not_parted_from_what_it_uses(resource):
    with pytest.raises(PipelineError, match="the snippet x would be parted from y"):
        find(with_snippets(), state("b"), resource)
