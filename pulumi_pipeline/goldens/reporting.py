"""Where goldens meet pytest: its flags, its failures and its summary."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from pulumi_pipeline.goldens.golden_file import SUFFIX
from pulumi_pipeline.goldens.names import DROP_FLAG, NOTE_PROPERTY, UPDATE_FLAG
from pulumi_pipeline.goldens.pinning import Golden
from pulumi_pipeline.model.errors import PipelineError


@contextmanager
def failing_plainly() -> Iterator[None]:
    """Fail the test with an error's message alone. A traceback of ours would only bury it."""
    try:
        yield
    except PipelineError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


def golden_of(request: pytest.FixtureRequest, step: str, directory: str | Path, runtime: str = "") -> Golden:
    path = request.path.parent / directory / f"{step}{SUFFIX}"
    config = request.config
    update = os.environ.get("UPDATE_GOLDEN", "").lower() in ("1", "true", "yes")
    update = update or bool(config.getoption(UPDATE_FLAG, False))
    return Golden(path, os.path.relpath(path, config.rootpath), update, config.getoption(DROP_FLAG), runtime)


def note(request: pytest.FixtureRequest, text: str | None) -> None:
    """Show this at the end of the run, also when the test passes."""
    if text:
        request.node.user_properties.append((NOTE_PROPERTY, text))
