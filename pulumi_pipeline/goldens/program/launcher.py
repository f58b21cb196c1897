"""Starts the process that runs one stack's program, with no way to a backend or to AWS, and waits for it."""

import json
import os
import socket
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from pulumi_pipeline.goldens.answers import Answers
from pulumi_pipeline.goldens.mocks.aws.identity import ANY_KEY, DEFAULT_REGION
from pulumi_pipeline.goldens.program.runtimes import command
from pulumi_pipeline.goldens.program.stack_config import StackConfig
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.workspace.discovery.estate import Estate

TIME_LIMIT = 600

# PULUMI_CONFIG* would leak config into the program, and the others hold logins.
_WITHHELD = ("PULUMI_", "AWS_", "BOTO_")
_KEPT = "PULUMI_NODEJS_TRANSPILE_ONLY"


@dataclass(frozen=True)
class Launcher:
    estate: Estate
    stack: Stack
    config: StackConfig
    answers: Answers
    aws_endpoint: str | None

    @property
    def region(self) -> str:
        env = {**self.stack.env, **self.answers.env}
        return self.config.texts().get("aws:region") or env.get("AWS_REGION") or DEFAULT_REGION

    def run(self, mocks: str) -> tuple[int, str]:
        """Run the program, and return its exit status and output."""
        stack, env = self.stack, self.environment(mocks)
        folder, entry = self._entry()
        ports = [address.rpartition(":")[2] for address in (mocks, self.aws_endpoint) if address]
        reach = "any" if self.answers.allow_network else ",".join(ports)
        # A pipe would stay open for as long as any process that the program leaves behind.
        with tempfile.TemporaryFile() as output, socket.socket() as closed:
            if stack.project.runtime == "go" and reach != "any":
                # Go's sockets can't be hooked, but its HTTP clients take a proxy: one that refuses them.
                closed.bind(("127.0.0.1", 0))
                env |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), f"127.0.0.1:{closed.getsockname()[1]}")
                env |= {"NO_PROXY": "127.0.0.1", "GOPROXY": "off", "GONOPROXY": "none"}
            try:
                words = command(stack, entry, self.config.runtime_options, env, reach)
                process = subprocess.Popen(
                    words, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=folder, env=env
                )
                status = process.wait(TIME_LIMIT)
            except subprocess.TimeoutExpired:
                parent = psutil.Process(process.pid)
                for each in (*parent.children(recursive=True), parent):
                    with suppress(psutil.Error):
                        each.kill()
                hint = "Look for a wait on something that is mocked."
                raise PipelineError(f"{stack.id} was stopped after {TIME_LIMIT} seconds.", hint) from None
            except (OSError, ValueError) as error:
                raise PipelineError(
                    f"{stack.id} could not be started: {getattr(error, 'strerror', error)}.",
                    "Check its `runtime` options, and the variables in `env`.",
                ) from None
            output.seek(0)
            return status, output.read().decode(errors="replace")

    def environment(self, mocks: str) -> dict[str, str]:
        """Return the test's environment without its logins, plus the variables that Pulumi would set."""
        stack, inherited = self.stack, {**os.environ, **self.stack.env}
        env = {key: text for key, text in inherited.items() if key == _KEPT or not key.startswith(_WITHHELD)}
        env |= dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), self.region)
        env |= {"PYTHONHASHSEED": "0", **self.answers.env}
        direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
        env |= dict.fromkeys(("no_proxy", "NO_PROXY"), direct)
        env |= dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"), os.devnull)
        if self.aws_endpoint:
            env |= dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), ANY_KEY)
            env |= {"AWS_ENDPOINT_URL": self.aws_endpoint, "AWS_DISABLE_HOST_PREFIX_INJECTION": "true"}
        return env | {
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONIOENCODING": "utf-8",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "1",
            "PULUMI_MONITOR": mocks,
            "PULUMI_ENGINE": mocks,
            "PULUMI_ORGANIZATION": stack.organization or "organization",
            "PULUMI_PROJECT": stack.project.name,
            "PULUMI_STACK": stack.name,
            "PULUMI_ROOT_DIRECTORY": str(stack.project.directory),
            "PULUMI_CONFIG": json.dumps(self.config.texts()),
            "PULUMI_CONFIG_SECRET_KEYS": json.dumps(self.config.secret_keys()),
        }

    def _entry(self) -> tuple[Path, str]:
        """Return the working directory, and the program in it."""
        project = self.stack.project
        main = project.main or project.directory
        if main.is_file():
            return main.parent, main.name
        if (main / "__main__.py").is_file() if project.runtime == "python" else main.is_dir():
            return main, "."
        raise PipelineError(
            f"{self.stack.id}: {self.estate.relative(main)} is no file, and holds no program.",
            f"Add it, or fix `main:` in {self.estate.relative(project.file)}.",
        )
