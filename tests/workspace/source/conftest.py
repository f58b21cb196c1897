from pathlib import Path

import pytest

from pulumi_pipeline.workspace.discovery.estate import load_estate
from pulumi_pipeline.workspace.source import environment_edges, read_source_edges


class Sources:
    """An estate with a producer `network` (the project `net`) and a consumer `app`, each dev and prod."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.project("network", "net", "python")
        self.project("app", "app", "python")

    def write(self, path: str, content: str | bytes) -> None:
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def project(self, scope: str, name: str, runtime: str, more: str = "") -> None:
        self.write(f"{scope}/Pulumi.yaml", f"name: {name}\nruntime: {runtime}\n{more}")
        for stack in ("dev", "prod"):
            self.write(f"{scope}/Pulumi.{stack}.yaml", f"config:\n  {name}:base: acme/net/{stack}\n")

    def program(self, runtime: str, code: str) -> None:
        self.project("app", "app", runtime, code if runtime == "yaml" else "")
        entries = {"python": "__main__.py", "nodejs": "index.ts", "go": "main.go", "dotnet": "Program.cs"}
        if runtime in entries:
            self.write(f"app/{entries[runtime]}", code)

    def read(self):
        estate = load_estate(self.root, ".")
        return read_source_edges(estate, estate.stacks.values())

    def environment_edges(self):
        estate = load_estate(self.root, ".")
        return environment_edges(estate, estate.stacks.values())

    def of(self, step: str) -> list[str]:
        """Its producers, then "external NAME" or "unresolved" for each loose end."""
        edges, loose_ends = self.read()
        return [edge.producer for edge in edges if edge.consumer == step] + [
            f"{end.kind} {end.name}".strip() for end in loose_ends if end.consumer == step
        ]


@pytest.fixture
def sources(tmp_path):
    return Sources(tmp_path)
