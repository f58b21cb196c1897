"""Keeps what the real Pulumi said of a backend, for when the same question is put about the same bytes.

Half of the tests' Pulumi commands only read a state, a history or a listing, and most of those repeat one.
"""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import yaml

# The stand-in for Pulumi Cloud leaves this file in its folder while a test refuses or counts its calls.
WATCHED = "watched"
_QUESTIONS = (["stack", "export"], ["stack", "history"], ["stack", "ls"])
_SMALLEST_BINARY = 10_000_000
_NO_SUCH_STACK = "error: no stack named '"


def ask_once(ask, command, cwd, env, failure):
    """What `ask()` gives, which runs that command. It raises `failure`, with Pulumi's words."""
    key = _key(command, cwd, env)
    if key is None:
        return ask()
    file, url = Path(env["FORK_SERVERS"], key), env["PULUMI_BACKEND_URL"].encode()
    try:
        answer = file.read_bytes().replace(b"\0", url)
    except FileNotFoundError:
        try:
            answer = ask()
        except failure as error:
            if not str(error).startswith(_NO_SUCH_STACK):
                raise
            answer = str(error).encode()
        # An update may have been under way.
        if key == _key(command, cwd, env):
            with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
                draft.write(answer.replace(url, b"\0"))
            os.replace(draft.name, file)
    if answer.startswith(_NO_SUCH_STACK.encode()):
        raise failure(answer.decode())
    return answer


def _key(command, cwd, env):
    """A digest of all that the answer depends on. None for a command that must simply be run."""
    if command[1:3] not in _QUESTIONS or not {"FORK_SERVERS", "PULUMI_BACKEND_URL", "CLOUD"} <= env.keys():
        return None
    if os.path.getsize(command[0]) < _SMALLEST_BINARY or "PULUMI_CONFIG_PASSPHRASE_FILE" in env:
        return None
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError):
        base, url = Path(env["CLOUD"]).parent, env["PULUMI_BACKEND_URL"]
        project = Path(cwd, "Pulumi.yaml").read_bytes()
        given = next((word.partition("=")[2] for word in command if word.startswith("--stack=")), None)
        if url.startswith("file:///"):
            folder = Path(url.removeprefix("file://"))
            files = _in_folder(folder, yaml.load(project, yaml.CBaseLoader)["name"], given)
        else:
            folder = base / "backend"
            files = _in_service(folder, url, given)
        if files is None:
            return None
        wanted = ("PULUMI_", "VAULT_") if "--show-secrets" in command else "PULUMI_"
        variables = sorted(each for each in env.items() if each[0].startswith(wanted))
        question = repr((command, project, variables)).replace(url, "").replace(str(base), "")
        digest = hashlib.sha256(question.encode())
        for file in sorted(filter(Path.is_file, files)):
            digest.update(b"%s\0%s\0" % (bytes(file.relative_to(folder)), file.read_bytes()))
        return digest.hexdigest()
    return None


def _in_folder(folder, project, given):
    root = folder / ".pulumi"
    if (root / "meta.yaml").read_bytes() != b"version: 1\n":
        return None
    if given is None:
        return [*root.glob("stacks/*/*.json*")]
    project, stack = [project, *given.split("/")][-2:] if given.count("/") != 1 else ("*", "*")
    return [*root.glob(f"stacks/{project}/{stack}.json*"), *root.glob(f"history/{project}/{stack}/*")]


def _in_service(folder, url, given):
    if (
        not url.startswith("http://127.0.0.1:")
        or not (folder / "stacks").is_dir()
        or (folder / WATCHED).exists()
    ):
        return None
    is_whole = given is not None and given.count("/") == 2
    stacks = [folder / "stacks" / quote(given, safe="")] if is_whole else (folder / "stacks").iterdir()
    return [*folder.iterdir(), *stacks]
