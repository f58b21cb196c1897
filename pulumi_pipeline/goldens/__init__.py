"""Resource goldens for pytest: pin the resources that a Python Pulumi program registers."""

# Every pytest run imports this file, so each public name is imported only when it is asked for.
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pulumi_pipeline.goldens.answers import Answers, Request
    from pulumi_pipeline.goldens.checks import Goldens
    from pulumi_pipeline.goldens.local_aws import LocalAws
    from pulumi_pipeline.goldens.records import Recording, Resource
    from pulumi_pipeline.goldens.suite import golden_tests
    from pulumi_pipeline.model.values import Secret

__all__ = ["Answers", "Goldens", "LocalAws", "Recording", "Request", "Resource", "Secret", "golden_tests"]

_MODULES = {
    "Answers": "answers",
    "Goldens": "checks",
    "LocalAws": "local_aws",
    "Recording": "records",
    "Request": "answers",
    "Resource": "records",
    "Secret": "answers",
    "golden_tests": "suite",
}

if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelled name.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
