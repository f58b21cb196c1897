"""Resource goldens for pytest: pin the resources that a Pulumi program registers."""

# Every pytest run imports this file, so each public name is imported only when it is asked for.
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pulumi_pipeline.goldens.answers import Answers, Request
    from pulumi_pipeline.goldens.checks import Goldens
    from pulumi_pipeline.goldens.mocks.local_aws import LocalAws
    from pulumi_pipeline.goldens.records import Recording, Resource
    from pulumi_pipeline.goldens.suite import golden_tests
    from pulumi_pipeline.model.values import Secret

__all__ = ["Answers", "Goldens", "LocalAws", "Recording", "Request", "Resource", "Secret", "golden_tests"]

_MODULES = ("answers", "records", "suite", "mocks.local_aws", "checks")

if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelled name.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (import_module(f"{__name__}.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
