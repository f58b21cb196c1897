"""`graph`: the edges as a tree, or in a file."""

import sys
from pathlib import Path

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.report_files import check_writable, print_json, write_file
from pulumi_pipeline.commands.verbs.listing import listing_of
from pulumi_pipeline.model.errors import ExitCode
from pulumi_pipeline.model.report import REPORT_MARK
from pulumi_pipeline.model.wording import count
from pulumi_pipeline.render.terminal.screen import Screen
from pulumi_pipeline.render.views.graph import dot, mermaid, page, tree

_FORMATS = {".html": page, ".dot": dot, ".mmd": mermaid}
# A first line by which `checkout` and `--changed` know the file for ours.
_MARKS = {".html": f"<!-- {REPORT_MARK} -->", ".dot": f"// {REPORT_MARK}", ".mmd": f"%% {REPORT_MARK}"}


def run(call: Call) -> ExitCode:
    output = call.options.output
    if output:
        check_writable(output, "--output", tuple(_FORMATS))
    listing = listing_of(call, call.load())
    if output:
        ending = Path(output).suffix
        write_file(output, f"{_MARKS[ending]}\n{_FORMATS[ending](listing)}")
        Screen(sys.stderr).say(f"Wrote {count(len(listing.steps), 'step')} to {output}.")
    if call.options.json:
        print_json(listing)
    elif not output:
        Screen(sys.stdout).show(tree(listing))
    Screen(sys.stderr).warn(listing.warnings)
    return ExitCode.DONE
