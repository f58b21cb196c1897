"""Tells when a refresh or a destroy has to run the program to get credentials.

Without the program, Pulumi configures each provider as the state has it, with a token that may have expired.
With it, a broken program fails the operation, so it is only run once the stored credentials are refused.
"""

import re

from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.releases import is_at_least

RUN_PROGRAM = "--run-program"
# The first release whose destroy needs the program for delete hooks.
DESTROY_RUNS_PROGRAM = (3, 182)
# Earlier releases have the flag too, but a refresh with it can leave a state that Pulumi can't load.
_REFRESH_RUNS_PROGRAM = (3, 231)
_REFUSED = re.compile(
    r"expired|unauthori[sz]ed|unauthenticated|credential|authentication|\b401\b"
    r"|InvalidClientTokenId|InvalidAccessKeyId|AuthFailure|SignatureDoesNotMatch|invalid_grant"
    r"|invalid (?:\w+ )?(?:token|key|secret)|token.{0,40}\binvalid",
    re.IGNORECASE,
)


def program_may_help(stack: Stack, verb: str, error: PipelineError | None) -> bool:
    """Tell whether the error is a refusal of credentials, and this Pulumi can run the program in `verb`."""
    if error is None or type(error) is not StepFailed or not _REFUSED.search(error.message):
        return False
    return is_at_least(stack, DESTROY_RUNS_PROGRAM if verb == "destroy" else _REFRESH_RUNS_PROGRAM)
