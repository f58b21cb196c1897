"""The manual's links resolve, and its reference names all that the product has."""

import json
import re
from pathlib import Path

import pytest

from pulumi_pipeline.commands.registry import VERBS
from pulumi_pipeline.gates.registry import GATES

CHECKOUT = Path(__file__).parents[2]
README, PAGES = CHECKOUT / "README.md", sorted(CHECKOUT.glob("docs/*.md"))
REFERENCE = (CHECKOUT / "docs/reference.md").read_text()


def prose(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """Each as a path and an anchor."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_every_link_resolves(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path), path


def test_the_readme_links_every_page():
    assert {page.resolve() for page in PAGES} <= {path for path, _ in links(README)}


def test_the_reference_names_every_verb_flag_gate_and_key():
    flags = {option.flag for verb in VERBS.values() for option in verb.options}
    config = json.loads((CHECKOUT / "docs/schemas/config.schema.json").read_text())
    keys = {key for each in config["$defs"].values() for key in each["properties"]}
    [example] = re.findall(r"^```yaml\n(.*?)^```$", REFERENCE, re.DOTALL | re.MULTILINE)

    assert {*VERBS, *flags, *(gate.name for gate in GATES)} <= set(re.findall(r"`([\w-]+)", REFERENCE))
    assert keys <= set(re.findall(r'(\w+)"?:', example))
