"""Makes the sample estate: a repository with an origin, a file backend and a folder for a cloud."""

import os
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError, explaining

SAMPLE = Path(__file__).with_name("sample")

# The sample's stack files hold the salt of this phrase, so a deploy leaves them as they are.
_PHRASE = "demo"
# These would lead the sample's commands to the user's own backend, repository or settings.
_FOREIGN_PREFIXES = ("PULUMI_", "GIT_", "GITHUB_", "INVOKE_")
_FOREIGN_NAMES = ("CI",)


class DemoEstate(Struct, frozen=True):
    """`root` is the clone, and `env` has the variables that any command in it needs."""

    root: Path
    env: dict[str, str]
    cloud: Path

    def environment(self) -> dict[str, str]:
        """Return a command's environment: this process's without the user's own settings, plus `env`."""
        return {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_FOREIGN_PREFIXES) and name not in _FOREIGN_NAMES
        } | self.env

    def git(self, *arguments: str) -> None:
        done = subprocess.run(
            ["git", *arguments], cwd=self.root, env=self.environment(), capture_output=True, text=True
        )
        if done.returncode:
            raise PipelineError(f"`git {arguments[0]}` failed in {self.root}: {done.stderr.strip()}")


def create(folder: Path) -> DemoEstate:
    """Make an undeployed estate, committed and pushed, in `folder`, which must be new or empty."""
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PipelineError(f"{folder} is already in use.", "Name a new or empty folder for the demo.")
    if shutil.which("git") is None:
        raise PipelineError("The git command is not on PATH.", "Install git.")
    estate = DemoEstate(folder / "estate", _variables(folder), folder / "cloud")
    with explaining(f"Couldn't make {folder}", "Name another folder."):
        for each in (estate.cloud, folder / "backend", folder / "pulumi-home"):
            each.mkdir(parents=True)
    _copy_sample(estate.root)
    estate.git("init", "--quiet", "--bare", "--initial-branch=main", str(folder / "origin.git"))
    estate.git("init", "--quiet", "--initial-branch=main")
    estate.git("config", "user.name", "Demo")
    estate.git("config", "user.email", "demo@example.com")
    estate.git("remote", "add", "origin", str(folder / "origin.git"))
    estate.git("add", "--all")
    estate.git("commit", "--quiet", "--message=Add the estate")
    estate.git("push", "--quiet", "--set-upstream", "origin", "main")
    estate.git("remote", "set-head", "origin", "main")
    return estate


def write_shell(estate: DemoEstate) -> Path:
    """Write a script that opens a shell in the estate, so that its variables stay out of the user's own."""
    foreign = "|".join([*(f"{prefix}*" for prefix in _FOREIGN_PREFIXES), *_FOREIGN_NAMES])
    lines = [
        "#!/usr/bin/env bash",
        f'for name in $(compgen -e); do case $name in {foreign}) unset "$name";; esac; done',
        *(f"export {name}={shlex.quote(value)}" for name, value in estate.env.items()),
        f"cd {shlex.quote(str(estate.root))} || exit",
        "# A start-up file could set the backend again, so none is read.",
        "export PS1='(demo) $ ' HISTFILE= BASH_SILENCE_DEPRECATION_WARNING=1",
        'exec bash --noprofile --norc "$@"',
    ]
    script = estate.root.with_name("shell")
    script.write_text("\n".join(lines) + "\n", encoding="utf-8")
    script.chmod(0o755)
    return script


def _variables(folder: Path) -> dict[str, str]:
    return {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)]),
        # A restore saves a copy of the state there.
        "XDG_STATE_HOME": str(folder / "state"),
        "DEMO_CLOUD": str(folder / "cloud"),
        "PULUMI_BACKEND_URL": f"file://{folder / 'backend'}",
        "PULUMI_CONFIG_PASSPHRASE": _PHRASE,
        "PULUMI_HOME": str(folder / "pulumi-home"),
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "GIT_CONFIG_GLOBAL": str(folder / "gitconfig"),
        "GIT_CONFIG_NOSYSTEM": "1",
    }


def _copy_sample(root: Path) -> None:
    shutil.copytree(SAMPLE, root, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile)
    # A program and its provider both import from the project's folder. A wheel can't hold the links.
    for project in root.glob("deploy/*/Pulumi.yaml"):
        project.with_name("cloud.py").symlink_to("../../lib/cloud.py")
