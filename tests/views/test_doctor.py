import json
import shlex
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.sandbox import BIN


def verdicts(run):
    return {check["name"]: check["verdict"] for check in run.report["checks"] if check["verdict"] != "ok"}


def check(run, name):
    return next(each for each in run.report["checks"] if each["name"] == name)


def findings(run, name):
    return check(run, name)["findings"]


def carry_out(estate, command):
    words = [*shlex.split(command), "--yes"]
    subprocess.run(words, cwd=estate.root, env=estate.env, check=True, capture_output=True)


def edit_state(file, change):
    state = json.loads(file.read_text())
    change(state["checkpoint"]["latest"])
    file.write_text(json.dumps(state))
    file.with_suffix(".json.attrs").unlink(missing_ok=True)


@pytest.mark.story
def test_a_sound_estate_is_healthy(deployed):
    run = deployed.inv("doctor --json")

    assert (run.code, run.report["ok"], verdicts(run)) == (0, True, {})
    assert list(run.report)[:2] == ["schema", "checks"]


def test_each_problem_comes_with_its_mend_and_doctor_mends_nothing(deployed, state_file):
    lock = deployed.backend / ".pulumi/locks/organization/network/dev/left.json"
    lock.parent.mkdir(parents=True, exist_ok=True)
    since = (datetime.now(UTC) - timedelta(days=3)).isoformat()
    lock.write_text(json.dumps({"pid": 7, "username": "ci", "hostname": "runner", "timestamp": since}))
    edit_state(
        state_file("network"),
        lambda state: state.update(
            pending_operations=[{"type": "updating", "resource": state["resources"][-1]}]
        ),
    )
    deployed.pulumi("app/old", "stack", "init", "--no-select")
    (deployed.root / "deploy/app/Pulumi.old.yaml").unlink()
    deployed.configure(needs={"network/dev": ["app/dev"]})
    before = deployed.snapshot()

    run = deployed.cli("doctor --json")

    assert run.code == 1
    assert verdicts(run) == dict.fromkeys(["locks", "pending-operations", "orphans", "cycles"], "problem")
    assert "ci@runner (pid 7) for 3d" in findings(run, "locks")[0]["message"]
    assert findings(run, "pending-operations")[0]["command"].startswith("pulumi refresh")
    assert 'ignore_edges: {"app/dev": ["network/dev"]}' in findings(run, "cycles")[0]["mend"]
    assert deployed.snapshot() == before
    assert deployed.cli("status dev --json").steps["network/dev"]["result"] == "unfinished"

    carry_out(deployed, findings(run, "locks")[0]["command"])
    carry_out(deployed, findings(run, "orphans")[0]["command"])
    deployed.configure(needs={"network/dev": ["app/dev"]}, ignore_edges={"app/dev": ["network/dev"]})
    shown = deployed.cli("doctor").stdout
    assert "PROBLEM    pending-operations" in shown and "1 problem found." in shown


def test_one_object_in_two_scopes_is_found_from_either(deployed):
    deployed.set_program("app", 'Thing("one", fixed_id="the-bucket")')
    deployed.set_program("network", 'Thing("other", fixed_id="the-bucket")')
    deployed.up("app/dev", "network/dev")

    run = deployed.inv("app.doctor --json")

    assert verdicts(run) == {"shared-resources": "problem"}
    (finding,) = findings(run, "shared-resources")
    assert finding["steps"] == ["app/dev", "network/dev"]

    deployed.cloud.forget_calls()
    carry_out(deployed, finding["command"])
    assert deployed.cli("doctor").code == 0
    assert deployed.cloud.mutations == []


