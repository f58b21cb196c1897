"""`leak-canary`: looks for secrets, account ids and host names in what git publishes."""

import os
import sys

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.leaks import scans
from pulumi_pipeline.leaks.findings import LeakReport, with_repeats_merged
from pulumi_pipeline.model.errors import ExitCode, PipelineError
from pulumi_pipeline.render.views.leaks import leaks_as_json, leaks_as_text, leaks_summary


def run(call: Call) -> ExitCode:
    report = _scan(call)
    report = report._replace(findings=with_repeats_merged(report.findings))
    if call.options.json:
        print(leaks_as_json(report))
        print(leaks_summary(report), file=sys.stderr)
    else:
        print(leaks_as_text(report))
    return ExitCode.FAILED if report.findings else ExitCode.DONE


def _scan(call: Call) -> LeakReport:
    options = call.options
    by_pre_commit = options.staged and "PRE_COMMIT" in os.environ
    choices = {
        "FILE": bool(call.words) and not by_pre_commit,
        "--staged": options.staged,
        "--range": options.range is not None,
        "--push": options.push,
    }
    chosen = [name for name, given in choices.items() if given]
    if len(chosen) > 1:
        raise PipelineError(f"{' and '.join(chosen)} each say what to scan.", "Give one of them.")
    if by_pre_commit:
        return scans.scan_for_pre_commit(call.root, call.words, os.environ)
    if options.staged:
        return scans.scan_staged(call.root)
    if options.range is not None:
        return scans.scan_range(call.root, options.range)
    if options.push:
        return scans.scan_push(call.root, os.environ)
    return scans.scan_files(call.root, call.words)
