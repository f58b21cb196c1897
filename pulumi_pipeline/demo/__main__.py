"""`python -m pulumi_pipeline.demo [FOLDER]`: the tour, with the Pulumi CLI that is on PATH."""

import argparse
import sys
import tempfile
from pathlib import Path

from pulumi_pipeline.demo.estate import create
from pulumi_pipeline.demo.tour import Surprise, Tour
from pulumi_pipeline.model.errors import ExitCode, PipelineError
from pulumi_pipeline.pulumi_cli.cli import find_pulumi
from pulumi_pipeline.render.terminal.screen import Screen


def main() -> ExitCode:
    parser = argparse.ArgumentParser("python -m pulumi_pipeline.demo", description="Tour a sample estate.")
    parser.add_argument("folder", nargs="?", help="a new or empty folder; default: a temporary one")
    folder = parser.parse_args().folder
    errors = Screen(sys.stderr)
    try:
        find_pulumi()
        folder = folder or tempfile.mkdtemp(prefix="pipeline-demo-")
        Tour(create(Path(folder)), Screen(sys.stdout)).run()
    except Surprise as error:
        errors.say(f"error: {error} What it made is in {folder}.")
        return ExitCode.FAILED
    except (PipelineError, OSError) as error:
        errors.say(f"error: {error}")
        return ExitCode.USAGE
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    return ExitCode.DONE


if __name__ == "__main__":
    sys.exit(main())
