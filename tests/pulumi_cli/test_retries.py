import pytest

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import RetryPolicy
from pulumi_pipeline.pulumi_cli.operations import retries
from pulumi_pipeline.pulumi_cli.operations.events import Error
from pulumi_pipeline.pulumi_cli.operations.retries import (
    are_transient,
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
        ("operation error EC2: CreateVpc, StatusCode: 503, api error RequestLimitExceeded: Slow.", False),
        ("operation error S3: CreateBucket, StatusCode: 503, api error SlowDown: Reduce your rate.", False),
        ("operation error S3: CreateBucket, StatusCode: 503, api error ServiceUnavailable", True),
        ("waiting for RDS Cluster (main) create: api error Throttling: Rate exceeded", True),
        ("Error waiting to create Network: googleapi: Error 429: rateLimitExceeded", True),
        ("creating Vault: polling after CreateOrUpdate: unexpected status 429 Too Many Requests", True),
        ("reading SQS Queue (jobs): api error RequestThrottled: slow down", True),
        ("creating Role: operation error IAM: TagRole, api error Throttling: Rate exceeded", True),
        (f"2 errors occurred:\n\t* {THROTTLED}\n\t* read: connection reset by peer\n", True),
        ("googleapi: Error 409: another operation was already in progress., operationInProgress", False),
        ('Code="RetryableError" Message="A retryable error occurred."', False),
        ('autorest/azure: Service returned an error. Status=504 Code="GatewayTimeout"', True),
        ("read tcp 127.0.0.1:5->127.0.0.1:443: read: connection reset by peer", True),
        ('Put "https://example.com/v1/things": EOF', True),
        ("rpc error: code = Unavailable desc = etcdserver: leader changed", True),
    ],
)
def test_an_error_that_passes(error, lost):
    assert are_transient([error], RetryPolicy())
    assert may_have_acted(error) == lost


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
    assert not are_transient(errors, RetryPolicy())


@pytest.mark.parametrize(
    ("error", "lost"),
    [
        ("operation error EC2: RunInstances, StatusCode: 500, api error InternalError", True),
        ("googleapi: Error 500: Internal error encountered., backendError", True),
        ('Status=500 Code="InternalServerError"', True),
        ("unexpected status 500 Internal Server Error", True),
        ("Provider produced inconsistent result after apply: Root object was present, but now absent", True),
        ("net/http: request canceled (Client.Timeout exceeded while awaiting headers)", True),
        ("rpc error: code = DeadlineExceeded desc = Deadline Exceeded", True),
        ("decoding the response: unexpected EOF", True),
        ("write tcp 127.0.0.1:5->127.0.0.1:443: write: broken pipe", True),
        (DENIED, False),
        ("operation error EC2: CreateVolume, StatusCode: 400, the size must be under 500", False),
    ],
)
def test_a_create_that_is_not_tried_again_may_still_have_made_its_object(error, lost):
    assert not are_transient([error], RetryPolicy())
    assert may_have_acted(error) == lost


PYTHON = """Traceback (most recent call last):
  File "/infra/not ready/__main__.py", line 3, in <module>
    retry_on("ThrottlingException", "not ready")
    ^^^^^^^^
"""
NODE = """Running program '/infra/not ready' failed with an unhandled exception:
/infra/index.js:3
retryOn("ThrottlingException");
^

{}
    at ECONNRESET (/infra/not ready/index.js:3:1)
"""


@pytest.mark.parametrize(
    ("error", "is_transient"),
    [
        (Error("AccessDenied", "not ready"), False),
        (Error("creating Alarm (RequestLimitExceeded-4f2a): AccessDenied", "RequestLimitExceeded"), False),
        (Error("urn:pulumi:dev::app::a:b:C::ETIMEDOUT is invalid"), False),
        (Error("the subnet is not ready", "ready"), True),
        (Error(PYTHON + "NameError: name 'retry_on' is not defined"), False),
        (Error(f"{PYTHON}OSError: not ready\n\nDuring handling of that:\n\n{PYTHON}KeyError: 'a'"), False),
        (Error(PYTHON + "Exception: api error Throttling: Rate exceeded"), True),
        (Error(NODE.format("ReferenceError: retryOn is not defined")), False),
        (Error(NODE.format("Error: socket hang up")), True),
        (Error("panic: nil map\n\ngoroutine 1 [running]:\nmain.ThrottlingException()"), False),
    ],
)
def test_only_the_errors_own_text_counts(error, is_transient):
    assert are_transient([error], RetryPolicy(on=("not ready",))) == is_transient


def test_settings_add_expressions_and_later_attempts_win(tmp_path):
    (tmp_path / CONFIG_FILE).write_text(
        "settings:\n  '*/*': {retries: {attempts: 5, on: not ready}}\n"
        "  '*/prod': {retries: {attempts: 2, on: [Access.enied]}}\n  'a/*': {timeout: 1h}\n"
    )

    policy = load_config(tmp_path).settings_for("a/prod").retries.policy

    assert policy == RetryPolicy(2, ("not ready", "Access.enied"))
    assert are_transient([THROTTLED, DENIED], policy)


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
