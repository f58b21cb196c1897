"""ESC `pulumi-stacks` blocks."""

import subprocess
import textwrap

import pytest

from pulumi_pipeline.model.edges import Edge, LooseEnd

BLOCK = """\
values:
  refs:
    fn::open::pulumi-stacks:
      stacks:
        base:
          stack: net/prod
"""


def inline(block):
    return "environment:\n" + textwrap.indent(block, "  ")


def test_an_inline_block_is_an_edge(sources):
    sources.write("app/Pulumi.dev.yaml", inline(BLOCK))
    edge = Edge("app/dev", "network/prod", "environment", "app/Pulumi.dev.yaml:7")
    assert sources.environment_edges() == [edge]
    assert sources.read() == ([edge], [])


def test_the_long_form_of_open(sources):
    opened = "{provider: pulumi-stacks, inputs: {stacks: {base: {stack: net/prod}}}}"
    sources.write("app/Pulumi.dev.yaml", inline(f"values:\n  refs:\n    fn::open: {opened}"))
    assert sources.of("app/dev") == ["network/prod"]


@pytest.mark.parametrize("in_git", [True, False])
def test_imports_are_followed_even_in_a_circle(sources, in_git):
    if in_git:
        subprocess.run(["git", "init", "-q", sources.root], check=True)
    sources.write("app/Pulumi.dev.yaml", "environment: [team/all, only/in-the-cloud]")
    sources.write("esc/team/all.yaml", "imports:\n  - base: {merge: false}")
    sources.write("esc/base.yml", BLOCK + "imports: [team/all]")
    sources.write("charts/base.yaml", "kind: Service")
    assert sources.read() == ([Edge("app/dev", "network/prod", "environment", "esc/base.yml:6")], [])


@pytest.mark.parametrize("name", ["base", "one/base@stable"])
def test_an_ambiguous_or_pinned_import_is_unresolved(sources, name):
    sources.write("app/Pulumi.dev.yaml", f"environment:\n  - {name}")
    sources.write("one/base.yaml", BLOCK)
    sources.write("two/base.yaml", BLOCK)
    assert sources.read() == ([], [LooseEnd("app/dev", "unresolved", where="app/Pulumi.dev.yaml:2")])


def test_a_file_that_is_not_imported_gives_nothing(sources):
    sources.write("app/Pulumi.dev.yaml", "environment: [two/base]")
    sources.write("one/base.yaml", BLOCK)
    assert sources.read() == ([], [])


@pytest.mark.parametrize(
    ("stack", "found"),
    [("${name}", "unresolved"), ("net/${name}", "unresolved"), ("acme/dns/live", "external acme/dns/live")],
)
def test_loose_ends(sources, stack, found):
    sources.write("app/Pulumi.dev.yaml", inline(BLOCK.replace("net/prod", stack)))
    assert (sources.of("app/dev"), sources.environment_edges()) == ([found], [])


def test_a_stack_file_is_parsed_only_if_it_has_an_environment(sources):
    sources.write("app/Pulumi.dev.yaml", "config:\n  app:environment: [")
    sources.write("app/Pulumi.prod.yaml", "environment: [")
    assert sources.read() == ([], [LooseEnd("app/prod", "unresolved", where="app/Pulumi.prod.yaml")])
