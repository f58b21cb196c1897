import json
import os
import pty

import pytest
import yaml

from pulumi_pipeline import StepId, write_outputs


def test_a_command_has_its_folder_and_environment_and_its_failure_shows_its_last_words(repo):
    repo.write("db/check.sh", 'echo "$1 $OWN $SET in ${PWD##*/}"; exit 7')
    repo.configure(settings={"db/*": {"env": {"SET": "b", "OWN": "lost"}}})
    repo.define("""
        check = command_step("db", "check", "sh check.sh 'one; word'", cwd="db", env={"OWN": "a"})
        ns = namespace(steps=[check])
    """)

    run = repo.cli("deploy --all --json", cwd=repo.root / "deploy")

    assert run.steps["db/check"]["error"] == "sh exited with status 7.\none; word a b in db"


ASKS = """
after = step("db", "after")(lambda ctx: note("after"))
ns = namespace(steps=[after, confirm_step("db", "ask", "Backed up?", before=after)])
"""


def test_with_nobody_there_only_yes_confirms(repo):
    repo.define(ASKS)

    run = repo.cli("deploy --all --json")

    assert (run.statuses["db/ask"], repo.notes) == ("failed", [])
    assert repo.cli("deploy --all --yes").code == 0
    assert repo.notes == ["after"]


@pytest.mark.parametrize(("answer", "code", "notes"), [(b"y\n", 0, ["after"]), (b"\n", 1, [])])
def test_a_person_confirms_at_a_terminal(repo, answer, code, notes):
    repo.define(ASKS)
    keyboard, terminal = pty.openpty()
    run = repo.start("pulumi-pipeline", "deploy --all", stdin=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    for question, typed in ((b"Deploy 2 steps?", b"y\n"), (b"db/ask: Backed up?", answer)):
        while question not in shown:
            shown += os.read(keyboard, 4096)
        os.write(keyboard, typed)
    run.finish()
    os.close(keyboard)

    assert (run.code, repo.notes) == (code, notes)


def test_a_file_step_shows_its_diff_then_writes_once(repo):
    file = repo.write("hosts.txt", "kept\nold\n")
    file.chmod(0o755)
    repo.define("""
        hosts = file_step("dns", "hosts", Path("hosts.txt"), lambda: "kept\\nnew\\n")
        use = step("dns", "use", hosts)(lambda ctx, path: note(path.read_text().split()[-1]))
        ns = namespace(steps=[hosts, use])
    """)

    diff = repo.cli("diff --all --json")

    assert diff.operations("dns/hosts") == {"hosts.txt": "update"}
    assert "[dns/hosts] -old\n[dns/hosts] +new\n" in diff.stderr
    assert file.read_text() == "kept\nold\n"

    assert repo.cli("deploy --all").code == 0
    written = file.stat()
    again = repo.cli("deploy --all --json")

    assert (again.code, again.operations("dns/hosts"), repo.notes) == (0, {}, ["new", "new"])
    assert (file.stat().st_ino, written.st_mode & 0o777) == (written.st_ino, 0o755)

    file.write_bytes(b"kept\r\nnew")
    assert "hosts.txt would change only in how its lines end" in repo.cli("diff --all").text


@pytest.mark.parametrize(("ending", "load"), [("json", json.loads), ("yaml", yaml.safe_load)])
def test_outputs_are_written_sorted_and_only_when_they_differ(tmp_path, ending, load):
    hook = write_outputs(f"{tmp_path}/{{scope}}/{{stack}}.{ending}")
    file = tmp_path / f"apps/web/dev.{ending}"
    outputs = {"b": {"z": 1, "a": [None, 1.5]}, "a": "é"}

    hook(StepId("apps/web/dev"), outputs)
    first = file.stat().st_ino
    hook(StepId("apps/web/dev"), dict(reversed(outputs.items())))

    assert json.dumps(load(file.read_bytes())) == json.dumps(outputs, sort_keys=True)
    assert file.stat().st_ino == first
    hook(StepId("apps/web/dev"), {})
    assert (load(file.read_bytes()), list(file.parent.iterdir())) == ({}, [file])


@pytest.mark.parametrize("text", ["089", "1234e56", "0o17", "y", "on", "1.10"])
def test_text_stays_text_for_any_yaml_reader(tmp_path, text):
    write_outputs(f"{tmp_path}/out.yaml")(StepId("a/b"), {"id": text, "count": 89})

    assert (tmp_path / "out.yaml").read_text() == f"count: 89\nid: '{text}'\n"
