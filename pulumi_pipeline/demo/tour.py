"""Runs the tasks in the sample estate as a person would, and checks what each one did."""

import json
import shlex
import signal
import subprocess
import sys
from typing import Any

from pulumi_pipeline.demo.estate import DemoEstate, write_shell
from pulumi_pipeline.model.errors import ExitCode, PipelineError
from pulumi_pipeline.render.lines import table
from pulumi_pipeline.render.terminal.screen import Screen

_NETWORK = "deploy/network/__main__.py"
_THINGS_TO_TRY = (
    ("inv status", "see what is deployed, and from where"),
    ("inv history", "see the runs, the revert among them"),
    ("inv diff --changed --stack dev", "after editing a program"),
    ("inv app.dev.deploy --sandbox mine", "make a short-lived copy of the app"),
    ("inv drift --stack dev", "after editing a file in ../cloud"),
    ("pytest", "check the resource goldens"),
    ("inv --list", "see every task"),
)


class Surprise(PipelineError):
    """A command didn't do what the tour said it would."""


class Tour:
    def __init__(self, estate: DemoEstate, screen: Screen) -> None:
        self._estate = estate
        self._screen = screen

    def run(self) -> None:
        shell = write_shell(self._estate)
        self._screen.say(
            "This is a scratch repository of four Pulumi projects, whose cloud is a folder. "
            "It needs no account, and uses none of your logins."
        )
        self._deploy_dev()
        self._fail_and_go_back()
        self._cut_over()
        self._be_refused()
        self._heading("Your turn", "Dev is deployed. Things to try:")
        self._screen.show(table([[(line, "bold"), (why, "dim")] for line, why in _THINGS_TO_TRY], "  "))
        self._screen.show([""])
        self._screen.say("This opens a shell in the estate, and `exit` leaves it:")
        self._screen.show(["", ["  ", (shlex.quote(str(shell)), "bold green")]])

    def _deploy_dev(self) -> None:
        self._heading(
            "1. Deploy dev from nothing",
            "The projects read each other's outputs, and no order is declared. The previews reveal it.",
        )
        steps = self._inv("deploy --stack dev --yes", ExitCode.DONE)["steps"]
        order = [step["scope"] for step in sorted(steps, key=lambda step: step["started"])]
        _expect(order[0] == "network" and order[-2:] == ["app", "announce"], "producers to go first")
        _expect(len(self._cloud()) == 5, "five objects in the cloud")
        _expect((self._estate.root / "outputs/app/dev.yaml").exists(), "the app's outputs in a file")

    def _fail_and_go_back(self) -> None:
        self._heading(
            "2. Make a change that applies well, and breaks the app",
            "It replaces the subnet and the database in it. No preview can show that the app has no route "
            "to the new zone, but the app's check does. The old subnet and database still stand then, so "
            "the run goes back to them.",
        )
        before = self._cloud()
        self._move("east", "north")
        line = "network.dev.deploy --downstream --revert-on-failure --yes"
        report = self._inv(line, ExitCode.REFUSED)
        _expect(_refusing(report) == {"verified"}, "the app to fail its check")
        _expect(self._cloud() == before, "the same objects as before, and no others")
        self._screen.show([""])
        self._screen.say("The cloud has the same five objects as before, with the same ids.")

    def _move(self, old: str, new: str) -> None:
        """Edit the network's zone, and push that."""
        program, message = self._estate.root / _NETWORK, f"Move {new}"
        old, new = (f'DATA_ZONE = "{zone}"' for zone in (old, new))
        program.write_text(program.read_text().replace(old, new))
        self._screen.show([_NETWORK, [(f"- {old}", "red")], [(f"+ {new}", "green")], ""])
        self._show_command(f'git commit -am "{message}" && git push')
        self._estate.git("commit", "--all", f"--message={message}")
        self._estate.git("push")

    def _cut_over(self) -> None:
        self._heading(
            "3. Move to a zone that works",
            "This cloud won't delete what is in use, so a bare `pulumi up` would fail. One run creates "
            "the new subnet, moves the database and the app, checks the app, and only then deletes the "
            "old ones.",
        )
        self._move("north", "west")
        steps = self._inv("network.dev.deploy --downstream --yes", ExitCode.DONE)["steps"]
        waited = {step["id"] for step in steps if step["deletes_after"]}
        _expect(waited == {"network/dev", "database/dev"}, "the deletes to wait for the consumers")
        zones = [json.loads(text).get("zone") for text in self._cloud().values()]
        _expect((zones.count("west"), zones.count("east")) == (2, 0), "only the new subnet and database")

    def _be_refused(self) -> None:
        self._heading(
            "4. Try it on prod",
            "Prod is protected, and isn't in this backend. With the wrong login, that is how a second "
            "production gets built.",
        )
        before = self._cloud()
        report = self._inv("network.prod.deploy --yes", ExitCode.REFUSED)
        _expect(_refusing(report) == {"new-stack"}, "new-stack to refuse")
        _expect(self._cloud() == before, "a refused deploy to change nothing")

    def _show_command(self, line: str) -> None:
        self._screen.show([[("$ ", "dim"), (line, "bold")]])

    def _heading(self, title: str, text: str) -> None:
        self._screen.show(["", [(title, "bold cyan")]])
        self._screen.say(text)
        self._screen.show([""])

    def _inv(self, line: str, expected: ExitCode) -> Any:
        """Run a task on this terminal, and give its report."""
        self._show_command(f"inv {line}")
        report = self._estate.root.with_name("report.json")
        command = [sys.executable, "-m", "invoke", *line.split(), "--report", str(report)]
        child = subprocess.Popen(command, cwd=self._estate.root, env=self._estate.environment())
        code = _wait(child)
        _expect(code == expected, f"exit status {expected:d}, not {code}")
        return json.loads(report.read_text(encoding="utf-8"))

    def _cloud(self) -> dict[str, bytes]:
        return {file.name: file.read_bytes() for file in self._estate.cloud.iterdir()}


def _refusing(report: Any) -> set[str]:
    gates = (gate for holder in (report, *report["steps"]) for gate in holder["gates"])
    return {gate["name"] for gate in gates if gate["verdict"] == "refused"}


def _wait(child: "subprocess.Popen[bytes]") -> int:
    try:
        return child.wait()
    except KeyboardInterrupt:
        # Ctrl-C reached the task too, which must be left to stop Pulumi cleanly.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        child.wait()
        raise


def _expect(happened: bool, what: str) -> None:
    if not happened:
        raise Surprise(f"The tour expected {what}.")
