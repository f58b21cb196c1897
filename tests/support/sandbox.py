"""A team's repository on real git and real Pulumi: an origin, a clone, a file backend and a cloud."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
from itertools import count
from pathlib import Path

import psutil
import yaml

from tests.support.cloud import Cloud
from tests.support.service.server import TOKEN, service_of
from tests.support.vault import SECRETS_PROVIDER, vault_environment

BIN = Path(sys.executable).parent
PROGRAMS = Path(__file__).with_name("programs")
SHORTCUTS = PROGRAMS.with_name("shortcuts")
PLUGINS = PROGRAMS.with_name("plugins")
TASKS = "from pulumi_pipeline import namespace\n\nns = namespace()\n"
PRELUDE = (
    "import pulumi\nfrom pulumi import export\nfrom folder_cloud import Group, Thing, previewing, reads\n"
    "from folder_sdk import Item, Package, Provider, lookup\n"
)
ACTIONS = {"diff", "deploy", "refresh", "destroy", "drift", "revert"}
_INHERITED = ("PATH", "LANG", "TMPDIR", "LD_LIBRARY_PATH", "SSL_CERT_FILE")
_PHRASE = "for-tests"
_NO_HOUSEKEEPING = "[maintenance]\nauto = false\n[receive]\nautogc = false\n"
_numbers = count()
# The one switch: `TEST_SHORTCUTS=off`, which `inv test --no-shortcuts` sets.
TAKES_SHORTCUTS = os.environ.get("TEST_SHORTCUTS") != "off"


def shortcuts():
    """Return the variables that make Pulumi and its Pythons cheaper to start. Only pytest has forks."""
    return {
        "PYTHONPATH": f"{PROGRAMS}{os.pathsep}{SHORTCUTS}",
        "PYTHONDONTWRITEBYTECODE": "1",
        # Pulumi starts a third sooner when it collects garbage less often.
        "GOGC": "800" if TAKES_SHORTCUTS else "100",
        "TEST_SHORTCUTS": "on" if TAKES_SHORTCUTS else "off",
    } | {name: value for name, value in os.environ.items() if name == "FORK_SERVERS"}


class Run:
    """One command. `report` is the JSON report of an action, or else what `--json` printed."""

    def __init__(self, process, report_file):
        self.process = process
        self._report_file = report_file

    def finish(self):
        try:
            self.stdout, self.stderr = self.process.communicate(timeout=300)
        finally:
            self.process.kill()
        self.code = self.process.returncode
        self.text = (self.stdout or "") + (self.stderr or "")
        print(f"$ {shlex.join(map(str, self.process.args))}\n{self.text[-4000:]}[exit {self.code}]")
        assert "Traceback" not in (self.stderr or "") or "--json" in self.process.args
        return self

    @property
    def report(self):
        return json.loads(self._report_file.read_text() if self._report_file else self.stdout)

    @property
    def steps(self):
        return {step["id"]: step for step in self.report["steps"]}

    @property
    def statuses(self):
        return {name: step["status"] for name, step in self.steps.items()}

    @property
    def gates(self):
        return [gate for holder in (self.report, *self.report["steps"]) for gate in holder["gates"]]

    def gates_that(self, verdict):
        return {gate["name"] for gate in self.gates if gate["verdict"] == verdict}

    @property
    def refused_by(self):
        return self.gates_that("refused")

    def reasons(self, name):
        return "\n".join(reason for gate in self.gates if gate["name"] == name for reason in gate["reasons"])

    def operations(self, step):
        """What a step would do or did, as `{name: op}`, less the stack's own record."""
        resources = self.steps[step]["resources"]
        return {each["name"]: each["op"] for each in resources if each["type"] != "pulumi:pulumi:Stack"}


