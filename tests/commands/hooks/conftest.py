import json
import subprocess
import sys
from types import SimpleNamespace

import pytest


@pytest.fixture
def install_hook(published_hooks):
    """Installs `preview-changed` with real pre-commit. The config is pushed before the hook is live."""

    def install(estate, *args):
        hook = {"id": "preview-changed", "args": [*args, "--report", str(estate.base / "pushed.json")]}
        config = {"repos": [{"repo": published_hooks.repo, "rev": published_hooks.rev, "hooks": [hook]}]}
        estate.write(".pre-commit-config.yaml", json.dumps(config))
        estate.push()
        estate.env["PRE_COMMIT_HOME"] = str(published_hooks.home)
        command = [sys.executable, "-m", "pre_commit", "install", "--hook-type", "pre-push"]
        subprocess.run(command, cwd=estate.root, env=estate.env, check=True, capture_output=True)

    return install


@pytest.fixture
def push():
    """A real `git push`, with what it printed and what the hook reported."""

    def run(estate, *arguments, env=None):
        file = estate.base / "pushed.json"
        file.unlink(missing_ok=True)
        done = subprocess.run(
            ["git", "push", *(arguments or ("origin", "HEAD"))],
            cwd=estate.root,
            env=estate.env | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        print(done.stdout)
        assert "Traceback" not in done.stdout or done.returncode
        report = json.loads(file.read_text()) if file.exists() else None
        statuses = report and {step["id"]: step["status"] for step in report["steps"]}
        return SimpleNamespace(went=done.returncode == 0, text=done.stdout, report=report, statuses=statuses)

    return run