def test_a_stack_with_no_file_is_an_orphan_unless_it_is_someone_elses(deployed):
    (deployed.root / "deploy/app/Pulumi.dev.yaml").unlink()
    shutil.rmtree(deployed.root / "deploy/network")
    uncommitted = deployed.cli("doctor --json")
    deployed.push()

    run = deployed.cli("doctor --json")

    assert findings(uncommitted, "orphans") == findings(run, "orphans")
    file, project = findings(run, "orphans")
    assert file["command"] == "pulumi-pipeline destroy --step app/dev --remove"
    assert project["message"].startswith("network/dev is in") and "was deleted" in project["message"]

    cut_off = findings(deployed.clone("ci", "--depth=1").cli("doctor --json"), "orphans")[1]
    assert cut_off["verdict"] == "unchecked"
    assert "network/dev" in cut_off["message"] and "--unshallow" in cut_off["mend"]

    # A repository that never had the network, and in which the app's stack is a personal one.
    deployed.write(".gitignore", "Pulumi.dev.yaml\n")
    deployed.git("checkout", "-q", "--orphan", "anew")
    deployed.commit()
    run = deployed.cli("doctor --json")
    assert findings(run, "orphans") == []
    assert all(name in check(run, "orphans")["detail"] for name in ("app/dev", "network/dev"))


def test_a_namesakes_file_does_not_hide_an_orphan_in_another_backend(estate, tmp_path):
    (tmp_path / "other").mkdir()
    estate.add_scope("one/web")
    estate.add_scope("two/web", stacks=["prod"])
    estate.configure(settings={"one/*/*": {"env": {"PULUMI_BACKEND_URL": f"file://{tmp_path}/other"}}})
    estate.pulumi("two/web/dev", "stack", "init", "--no-select")
    (estate.root / "deploy/two/web/Pulumi.dev.yaml").unlink()

    assert [each["steps"] for each in findings(estate.cli("doctor --json"), "orphans")] == [["two/web/dev"]]


def test_an_unreadable_state_is_never_called_healthy(deployed, state_file):
    state_file("network").write_text("{ torn")

    run = deployed.cli("doctor --json")

    assert run.code == 1
    unchecked = dict.fromkeys(
        ["pending-operations", "import-ids", "orphans", "cycles", "shared-resources"], "unchecked"
    )
    assert verdicts(run) == {"backend": "problem"} | unchecked
    assert findings(run, "backend")[0]["steps"] == ["network/dev"]


def test_without_the_cli_or_a_login_the_rest_is_unchecked(estate, tmp_path):
    estate.add_scope("network")
    (tmp_path / "git").symlink_to(shutil.which("git"))

    for env, broken in (({"PATH": f"{BIN}:{tmp_path}"}, "cli"), ({"PULUMI_BACKEND_URL": None}, "backend")):
        run = estate.cli("doctor --json", env=env)

        assert (run.code, verdicts(run)[broken]) == (1, "problem")
        assert {verdicts(run)[name] for name in ("locks", "orphans", "shared-resources")} == {"unchecked"}


def test_a_missing_host_and_twin_stacks_are_problems(estate):
    estate.add_scope("odd", runtime="cobol")
    estate.add_scope("one/web")
    estate.add_scope("two/web")

    run = estate.cli("doctor --json")

    assert verdicts(run) == {"language-hosts": "problem", "duplicate-stacks": "problem"}
    assert "pulumi-language-cobol" in findings(run, "language-hosts")[0]["message"]
    assert findings(run, "duplicate-stacks")[0]["steps"] == ["one/web/dev", "two/web/dev"]
    assert list(estate.backend.iterdir()) == []


def test_every_cycle_is_named(estate):
    for scope in "abcd":
        estate.write(f"deploy/{scope}/Pulumi.yaml", f"name: {scope}\nruntime: python\n")
        estate.write(f"deploy/{scope}/Pulumi.dev.yaml", "")
    estate.configure(needs={f"{one}/dev": [f"{other}/dev"] for one, other in ("ab", "ba", "cd", "dc")})

    cycles = [each["steps"] for each in findings(estate.cli("doctor --json"), "cycles")]

    assert sorted(cycles) == [["a/dev", "b/dev"], ["c/dev", "d/dev"]]
