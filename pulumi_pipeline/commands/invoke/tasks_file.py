"""Loads the root `tasks.py` for the fronts that Invoke doesn't start, so that none misses a step or hook."""

import importlib.util
import re
import sys
import traceback
from contextlib import redirect_stdout
from contextvars import ContextVar
from pathlib import Path

from pulumi_pipeline.extensions.extensions import Extensions
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.workspace.discovery.estate import load_estate
from pulumi_pipeline.workspace.pipeline import Pipeline

# While we load a tasks file, `namespace()` leaves its arguments here.
CALLS: ContextVar[list[Extensions] | None] = ContextVar("calls of namespace()", default=None)

# It may get its namespace from a module of its own, and so never name us.
_MAY_USE_US = re.compile(rb"pulumi_pipeline|\bnamespace\b|\bns\b|import \*")
_USES_US = re.compile(rb"pulumi_pipeline|\bnamespace\(|import .*(\bns\b|\bnamespace\b)")


def discover(root: Path, scopes_dir: str | None, extensions: Extensions) -> Pipeline:
    return Pipeline(load_estate(root, scopes_dir, extensions.scopes_dir), extensions)


def load_pipeline(root: Path, scopes_dir: str | None) -> Pipeline:
    before = sys.dont_write_bytecode
    extensions = load_extensions(root, scopes_dir)
    if not extensions.has_code:  # Otherwise a step may still import a module from the tree.
        sys.dont_write_bytecode = before
    return discover(root, scopes_dir, extensions)


def load_extensions(root: Path, scopes_dir: str | None) -> Extensions:
    calls = _calls_in(root)
    if len(calls) > 1:
        calls = [call for call in calls if scopes_dir and call.scopes_dir == scopes_dir]
        if len(calls) != 1:
            raise PipelineError(
                "tasks.py calls namespace() more than once, so which steps and hooks apply can't be told.",
                "Call it once; or give each call a scopes_dir, and name one with --scopes-dir.",
            )
    return calls[0] if calls else Extensions()


def _calls_in(root: Path) -> list[Extensions]:
    file = next((file for file in (root / "tasks.py", root / "tasks/__init__.py") if file.is_file()), None)
    if file is None:
        return []
    sources = [file] if file.name == "tasks.py" else sorted(file.parent.rglob("*.py"))
    # Without its NULs, a file saved as UTF-16 is recognised too, and then gets its error.
    text = b"\n".join(source.read_bytes() for source in sources).replace(b"\0", b"")
    calls: list[Extensions] = []
    if _MAY_USE_US.search(text):
        token = CALLS.set(calls)
        try:
            _import(root, file)
        except (Exception, SystemExit) as error:
            problem = f"{_place(root, file, error)} won't load: {type(error).__name__}: {error}"
            if calls or _USES_US.search(text):
                raise PipelineError(problem, _advice(error)) from None
            print(
                f"warning: {problem}. It doesn't seem to use pulumi-pipeline, so it is left out.",
                file=sys.stderr,
            )
        finally:
            CALLS.reset(token)
    return calls


def _import(root: Path, file: Path) -> None:
    """Import `tasks.py` as Invoke does, but leave no bytecode in the tree."""
    spec = importlib.util.spec_from_file_location("tasks", file)
    assert spec is not None and spec.loader is not None
    sys.modules["tasks"] = module = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(root))
    sys.dont_write_bytecode = True
    with redirect_stdout(sys.stderr):
        spec.loader.exec_module(module)


def _place(root: Path, file: Path, error: BaseException) -> str:
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)
    ]
    return f"{file.relative_to(root)}{f':{lines[-1]}' if lines else ''}"


def _advice(error: BaseException) -> str:
    if isinstance(error, ImportError):
        return (
            f"Its steps and hooks would be missed. Install what it imports for {sys.executable}; "
            "for a pre-commit hook, list it under additional_dependencies."
        )
    if isinstance(error, SyntaxError | ValueError) and re.search("null bytes|unicode error", str(error)):
        return "Its steps and hooks would be missed. Fix it, and save it as UTF-8."
    return "Its steps and hooks would be missed, so nothing runs until it is fixed."
