"""Loads what an earlier release stored."""

import shutil
import subprocess


def restore(estate, release):
    """Give an empty estate the origin, the backend and the cloud that are kept in a release's folder."""
    with (release / "repository.fast-export").open() as export:
        command = ["git", "fast-import", "--quiet", "--force"]
        subprocess.run(command, stdin=export, cwd=estate.origin, env=estate.env, check=True)
    shutil.copytree(release / "backend", estate.backend / ".pulumi")
    shutil.copytree(release / "cloud", estate.cloud.folder / "objects", dirs_exist_ok=True)
