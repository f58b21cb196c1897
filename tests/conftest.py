import fcntl
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

CHECKOUT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A folder that all xdist workers of one run see."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def published_hooks(shared):
    """This repository's hooks, as committed, installed once by real pre-commit from its git URL."""
    folder = shared / "published-hooks"
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        hooks = SimpleNamespace(repo=CHECKOUT.as_uri(), home=folder / "home")
        if not (folder / "rev").exists():
            rev = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=CHECKOUT, text=True).strip()
            subprocess.run(["git", "init", "-q", folder / "user"], check=True)
            (folder / "user/.pre-commit-config.yaml").write_text(
                f"repos: [{{repo: '{hooks.repo}', rev: '{rev}', hooks: [{{id: leak-canary}}]}}]"
            )
            subprocess.run(
                [sys.executable, "-m", "pre_commit", "install-hooks"],
                cwd=folder / "user",
                env=os.environ | {"PRE_COMMIT_HOME": str(hooks.home)},
                check=True,
            )
            (folder / "rev").write_text(rev)
        hooks.rev = (folder / "rev").read_text()
    return hooks
