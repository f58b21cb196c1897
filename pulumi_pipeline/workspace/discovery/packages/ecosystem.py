"""What the reader of one language's manifests provides."""

from collections.abc import Iterator

from pulumi_pipeline.workspace.discovery.packages.manifests import Manifests, Use


class Ecosystem:
    # A folder with one of these files is a package of its own.
    manifest_names: tuple[str, ...]
    source_suffixes: tuple[str, ...]

    def __init__(self, manifests: Manifests) -> None:
        self.manifests = manifests

    def of_program(self, folder: str, toolchain: str) -> Iterator[Use]:
        """Yield what a program in this folder depends on directly, the package that it is in included."""
        raise NotImplementedError

    def of_package(self, folder: str) -> Iterator[Use]:
        """Yield what the package in this folder depends on directly."""
        raise NotImplementedError
