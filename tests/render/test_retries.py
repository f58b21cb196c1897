import pytest

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import RetryPolicy
from pulumi_pipeline.pulumi_cli.operations import retries
from pulumi_pipeline.pulumi_cli.operations.retries import (
    is_passing,
    may_have_acted,
    seconds_before,
    wait_to_retry,
)
from pulumi_pipeline.system.process import Clock
from pulumi_pipeline.workspace.config.file import load_config
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE

THROTTLED = "logs: operation error IAM: CreateRole, StatusCode: 400, api error Throttling: Rate exceeded"
DENIED = "logs: operation error IAM: CreateRole, StatusCode: 403, api error AccessDenied: not authorized"


@pytest.mark.parametrize(
    ("error", "lost"),
    [
        (THROTTLED, False),
        ("api error RequestLimitExceeded: Request limit exceeded.", False),
        ("googleapi: Error 409: another operation was already in progress., operationInProgress", False),
        ('Code="RetryableError" Message="A retryable error occurred."', False),
        ('autorest/azure: Service returned an error. Status=504 Code="GatewayTimeout"', True),
        ("read tcp 127.0.0.1:5->127.0.0.1:443: read: connection reset by peer", True),
        ('Put "https://example.com/v1/things": EOF', True),
        ("rpc error: code = Unavailable desc = etcdserver: leader changed", True),
    ],
)
def test_an_error_that_passes(error, lost):
    assert is_passing([error], RetryPolicy())
    assert may_have_acted([error]) == lost


@pytest.mark.parametrize(
    "errors",
    [
        [],
        [DENIED],
        [THROTTLED, DENIED],
        [f"2 errors occurred:\n\t* {THROTTLED}\n\t* {DENIED}\n"],
        ["api error LimitExceededException: Cannot exceed quota for PoliciesPerRole: 10"],
        ["api error VpcLimitExceeded: The maximum number of VPCs has been reached."],
        ["SyntaxError: unexpected EOF while parsing, line 503"],
        ["error reading from server: EOF"],
        ["stage: invalid value for throttlingBurstLimit: 429"],
    ],
)
def test_errors_that_would_come_again(errors):
    assert not is_passing(errors, RetryPolicy())


def test_settings_add_expressions_and_later_attempts_win(tmp_path):
    (tmp_path / CONFIG_FILE).write_text(
        "settings:\n  '*/*': {retries: {attempts: 5, on: not ready}}\n"
        "  '*/prod': {retries: {attempts: 2, on: [Access.enied]}}\n  'a/*': {timeout: 1h}\n"
    )

    policy = load_config(tmp_path).settings_for("a/prod").retries.policy

    assert policy == RetryPolicy(2, ("not ready", "Access.enied"))
    assert is_passing([THROTTLED, DENIED], policy)


@pytest.mark.parametrize(("expression", "said"), [("(", "not a valid expression"), ("x*", "every error")])
def test_a_bad_expression_is_refused_with_its_line(tmp_path, expression, said):
    (tmp_path / CONFIG_FILE).write_text(f"settings:\n  '*/*':\n    retries: {{on: ['{expression}']}}\n")

    with pytest.raises(PipelineError, match=f":3: .*{said}"):
        load_config(tmp_path)


def test_waits_grow_to_a_limit():
    assert seconds_before(2) < seconds_before(3) < seconds_before(4) < seconds_before(999_999) < 150


def test_a_retry_stays_within_its_attempts_and_the_steps_clock(monkeypatch):
    said = []
    assert not wait_to_retry(2, [THROTTLED], RetryPolicy(), Clock(3), said.append)
    monkeypatch.setattr(retries, "_FIRST_WAIT", 0)
    assert not wait_to_retry(4, [THROTTLED], RetryPolicy(), Clock(0), said.append)
    assert not wait_to_retry(2, [DENIED], RetryPolicy(), Clock(0), said.append)
    assert not said

    assert wait_to_retry(3, [THROTTLED], RetryPolicy(), Clock(3), said.append)
    assert said == [f"{THROTTLED}\nTrying again in 0s (attempt 3 of 3)."]
