"""This project's own tasks. A program that they need and PATH lacks is fetched once, into a cache."""

import asyncio
import importlib.util
import os
import platform
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.tasks import task
from platformdirs import user_cache_path

ROOT = Path(__file__).parent
TOOLS = user_cache_path("pulumi-pipeline-tools")

PULUMI_VERSION = "3.125.0"
# 4.75 crashes on Node.js 20.
GITLAB_CI_LOCAL = "gitlab-ci-local@4.73.0"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
MAC_BROWSERS = (
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


@task(help={"folder": "Where to make the estate. Default: a new temporary folder."})
def demo(context: Context, folder: str = "") -> None:
    """Deploy a sample estate, see a change reach downstream, and be refused. Needs no account."""
    _provide_pulumi()
    _run(sys.executable, "-m", "pulumi_pipeline.demo", *([os.path.abspath(folder)] if folder else []))


@task(
    help={
        "slow": "Run the slow tier instead: the other tests on real Pulumi.",
        "shortcuts": "With --no-shortcuts, each process starts as a user's does, and no estate is shared.",
    },
    auto_shortflags=False,
)
def test(context: Context, slow: bool = False, shortcuts: bool = True) -> None:
    """Run the quick tests on every core. Words after `--` go to pytest: inv test -- tests/gates -x"""
    _require("xdist", "dev")
    _provide_pulumi()
    _provide("npm", "nodejs")
    _provide("go", "go-nocgo")
    _provide_browser()
    # A spare worker, since tests also wait. Each takes one test at a time, so that all end together.
    workers = f"--numprocesses={(os.cpu_count() or 1) + 1}"
    if not shortcuts:
        os.environ["TEST_SHORTCUTS"] = "off"
    tier = "slow" if slow else "not slow"
    _run(sys.executable, "-m", "pytest", workers, "--maxschedchunk=1", "-m", tier, *_extra_words())


@task
def lint(context: Context) -> None:
    """Check style, types and layers, and look for leaks."""
    _require("mypy", "dev")
    _run("ruff", "check", ".")
    _run("ruff", "format", "--check", ".")
    _run("mypy", "--strict")
    _run("lint-imports")
    _run("pulumi-pipeline", "leak-canary")


@task
def bench(context: Context) -> None:
    """Run the benchmarks. Words after `--` go to them: inv bench -- --help"""
    _provide_pulumi()
    _provide("terragrunt", "terragrunt==1.0.6")
    _run(sys.executable, "-m", "tests.benchmarks", *_extra_words())


@task
def check_recipes(context: Context) -> None:
    """Lint the GitHub workflows, and deploy the sample estate with the GitLab pipeline."""
    _provide_pulumi()
    _provide("actionlint", "actionlint==1.7.12")
    _provide("rsync", "rsync")
    _provide_gitlab_ci_local()
    _run(sys.executable, "-m", "tests.ci.check_recipes", *_extra_words())


def _extra_words() -> list[str]:
    """Return the words after `--`. Invoke's own `remainder` is one string, which loses their quoting."""
    return sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []


def _run(*command: str) -> None:
    """Run a command on this terminal. If it fails, end with its status and add nothing to its output."""
    _put_on_path(Path(sysconfig.get_path("scripts")))
    child = subprocess.Popen(command, cwd=ROOT)
    # Ctrl-C reaches the child too, which decides when to stop.
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
    status = child.wait()
    signal.signal(signal.SIGINT, usual)
    if status:
        raise Exit(code=status if status > 0 else 128 - status)


def _require(module: str, extra: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise Exit(f"error: This task needs the {extra} extra: pip install -e '.[{extra}]'", code=2)


def _tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _put_on_path(folder: Path) -> None:
    others = [each for each in os.get_exec_path() if each != str(folder)]
    os.environ["PATH"] = os.pathsep.join([str(folder), *others])


def _provide_pulumi() -> None:
    # The language host depends on conda's Python, which would hide the one that has the programs' packages.
    packages = (f"pulumi-core=={PULUMI_VERSION}", f"pulumi-sdk-python=={PULUMI_VERSION}")
    _provide("pulumi", *packages, with_dependencies=False)


def _provide(command: str, *packages: str, with_dependencies: bool = True) -> None:
    """Put a command on PATH: the machine's own, or else conda-forge's."""
    if shutil.which(command):
        return
    prefix = TOOLS / packages[0].replace("==", "-")
    if not (prefix / "complete").exists():
        _require("rattler", "demo")
        _tell(f"{command} is not on PATH. Fetching it from conda-forge into {prefix}")
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            asyncio.run(_install(packages, prefix, with_dependencies))
        except Exception as error:  # py-rattler's errors have no common base.
            message = f"error: Couldn't fetch {command}: {error}\nInstall it yourself, and put it on PATH."
            raise Exit(message, code=2) from None
        (prefix / "complete").touch()
    _put_on_path(prefix / "bin")


async def _install(packages: tuple[str, ...], prefix: Path, with_dependencies: bool) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=TOOLS / "downloads/index")
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, gateway=gateway, virtual_packages=machine)
    if not with_dependencies:
        names = {package.partition("==")[0] for package in packages}
        records = [record for record in records if record.name.normalized in names]
    await rattler.install(records, prefix, cache_dir=TOOLS / "downloads/packages", show_progress=False)


def _provide_gitlab_ci_local() -> None:
    if shutil.which("gitlab-ci-local"):
        return
    _provide("npm", "nodejs")
    prefix = TOOLS / GITLAB_CI_LOCAL.replace("@", "-")
    if not (prefix / "complete").exists():
        _tell(f"gitlab-ci-local is not on PATH. Fetching it with npm into {prefix}")
        _run("npm", "install", "--prefix", str(prefix), "--no-audit", "--no-fund", GITLAB_CI_LOCAL)
        (prefix / "complete").touch()
    _put_on_path(prefix / "node_modules/.bin")


def _provide_browser() -> None:
    """Put Chromium on PATH for the graph page's tests. If none can be had they fail, and the rest run."""
    if any(map(shutil.which, BROWSERS)):
        return
    browser = next(filter(os.path.exists, MAC_BROWSERS), None) or _debian_browser() or _playwright_browser()
    if browser is None:
        _tell("warning: Couldn't fetch a browser, so the graph page's tests will fail. Install Chromium.")
        return
    # A link wouldn't do: on macOS the browser finds its own files by the path that it is started with.
    launcher = TOOLS / "browser/chromium"
    launcher.parent.mkdir(parents=True, exist_ok=True)
    launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(browser)} "$@"\n')
    launcher.chmod(0o755)
    _put_on_path(launcher.parent)


def _debian_browser() -> str | None:
    """Install Debian's Chromium, as root. A container lacks the libraries that Playwright's build needs."""
    if os.geteuid() or not shutil.which("apt-get") or platform.freedesktop_os_release()["ID"] != "debian":
        return None
    _tell("No browser is on PATH. Installing Debian's chromium package.")
    for words in (["update"], ["install", "--yes", "--no-install-recommends", "chromium"]):
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "-qq", *words], env=quiet, stdout=subprocess.DEVNULL)
    return shutil.which("chromium")


def _playwright_browser() -> str | None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.executable_path
    if not os.path.exists(browser):
        _tell("No browser is on PATH. Fetching Playwright's Chromium.")
        libraries = [] if os.geteuid() else ["--with-deps"]
        subprocess.run([sys.executable, "-m", "playwright", "install", "--no-shell", *libraries, "chromium"])
    return browser if os.path.exists(browser) else None