class Sandbox:
    """Scopes are under `deploy/`. Edits are committed and pushed, except by `write`."""

    def __init__(self, base, person="first"):
        self.base = base
        self.root = base / person
        self.origin = base / "origin.git"
        self.backend = base / "backend"
        self.cache = base / "cache"
        self.cloud = Cloud(base / "cloud")
        self.env = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
            "PATH": os.pathsep.join([str(BIN), str(PLUGINS), os.environ["PATH"]]),
            "HOME": str(base / "home"),
            "PULUMI_HOME": str(base / "home/.pulumi"),
            "XDG_CACHE_HOME": str(self.cache),
            "CLOUD": str(self.cloud.folder),
            "PULUMI_BACKEND_URL": f"file://{self.backend}",
            "PULUMI_CONFIG_PASSPHRASE": _PHRASE,
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "GIT_CONFIG_NOSYSTEM": "1",
            **shortcuts(),
            **vault_environment(),
        }
        self.service = None
        if (self.backend / "stacks").exists():
            self.use_service()

    def use_service(self):
        """Keep state in the stand-in for Pulumi Cloud, with `acme` as the default organization.

        Its records are in `backend`, so clones, copies and snapshots of the estate have them too.
        """
        is_new = not (self.backend / "stacks").exists()
        self.service = service_of(self.backend, self.base / "home/.pulumi")
        if is_new:
            self.service.log_in("acme")
        del self.env["PULUMI_CONFIG_PASSPHRASE"]
        self.env |= {
            "PULUMI_BACKEND_URL": self.service.url,
            "PULUMI_ACCESS_TOKEN": TOKEN,
            # Pulumi prints links only where it can tell the console's address.
            "PULUMI_CONSOLE_DOMAIN": "console.example",
        }
        return self

    @classmethod
    def create(cls, base):
        assert shutil.which("pulumi"), "These tests need the pulumi CLI on PATH; `inv test` fetches it."
        box = cls(base)
        for folder in (box.backend, base / "home", box.root / "deploy"):
            folder.mkdir(parents=True)
        (base / "home/.gitconfig").write_text(_NO_HOUSEKEEPING)
        box.git("init", "-q", "--bare", "-b", "main", str(box.origin))
        box.git("init", "-q", "-b", "main")
        box.git("remote", "add", "origin", "../origin.git")
        for sample in list(base.rglob("hooks/*.sample")):
            sample.unlink()
        box._introduce()
        box.write("tasks.py", TASKS)
        box.configure()
        return box

    def _introduce(self):
        self.git("config", "user.name", self.root.name)
        self.git("config", "user.email", f"{self.root.name}@example.com")

    def clone(self, person, *flags):
        """A teammate's or a CI job's clone. It shares the origin, the backend and the cloud."""
        other = type(self)(self.base, person)
        self.git("clone", "-q", *flags, self.origin.as_uri(), str(other.root))
        other._introduce()
        return other

    def git(self, *arguments):
        done = subprocess.run(
            ["git", *arguments], cwd=self.root, env=self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return file

    def commit(self, message="A change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def push(self, message="A change"):
        commit = self.commit(message)
        self.git("push", "-q", "--set-upstream", "origin", "HEAD")
        return commit

    def configure(self, **keys):
        self.write(".pulumi-pipeline.yaml", yaml.safe_dump({"scopes_dir": "deploy", **keys}, sort_keys=False))
        self.push()

    def set_tasks(self, source):
        self.write("tasks.py", source)
        self.push()

    def add_scope(self, scope, program='Thing("main")', stacks=("dev",), vault=False, **project):
        """The project's name is the scope's last folder, unless `name` is given.

        With `vault`, its stacks need no passphrase, which makes a long story a fifth quicker.
        """
        content = f"secretsprovider: {SECRETS_PROVIDER}\n" * vault + "config: {}\n"
        project = {"name": scope.rpartition("/")[2], "runtime": "python"} | project
        self.write(f"deploy/{scope}/Pulumi.yaml", yaml.safe_dump(project))
        for stack in stacks:
            self.write(f"deploy/{scope}/Pulumi.{stack}.yaml", content)
        self.set_program(scope, program)

    def write_program(self, scope, program):
        self.write(f"deploy/{scope}/__main__.py", PRELUDE + textwrap.dedent(program) + "\n")

    def set_program(self, scope, program):
        self.write_program(scope, program)
        return self.push()

    def teammate_pushes(self):
        teammate = self.clone(f"teammate-{next(_numbers)}")
        teammate.write("NOTES.txt", teammate.root.name)
        teammate.push()

    def with_report(self, line):
        """The line's words, and the file that an action is told to report to."""
        words = shlex.split(line)
        if "--json" in words or not any(word.rpartition(".")[2] in ACTIONS for word in words[:3]):
            return words, None
        report = self.base / f"report-{next(_numbers)}.json"
        return [*words, "--report", str(report)], report

    def start(self, program, line, env=None, **popen):
        """Start `inv` or `pulumi-pipeline`, and give a `Run` to `finish`. In `env`, None unsets.

        The command is no fork, so its imports and signals are a user's. Unset FORK_SERVERS for its programs.
        """
        return self._start(program, line, {"REAL_COMMANDS": "1", **(env or {})}, **popen)

    def _start(self, program, line, env=None, **popen):
        words, report = self.with_report(line)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [str(BIN / program), *words],
            env={name: value for name, value in (self.env | (env or {})).items() if value is not None},
            encoding="utf-8",
            errors="replace",
            **{"cwd": self.root, **pipes, **popen},
        )
        return Run(process, report)

    def inv(self, line, **options):
        return self._start("inv", line, **options).finish()

    def cli(self, line, **options):
        return self._start("pulumi-pipeline", line, **options).finish()

    def deploy(self, line="--all"):
        """A deploy that must succeed, with the salts that it adds pushed."""
        run = self.cli(f"deploy {line}")
        assert run.code == 0
        if self.git("status", "--porcelain"):
            self.push("Add the salts")
        return run

    def pulumi(self, step, *arguments, check=True):
        """Bare Pulumi, on one step."""
        scope, _, stack = step.rpartition("/")
        command = [shutil.which("pulumi", path=self.env["PATH"]), *arguments]
        command += [f"--stack={stack}", "--non-interactive"]
        folder = self.root / "deploy" / scope
        done = subprocess.run(command, cwd=folder, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    def create_stack(self, step, secrets=None):
        """Unless it exists."""
        if not self.service and (self.backend / f".pulumi/stacks/{step}.json").exists():
            return
        secrets = secrets or ("default" if self.service else SECRETS_PROVIDER)
        self.pulumi(step, "stack", "init", "--no-select", f"--secrets-provider={secrets}", check=False)

    def up(self, *steps, secrets=None):
        """Deploy with bare Pulumi, which takes a third of the time, and push the new stacks' keys."""
        for step in steps:
            self.create_stack(step, secrets)
        if self.git("status", "--porcelain"):
            self.push("Add the keys")
        for step in steps:
            self.pulumi(step, "up", "--yes", "--skip-preview")

    def snapshot(self, *folders):
        """Each file's bytes, in the work tree and the backend unless others are named."""
        files = (file for folder in folders or (self.root, self.backend) for file in folder.rglob("*"))
        return {file: file.read_bytes() for file in files if file.is_file() and ".git" not in file.parts}

    @property
    def processes(self):
        """Every process that was started for this estate, and still runs."""
        found = psutil.process_iter(["environ", "cmdline"])
        return [
            each.info["cmdline"]
            for each in found
            if (each.info["environ"] or {}).get("CLOUD") == self.env["CLOUD"]
        ]

    @property
    def locks(self):
        if self.service:
            return self.service.in_progress
        return list(self.backend.glob(".pulumi/locks/**/*.json"))
