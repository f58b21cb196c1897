import pytest

from pulumi_pipeline.gates.gate import Objection, cannot_check, warning
from pulumi_pipeline.gates.registry import NOT_WAIVABLE, WAIVABLE, judge

DEV = "deploy --step app/dev"


@pytest.mark.parametrize("flag", ["--allow checkout", "--allow-stale-checkout"])
def test_a_waiver_is_loud_and_on_the_record(estate, steps, flag):
    estate.write("stray.txt", "")

    run = estate.inv(f"{DEV} {flag}")

    assert (run.code, run.report["ok"], run.gates_that("waived")) == (0, True, {"checkout"})
    assert "WAIVED: checkout" in run.text
    assert "stray.txt" in run.reasons("checkout")
    assert steps.take_ran() == ["app/dev"]


def test_a_waiver_covers_one_gate(estate, steps):
    estate.write("stray.txt", "")

    assert estate.cli(f"{DEV} --allow hold --allow-stale-inputs").refused_by == {"checkout"}


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        *((gate, "can't be waived") for gate in NOT_WAIVABLE),
        ("chekout", "Did you mean checkout?"),
        ("checkout,hold", "repeating its flag"),
    ],
)
def test_other_names_are_wrong_usage(estate, steps, gate, message):
    run = estate.cli(f"{DEV} --allow {gate}")

    assert (run.code, steps.take_ran()) == (2, [])
    assert message in run.stderr


def test_all_refusals_come_together(estate, steps):
    estate.configure(
        origin="acme/infra",
        owned_stacks=["app/*"],
        inputs=[
            {"name": "tenants", "path": "tenants.txt", "source": "file:tenants.json", "stacks": ["db/*"]}
        ],
    )
    estate.write("stray.txt", "")
    estate.origin.rename(estate.base / "moved")

    run = estate.cli("deploy --stack dev")

    assert run.refused_by == {"origin", "checkout", "ownership", "hold", "inputs"}
    assert all(f"Refused by {gate}" in run.text for gate in run.refused_by)
    assert (run.code, steps.take_ran()) == (3, [])


def test_a_dry_run_warns_of_what_would_refuse(estate, steps):
    estate.write("stray.txt", "")

    run = estate.inv(f"--dry {DEV}")

    assert (run.code, run.gates_that("warned"), steps.take_ran()) == (0, {"checkout"}, [])


@pytest.mark.parametrize(
    ("objections", "verdict"),
    [
        ([], "passed"),
        ([warning("a")], "warned"),
        ([cannot_check("a", protected=False)], "warned"),
        ([cannot_check("a", protected=True)], "waived"),
        ([Objection("a"), Objection("b", waivable=False)], "refused"),
    ],
)
def test_a_waiver_changes_only_a_refusal_that_may_be_waived(objections, verdict):
    assert judge("inputs", objections, WAIVABLE).verdict == verdict


def test_a_reviewed_plan_satisfies_destructive_for_exactly_what_it_showed(estate, steps):
    estate.configure(protected_stacks=["*/prod"])
    steps.extend(
        "def while_planning(context):\n"
        "    for name in os.environ['DOOMED'].split():\n"
        "        context.report_change(name, 'delete')\n"
    )
    estate.cli("diff --step app/prod --report plan.json", env={"DOOMED": "logs"})

    more = estate.cli("deploy --approved plan.json", env={"DOOMED": "logs db"})
    same = estate.cli("deploy --approved plan.json", env={"DOOMED": "logs"})

    assert more.refused_by == {"approved", "destructive"}
    assert "logs" not in more.reasons("destructive")
    assert (same.code, steps.take_ran()) == (0, ["app/prod"])


def test_destroying_a_protected_python_step_takes_the_waiver(estate, steps):
    estate.configure(protected_stacks=["*/prod"])

    assert estate.cli("destroy --step app/prod --yes").refused_by == {"destructive"}
    assert steps.take_ran() == []
    assert estate.cli("destroy --step app/prod --yes --allow destructive").code == 0
    assert steps.take_ran() == ["app/prod"]


def test_a_reviewed_plan_satisfies_new_stack_only_in_the_backend_that_it_named(estate):
    estate.configure(protected_stacks=["*/prod"])
    estate.add_scope("network", 'Group("main")', stacks=["prod"], vault=True)
    other = estate.base / "other-backend"
    other.mkdir()
    estate.cli("diff prod --report plan.json")

    elsewhere = estate.cli("deploy --approved plan.json", env={"PULUMI_BACKEND_URL": f"file://{other}"})

    assert "new-stack" in elsewhere.refused_by
    assert estate.cli("deploy --approved plan.json").code == 0
