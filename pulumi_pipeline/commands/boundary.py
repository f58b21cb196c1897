"""The one place that turns an error into a message and an exit code."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

from pulumi_pipeline.model.errors import ExitCode, NotWritten, PipelineError, StepStopped
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.render.terminal.screen import Screen


def guarded(run: Callable[[], int]) -> int:
    for stream in (sys.stdout, sys.stderr):
        # Under a narrow locale a name is shown escaped, which beats a crash.
        with suppress(AttributeError, ValueError, OSError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = run()
        if sys.stdout:
            sys.stdout.flush()
        return code
    except (KeyboardInterrupt, StepStopped):
        _tell("Interrupted.")
        return ExitCode.INTERRUPTED
    except PipelineError as error:
        _tell(f"error: {error}")
        return ExitCode.FAILED if isinstance(error, NotWritten) else ExitCode.USAGE
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return ExitCode.FAILED
    except OSError as error:
        _tell(f"error: {error}")
        return ExitCode.USAGE


def _tell(message: str) -> None:
    # Whole, since a secret may span lines.
    Screen(sys.stderr).explain(redact(message))
