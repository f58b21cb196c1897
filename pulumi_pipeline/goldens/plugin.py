"""The pytest plugin. Every pytest run loads it, so it imports the rest only when a test needs it."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

from pulumi_pipeline.goldens.names import AWS_ENDPOINT, DROP_FLAG, NOTE_PROPERTY, SUITE_ATTRIBUTE, UPDATE_FLAG

if TYPE_CHECKING:
    from pulumi_pipeline.goldens.checks import Goldens
    from pulumi_pipeline.goldens.mocks.local_aws import LocalAws

_GROUP = ("pulumi-goldens", "Pulumi resource goldens")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup(*_GROUP).addoption(
        DROP_FLAG,
        action="append",
        default=[],
        metavar="NAME",
        help="While updating, let the protected resource with this name or URN leave its golden. Repeatable.",
    )


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, object, object]:
    result = yield
    # Other plugins and conftest files use this flag too, and adding it twice would stop their suites. A
    # subfolder's conftest isn't loaded yet, so the flag is ours only when it is given and nobody knows it.
    given = [UPDATE_FLAG] if early_config.known_args_namespace.help else args
    if UPDATE_FLAG in parser.parse_known_and_unknown_args(given)[1]:
        parser.getgroup(*_GROUP).addoption(
            UPDATE_FLAG, action="store_true", help="Rewrite the goldens. UPDATE_GOLDEN=1 does the same."
        )
    return result


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    suite = getattr(metafunc.function, SUITE_ATTRIBUTE, None)
    if suite is not None:
        suite.parametrize(metafunc)


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    # Notes travel in the reports, so that those of pytest-xdist's workers arrive too.
    notes = [
        note
        for outcome in ("passed", "failed", "xfailed")
        for report in terminalreporter.stats.get(outcome, ())
        for name, note in getattr(report, "user_properties", ())
        if name == NOTE_PROPERTY
    ]
    if notes:
        terminalreporter.section("goldens")
        terminalreporter.line("\n".join(notes))


@pytest.fixture
def goldens(request: pytest.FixtureRequest) -> "Goldens":
    """Runs Pulumi programs under mocks, and checks their goldens and layouts."""
    from pulumi_pipeline.goldens.checks import Goldens

    return Goldens(request)


@pytest.fixture(scope="session")
def _local_aws_server() -> "Iterator[LocalAws]":
    from pulumi_pipeline.goldens.mocks.local_aws import serve

    with serve() as server:
        yield server


@pytest.fixture
def local_aws(_local_aws_server: "LocalAws", pytestconfig: pytest.Config) -> "Iterator[LocalAws]":
    """An empty AWS on loopback, which boto3 reaches in the Pulumi programs that this test runs."""
    from pulumi_pipeline.goldens.mocks.local_aws import empty

    empty(_local_aws_server)
    pytestconfig.stash[AWS_ENDPOINT] = _local_aws_server.endpoint_url
    yield _local_aws_server
    del pytestconfig.stash[AWS_ENDPOINT]
