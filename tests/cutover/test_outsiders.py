"""What a run does about stacks that are none of its steps, told on the model of Pulumi."""

import pytest

from pulumi_pipeline.deployed import outside
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.views.uses import UseSearch
from tests.cutover.machine.programs import Item, Use
from tests.cutover.machine.two_repositories import ModelWithTwo

THEIRS = "organization/b/dev"
ITEMS = {"vpc": Item("a"), "spare": Item("a"), "web": Item("b", (Use("vpc", "soft"),))}
REPLACED = {"vpc": Item("a", zone=1)}


@pytest.fixture
def start(monkeypatch):
    """Deploy these items, with the scope `b` in another repository."""

    def start(items, ignore_edges=None):
        world = ModelWithTwo(monkeypatch)
        world.theirs, world.ignore_edges = "b", ignore_edges or {}
        world.start(items, sorted({item.scope for item in items.values()}))
        return world

    return start


def deploy(world, *words):
    code = world.run("deploy", list(words or ["--pending"]))
    return code, {step.id: step.status for step in world.report.steps}


def reasons(world):
    return "\n".join(reason for _, gate in world.report.all_gates() for reason in gate.reasons)


def standing(world):
    return sorted(each["label"] for each in world.objects)


def without(items, name):
    return {key: item for key, item in items.items() if key != name}


def make_unreadable(world, monkeypatch):
    ask = world.ask

    def refuse(stack, *arguments):
        if stack.id == THEIRS:
            raise StepFailed("Access denied.")
        return ask(stack, *arguments)

    monkeypatch.setattr("pulumi_pipeline.pulumi_cli.state.export.ask", refuse)


@pytest.mark.parametrize("how", ["soft", "hidden"])
def test_pending_makes_no_up_while_the_deletes_still_wait(start, how):
    items = ITEMS | {"web": Item("b", (Use("vpc", how),))}
    world = start(items)
    world.commit(items | REPLACED, [])

    assert deploy(world) == (0, {"a/dev": "deferred"})
    updates = len(world.backend.histories["a"])
    assert deploy(world) == (0, {"a/dev": "deferred"})
    assert (len(world.backend.histories["a"]), world.report.steps[0].reason) == (
        updates,
        f"Its deletes wait for {THEIRS}.",
    )
    assert standing(world) == ["spare", "vpc", "vpc", "web"]

    world.bare_up("b")
    assert deploy(world) == (0, {"a/dev": "ok"})
    assert (standing(world), world.deletes_in_use, world.pending()) == (["spare", "vpc", "web"], [], [])


def test_an_edit_made_during_the_wait_is_applied(start):
    world = start(ITEMS)
    world.commit(ITEMS | REPLACED, [])
    deploy(world)
    world.commit(ITEMS | REPLACED | {"more": Item("a")}, [])

    assert deploy(world) == (0, {"a/dev": "deferred"})
    assert standing(world) == ["more", "spare", "vpc", "vpc", "web"]


def test_the_plan_says_that_a_later_run_deletes(start):
    world = start(ITEMS)
    world.commit(ITEMS | REPLACED, [])

    assert world.run("diff", ["--all"]) == 0
    assert (world.report.steps[0].status, world.report.steps[0].deletes_after) == ("ok", (THEIRS,))
    assert f"What waits for {THEIRS} is left for a later run" in world.report.notes[-1]


def test_what_it_does_not_use_goes_at_once(start):
    world = start(ITEMS)
    world.commit(without(ITEMS, "spare"), [])

    assert (deploy(world), standing(world)) == ((0, {"a/dev": "ok"}), ["vpc", "web"])


@pytest.mark.parametrize(
    ("how", "said"), [("soft", "still uses `vpc`, in `mentions` of web"), ("hidden", "may use `vpc`")]
)
def test_an_output_that_it_uses_is_not_removed(start, how, said):
    world = start(ITEMS | {"web": Item("b", (Use("vpc", how),))})
    world.commit({"spare": Item("a"), "web": Item("b")}, [])

    assert deploy(world)[0] == 3
    assert f"{THEIRS} {said}" in reasons(world)
    world.bare_up("b")
    assert (deploy(world)[0], standing(world)) == (0, ["spare", "web"])


@pytest.mark.parametrize("more", [[], ["--downstream"], ["--target", "vpc"]])
def test_what_it_uses_is_not_destroyed(start, more):
    world = start(ITEMS)

    assert world.run("destroy", ["--step", "a/dev", *more]) == 3
    assert THEIRS in reasons(world)
    assert "--downstream" not in reasons(world)


