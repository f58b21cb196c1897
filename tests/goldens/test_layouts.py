"""Splits and merges, on plain values."""

import shlex

import pytest

from pulumi_pipeline.goldens import Recording, Resource
from pulumi_pipeline.goldens.layouts import state_moves
from pulumi_pipeline.model.errors import PipelineError


def layout(**projects):
    """Each resource is `chain::name`, or that and its options. URNs in options lack their prefix too."""

    def resource(project, entry):
        path, options = (entry, {}) if isinstance(entry, str) else entry
        prefix = f"urn:pulumi:dev::{project}::"
        return Resource(
            urn=prefix + path,
            kind=options.get("kind", "managed"),
            parent=prefix + options["parent"] if "parent" in options else None,
            aliases=tuple(
                each if each[:4] == "urn:" else prefix + each for each in options.get("aliases", ())
            ),
        )

    return {
        project: Recording(
            project=project, stack="dev", resources=tuple(resource(project, e) for e in entries)
        )
        for project, entries in projects.items()
    }


GROUP = ("Group::g", {"kind": "component"})
FIRST, SECOND = ("Group$Db::a", {"parent": "Group::g"}), ("Group$Db::b", {"parent": "Group::g"})


def test_a_split_moves_only_the_top_of_what_leaves_and_quotes_it_for_a_shell():
    shared = [("Provider::p", {"kind": "provider"}), ("Ref::r", {"kind": "read"})]
    before = layout(old=["Vpc::v", "Q::it's", GROUP, FIRST, SECOND, *shared])
    after = layout(old=["Vpc::v", *shared], new=["Q::it's", "Extra::e", GROUP, FIRST, SECOND, *shared])

    [command] = state_moves(before, after)

    urns = ["urn:pulumi:dev::old::Group::g", "urn:pulumi:dev::old::Q::it's"]
    assert shlex.split(command) == ["pulumi", "state", "move", "--source", "old", "--dest", "new", *urns]


def test_a_merge_follows_aliases():
    after = layout(one=["Vpc::v", ("Db::renamed", {"aliases": ["Db::d"]})])

    assert state_moves(layout(one=["Vpc::v"], two=["Db::d"]), after) == [
        "pulumi state move --source two --dest one urn:pulumi:dev::two::Db::d"
    ]


def test_namesakes_that_stay_in_their_stacks_are_not_doubled():
    both = layout(one=["Bucket::logs"], two=["Bucket::logs"])

    assert state_moves(both, both) == []


@pytest.mark.parametrize(
    ("before", "after", "problem"),
    [
        ({"old": ["Db::d"]}, {"new": ["Db::e"]}, "Lost: Db::d of old"),
        ({"old": ["Db::d"]}, {"new": [("Db::d", {"kind": "read"})]}, "Lost: Db::d"),
        ({"old": ["Db::d"]}, {"new": [("Db::e", {"aliases": ["urn:pulumi:dev::old::Db::d"]})]}, "Lost"),
        ({"old": ["Db::d"]}, {"old": ["Db::d"], "new": ["Db::d"]}, "Doubled: Db::d of old is in old and new"),
        ({"old": ["Db::d"]}, {"one": ["Db::d"], "two": ["Db::d"]}, "Doubled"),
        ({"one": ["Db::d"], "two": ["Db::d"]}, {"one": ["Db::d"]}, "Merged"),
        ({"one": ["Db::d"], "two": ["Db::d"]}, {"new": ["Db::d"]}, "Merged"),
        ({"old": [GROUP, FIRST, SECOND]}, {"old": [GROUP, FIRST], "new": [GROUP, SECOND]}, "Torn"),
    ],
)
def test_a_layout_that_does_not_hold_the_same_resources_is_refused(before, after, problem):
    with pytest.raises(PipelineError, match=problem):
        state_moves(layout(**before), layout(**after))
