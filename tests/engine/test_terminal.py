"""What a person sees and is asked, at a real terminal."""

import os
import pty
import re
import threading
from contextlib import suppress

from tests.support.cloud import wait_until
from tests.support.estates import one_stack

PYTHON_STEP = """
from pulumi_pipeline import namespace, step

@step("db", "migrate", actions=["deploy", "destroy"])
def migrate(context):
    print("[bold]ran[/bold] \\x1b[2J")

ns = namespace(steps=[migrate])
"""
AFTER = """
from pulumi_pipeline import command_step, namespace

ns = namespace(steps=[command_step("network", "after", ["true"], needs=["network/dev"])])
"""


class Terminal:
    def __init__(self, estate, line, **env):
        self._ours, theirs = pty.openpty()
        env = {"TERM": "xterm", "COLUMNS": "80", **env}
        self.run = estate.start("inv", line, env, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        self.raw = b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with suppress(OSError):
            while chunk := os.read(self._ours, 65536):
                self.raw += chunk

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.raw.decode(errors="replace"))

    def wait_for(self, pattern):
        wait_until(lambda: re.search(pattern, self.text), pattern)

    def answer(self, question, typed):
        self.wait_for(re.escape(question))
        os.write(self._ours, f"{typed}\n".encode())
        return self

    def finish(self):
        self.run.finish()
        self._reader.join()
        os.close(self._ours)
        return self.run.code


def test_a_deploy_shows_its_plan_gives_details_when_asked_and_shows_who_works_and_waits(prepared):
    estate = prepared(one_stack)
    estate.set_program("network", 'Thing("other")')
    estate.cloud.stall("create network/dev/other")
    estate.set_tasks(AFTER)

    terminal = Terminal(estate, "deploy --all")
    terminal.wait_for(r"\[y/N\]")
    assert "- DELETE  main" in terminal.text
    assert estate.cloud.mutations == []
    assert "DELETE in network/dev: main" in terminal.text
    terminal.answer("Deploy 2 steps?", "d").wait_for(r"(?s)\[y/N\].*- DELETE  main.*id .*\[y/N\]")
    terminal.answer("[y/N]", "y").wait_for(r"network/dev +applying +\w+ +0/2 create other")
    terminal.wait_for(r"network/after +waits for network/dev")
    estate.cloud.mend()

    assert terminal.finish() == 0
    assert terminal.text.count("[y/N]") == 2
    assert re.search(rb"\x1b\[1;31m- DELETE", terminal.raw)


def test_anything_but_yes_declines(estate):
    estate.set_tasks(PYTHON_STEP)

    terminal = Terminal(estate, "deploy --all").answer("[y/N]", "")

    assert terminal.finish() == 130
    assert "ran" not in terminal.text
    assert "Nothing was changed." in terminal.text


def test_destroy_needs_the_typed_name(estate):
    estate.set_tasks(PYTHON_STEP)

    assert Terminal(estate, "destroy --all").answer("type db/migrate:", "y").finish() == 130
    assert Terminal(estate, "destroy --all").answer("type db/migrate:", "db/migrate").finish() == 0


def test_no_color_is_honoured_and_a_steps_text_stays_text(estate):
    estate.set_tasks(PYTHON_STEP)

    terminal = Terminal(estate, "deploy --all --yes", NO_COLOR="1")

    assert terminal.finish() == 0
    assert not re.search(rb"\x1b\[[0-9;]*m", terminal.raw)
    assert rb"[db/migrate] [bold]ran[/bold] \x1b[2J" in terminal.raw