def test_our_stack_behind_it_is_waited_for_and_becomes_pending(start):
    items = {"vpc": Item("a"), "mid": Item("b"), "web": Item("c", (Use("vpc", "soft", via="b"),))}
    world = start(items)
    world.commit(items | REPLACED, [])

    assert deploy(world) == (0, {"a/dev": "deferred"})
    assert (world.report.steps[0].deletes_after, world.pending()) == (("c/dev", THEIRS), ["a/dev"])
    world.bare_up("b")
    assert Deployed(world.pipeline).why_pending(world.pipeline.stacks["c/dev"]) == [f"behind {THEIRS}"]
    assert deploy(world) == (0, {"a/dev": "ok", "c/dev": "ok"})
    assert (standing(world), world.deletes_in_use) == (["mid", "vpc", "web"], [])


def test_one_that_cannot_be_read_counts_as_a_user(start, monkeypatch):
    world = start(ITEMS)
    make_unreadable(world, monkeypatch)
    world.commit(ITEMS | {"spare": Item("a", zone=1)}, [])

    assert deploy(world) == (0, {"a/dev": "deferred"})
    assert f"{THEIRS} may use spare, and can't be read: Access denied" in reasons(world)


@pytest.mark.parametrize("answers_for_all", [True, False])
def test_one_that_cannot_be_read_is_cleared_only_by_a_whole_answer(start, monkeypatch, answers_for_all):
    def readers_in_service(stack):
        if stack.id == "a/dev" and not answers_for_all:
            raise StepFailed("Bad gateway.")
        return [THEIRS] if stack.id == "c/dev" else []

    items = {"vpc": Item("a"), "web": Item("b"), "db": Item("c")}
    world = start(items)
    make_unreadable(world, monkeypatch)
    monkeypatch.setattr(outside, "is_cloud", lambda stack: True)
    monkeypatch.setattr(outside, "organization_of", lambda stack: "organization")
    monkeypatch.setattr(outside, "readers_in_service", readers_in_service)
    world.commit(items | REPLACED, [])

    assert deploy(world) == (0, {"a/dev": "ok" if answers_for_all else "deferred"})


@pytest.mark.parametrize("is_readable", [True, False])
def test_ignore_edges_names_one_that_is_abandoned(start, monkeypatch, is_readable):
    world = start(ITEMS, ignore_edges={THEIRS: ("a/*",)})
    if not is_readable:
        make_unreadable(world, monkeypatch)
    world.commit(ITEMS | REPLACED, [])

    assert deploy(world) == (0, {"a/dev": "ok"})
    assert (world.run("destroy", ["--all"]), standing(world)) == (0, ["web"])


def test_a_waiver_ends_the_wait(start):
    world = start(ITEMS)
    world.commit(ITEMS | REPLACED, [])
    deploy(world)

    assert deploy(world, "--pending", "--allow", "output-in-use") == (0, {"a/dev": "ok"})
    assert "waived" in {gate.verdict for _, gate in world.report.all_gates()}
    assert standing(world) == ["spare", "vpc", "web"]


def test_a_run_that_deletes_nothing_does_not_look_outside(start, monkeypatch):
    world, asked = start(ITEMS), set()
    ask = world.ask
    monkeypatch.setattr(
        "pulumi_pipeline.pulumi_cli.state.export.ask",
        lambda stack, *words: asked.add(stack.id) or ask(stack, *words),
    )
    world.commit(ITEMS | {"more": Item("a")}, [])

    assert (deploy(world)[0], asked) == (0, {"a/dev"})


def search(world, monkeypatch):
    monkeypatch.setattr("pulumi_pipeline.views.uses.learn_deployed", lambda *_: None)
    return UseSearch(Deployed(world.pipeline), [world.pipeline.stacks["a/dev"]], lambda done, total: None)


def test_uses_follows_an_id_through_the_stack_that_passes_it_on(start, monkeypatch):
    rule = Item("a", (Use("vpc", "hard"),))
    world = start(
        {"vpc": Item("a"), "rule": rule, "mid": Item("b"), "web": Item("c", (Use("vpc", "soft", via="b"),))}
    )
    vpc = next(each for each in world.objects if each["label"] == "vpc")

    for text in (vpc["uid"], vpc["name"]):
        found = search(world, monkeypatch).of_object(text).object

        assert [(each.stack, each.resource) for each in found.owners] == [("a/dev", "vpc")]
        assert {
            (use.stack, use.resource, use.property, *(each.stack for each in use.through))
            for use in found.uses
        } == {
            ("a/dev", "rule", "uses"),
            ("a/dev", None, "vpc"),
            (THEIRS, None, "vpc", "a/dev"),
            ("c/dev", "web", "mentions", THEIRS),
        }


def test_uses_says_what_it_cannot_trace_or_read(start, monkeypatch):
    world = start(ITEMS | {"web": Item("b", (Use("vpc", "hidden"),))})

    [step] = search(world, monkeypatch).of_outputs().steps
    make_unreadable(world, monkeypatch)
    world.another_clone()
    blind = search(world, monkeypatch).of_outputs()

    assert [(use.stack, use.resource, use.property) for use in step.untraced] == [(THEIRS, "web", "mentions")]
    assert (blind.ok, blind.unread) == (False, {THEIRS: "Access denied."})
