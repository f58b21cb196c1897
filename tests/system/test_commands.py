"""Signals while `install` or `exec` runs another program."""

import os
import signal

import pytest

from tests.support.cloud import wait_until
from tests.workspace.dependencies.test_install import calls, workspace  # noqa: F401

each_signal = pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name
)
INSTALL = "install --step 'js/*/dev' --json"
# A shell with a child, as package managers have. It prints after our end, which a pipe wouldn't survive.
STALLS = """#!/bin/sh
sh -c 'touch "$ROOT/../begun"; until [ -e "$ROOT/../go-on" ]; do sleep 0.05; done' || exit
echo done && echo "$PWD" >> "$ROOT/../ended"
"""


@pytest.fixture
def box(workspace):  # noqa: F811
    workspace.write("../bin/pnpm", STALLS)
    yield workspace
    (workspace.base / "go-on").touch()


def stopped(box, line, number):
    """The run, and how often the program has come to its end."""
    ended = box.write("../ended", "")
    run = box.start("pulumi-pipeline", line, start_new_session=True)
    wait_until(lambda: (box.base / "begun").exists() or run.process.poll() is not None, "it to begin")
    os.killpg(run.process.pid, number)
    run.finish()
    if number == signal.SIGKILL:
        (box.base / "go-on").touch()
    wait_until(lambda: not box.processes, "every process to end")
    (box.base / "go-on").touch()
    return run, len(ended.read_text().splitlines())


@each_signal
def test_a_stopped_install_starts_nothing_more_and_the_next_does_it_all(box, number):
    run, ended = stopped(box, INSTALL, number)

    if number == signal.SIGKILL:
        assert (run.code, ended) == (-number, 1)
    else:
        assert (run.code, ended) == (130, 0)
        assert run.statuses == {"js/api/dev": "cancelled", "js/web/dev": "cancelled"}
    assert calls(box) == ["deploy/js/web: pulumi install --no-dependencies --no-plugins"]

    assert set(box.cli(INSTALL).statuses.values()) == {"ok"}
    assert len((box.base / "ended").read_text().splitlines()) == ended + 1
    assert "deploy/js/api: pulumi install --no-dependencies" in calls(box)


@each_signal
def test_a_stopped_exec_starts_nothing_more(box, number):
    box.env["PULUMI_BACKEND_URL"] = f"file://{box.backend}"

    run, ended = stopped(box, "exec --step 'js/*/dev' --parallel 1 --json -- pnpm", number)

    if number == signal.SIGKILL:
        assert (run.code, ended) == (-number, 1)
    else:
        assert (run.code, ended) == (130, 0)
        assert run.statuses == {"js/api/dev": "cancelled", "js/web/dev": "cancelled"}
