import json

import pytest

from tests.support.estates import SECRET

STEPS = """
def change(context):
    if context.action == "deploy":
        note("ran", context.step)
    context.report_change("cache", "update")

steps = [step("app", name, actions=["diff", "deploy"])(change) for name in ("dev", "prod")]
"""
WATCHING = """
import json
from pathlib import Path
from pulumi_pipeline import gate, namespace

@gate("no-latest")
def no_latest(plan):
    seen = {each.name: [each.op, each.inputs, each.before] for each in plan.resources}
    (Path(__file__).parents[1] / "seen").write_text(json.dumps(seen))
    for resource in plan.resources:
        if str(resource.inputs.get("image", "")).endswith(":latest"):
            yield f"{resource.name} uses :latest"

ns = namespace(gates=[no_latest])
"""


def define(repo, gate, **config):
    repo.reports = True
    repo.write("deploy/.keep", "")
    repo.configure(**config)
    repo.define(f"{STEPS}\n@gate('mine')\n{gate}\n\nns = namespace(steps=steps, gates=[mine])\n")


def test_a_gate_sees_every_resource_with_secrets_and_unknowns_marked(estate):
    web = f'Item("web", name="web", image="web:latest", password="{SECRET}")\n'
    estate.add_scope("app", web + 'Item("old", name="old", image="old:latest")', vault=True)
    estate.up("app/dev")
    estate.set_tasks(WATCHING)
    estate.set_program("app", web + 'Item("b", name="b", uses=Item("a", name="a").uid)')
    estate.cloud.forget_calls()

    run = estate.cli("deploy dev")

    assert (run.code, run.refused_by, estate.cloud.mutations) == (3, {"no-latest"}, [])
    assert run.reasons("no-latest") == "web uses :latest\nIf this is meant, pass: --allow no-latest"
    assert json.loads((estate.base / "seen").read_text()) == {
        "web": ["same", {"name": "web", "image": "web:latest", "password": "[secret]"}, {}],
        "a": ["create", {"name": "a"}, {}],
        "b": ["create", {"name": "b", "uses": "[unknown]"}, {}],
        "old": ["delete", {}, {"name": "old", "image": "old:latest"}],
    }


def test_it_refuses_warns_and_is_waived_like_a_built_in_one(repo):
    define(repo, "def mine(plan):\n    return ['not today'] if plan.id.stack == 'prod' else None")

    diff, refused, slip = (
        repo.cli(line) for line in ("diff --all", "deploy --all", "deploy --all --allow mien")
    )

    assert (diff.code, diff.gates_that("warned")) == (0, {"mine"})
    assert (refused.code, refused.refused_by, repo.notes) == (3, {"mine"}, [])
    assert (slip.code, "Did you mean mine?" in slip.stderr) == (2, True)
    waived = repo.inv("deploy --all --allow mine")
    assert (waived.code, waived.gates_that("waived")) == (0, {"mine"})
    assert "not today" in waived.reasons("mine")
    assert sorted(repo.notes) == ["ran app/dev", "ran app/prod"]


@pytest.mark.parametrize(
    ("gate", "cause"),
    [
        ("def mine(plan):\n    yield plan.resources[0].inputs['tags']", "KeyError (tasks.py:"),
        ("def mine(plan):\n    raise SystemExit(0)", "SystemExit"),
        ("def mine(plan):\n    return False", "returned bool"),
    ],
)
def test_one_that_raises_could_not_check(repo, gate, cause):
    define(repo, gate, protected_stacks=["*/prod"])

    prod, dev = repo.cli("deploy prod"), repo.cli("deploy dev")

    assert (prod.code, prod.refused_by) == (3, {"mine"})
    assert cause in prod.reasons("mine")
    assert (dev.code, dev.gates_that("warned"), repo.notes) == (0, {"mine"}, ["ran app/dev"])


def test_a_reason_given_before_it_raised_still_refuses(repo):
    define(repo, "def mine(plan):\n    yield 'it is public'\n    yield plan.resources[0].inputs['tags']")

    run = repo.cli("deploy dev")

    assert (run.code, repo.notes) == (3, [])
    assert run.reasons("mine").startswith("it is public\n")
    assert "KeyError" in run.reasons("mine")


def test_it_is_asked_again_before_each_apply(repo):
    define(repo, "def mine(plan):\n    return 'frozen' if (Path.cwd().parent / 'notes').exists() else ()")

    run = repo.cli("deploy --all --parallel 1")

    assert run.statuses == {"app/dev": "ok", "app/prod": "refused"}
    assert run.reasons("mine").startswith("frozen\n")


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("ns = namespace(gates=[print])", "Decorate it with @gate"),
        ("@gate\ndef mine(plan): ...", "'mine' can't be a gate's name"),
        ("ns = namespace(gates=[gate('a')(lambda: ())])", "is called with (plan)"),
        ("ns = namespace(gates=[gate('a')(list), gate('a')(set)])", "Two gates are called a"),
        ("ns = namespace(gates=[gate('checkout')(list)])", "checkout is the name of a built-in gate"),
        ("ns = namespace(on_finish=lambda: None)", "is called with (report)"),
    ],
)
def test_a_slip_in_tasks_py_stops_everything(repo, source, said):
    repo.lay_out("app/dev")
    repo.define(source)

    run = repo.cli("deploy --all")

    assert (run.code, said in " ".join(run.stderr.split())) == (2, True), run.text


def test_a_gate_that_is_not_listed_gets_a_warning(repo):
    repo.write("deploy/.keep", "")
    repo.define(f"{STEPS}\nmine = gate('mine')(list)\nns = namespace(steps=steps)")

    assert "makes the gate mine, which is never asked" in repo.cli("diff --all").text


FREEZE = """
from pulumi_pipeline import gate, namespace

@gate("freeze")
def freeze(plan):
    yield f"No {plan.action} today: {[(each.op, each.name) for each in plan.resources]}"

ns = namespace(gates=[freeze])
"""


def test_it_is_asked_about_a_destroy(estate):
    estate.add_scope("app", 'Item("web", name="web")', vault=True)
    estate.up("app/dev")
    estate.set_tasks(FREEZE)
    estate.cloud.forget_calls()

    run = estate.cli("app destroy dev --yes")

    assert (run.code, run.refused_by, estate.cloud.mutations) == (3, {"freeze"}, [])
    assert run.reasons("freeze").startswith("No destroy today: [('delete', 'web')]\n")
    assert estate.cli("app destroy dev --yes --allow freeze").gates_that("waived") == {"freeze"}
    assert estate.cloud.objects == set()


def test_it_is_asked_about_a_revert(estate):
    estate.add_scope("app", 'Item("web", name="web", size=1)', vault=True)
    estate.deploy()
    estate.set_program("app", 'Item("web", name="web", size=2)')
    estate.deploy()
    estate.set_tasks(FREEZE)
    estate.cloud.forget_calls()

    run = estate.cli("app revert dev --yes")

    assert (run.code, run.refused_by, estate.cloud.mutations) == (3, {"freeze"}, [])
    assert run.reasons("freeze").startswith("No revert today: [('update', 'web')]\n")
