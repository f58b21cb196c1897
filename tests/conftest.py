import compileall
import fcntl
import gc
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.forks import fork_servers
from tests.support.sandbox import TAKES_SHORTCUTS, Sandbox
from tests.support.tiers import mark_slow_tests

CHECKOUT = Path(__file__).parent.parent


def pytest_configure(config):
    """Compile the package and start the fork servers, once a run and before the workers start."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        # An editable install has no bytecode, and the commands under test may write none.
        compileall.compile_dir(CHECKOUT / "pulumi_pipeline", rx=re.compile("/demo/sample/"), quiet=True)
        compileall.compile_dir(CHECKOUT / "tests/support", quiet=True)
        config.add_cleanup((running := ExitStack()).close)
        os.environ["FORK_SERVERS"] = running.enter_context(fork_servers())


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """This runs before `-m` chooses among the tests."""
    mark_slow_tests(items)


def pytest_collection_finish():
    """Otherwise each full collection of garbage walks every module and test."""
    gc.freeze()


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


@pytest.fixture(scope="session")
def blank(tmp_path_factory):
    """The estate that tests copy. Its cache holds the version, so that none starts Pulumi to ask."""
    box = Sandbox.create(tmp_path_factory.mktemp("blank"))
    ask = "from pulumi_pipeline.pulumi_cli.cli import find_pulumi; find_pulumi()"
    subprocess.run([sys.executable, "-c", ask], env=box.env, check=True)
    box.cache.mkdir(exist_ok=True)
    return box


@pytest.fixture
def on_service():
    """Whether state is in the stand-in for Pulumi Cloud. `both_backends` and `service_only` set it."""
    return False


@pytest.fixture
def estate(tmp_path, blank, on_service):
    """An empty estate, committed and pushed."""
    box = Sandbox(shutil.copytree(blank.base, tmp_path / "estate"))
    yield box.use_service() if on_service else box
    box.cloud.mend()  # So that no stalled provider outlives a failed test.


@pytest.fixture
def prepared(shared, tmp_path, blank, on_service):
    """`prepared(build)` gives a copy of the estate that `build(estate)` makes, which is built once a run."""
    copies = []

    def copy(build):
        if not TAKES_SHORTCUTS:
            copies.append(box := Sandbox(shutil.copytree(blank.base, tmp_path / build.__name__)))
            build(box.use_service() if on_service else box)
            shutil.rmtree(box.cache)
            shutil.copytree(blank.cache, box.cache)
            box.cloud.forget_calls()
            return box
        original = shared / f"{build.__module__}.{build.__name__}.{on_service}"
        with open(f"{original}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (original / "built").exists():
                shutil.rmtree(original, ignore_errors=True)
                box = Sandbox(shutil.copytree(blank.base, original))
                build(box.use_service() if on_service else box)
                (original / "built").touch()
        leave_out = shutil.ignore_patterns("cache", "report-*.json")
        copies.append(Sandbox(shutil.copytree(original, tmp_path / build.__name__, ignore=leave_out)))
        shutil.copytree(blank.cache, copies[-1].cache)
        copies[-1].cloud.forget_calls()
        return copies[-1]

    yield copy
    for box in copies:
        box.cloud.mend()
