"""The terminal tree, Graphviz and Mermaid."""

import re
from itertools import pairwise

import pytest

from pulumi_pipeline.model.edges import Edge, ListedStep, Listing, LooseEnd
from pulumi_pipeline.render.views.graph import dot, flowchart, mermaid, tree


def test_the_tree_shows_origins_and_repeats_no_subtree(listing):
    edges = [("net/a", "db/a"), ("net/a", "app/a"), ("db/a", "app/a"), ("app/a", "web/a"), ("dns/a", "web/a")]
    assert tree(listing(["net/a", "db/a", "app/a", "web/a"], [*edges, Edge("db/a", "net/a", "config")])) == [
        "dns/a  (not selected)",
        "└─ web/a  (source)",
        "net/a",
        "├─ db/a  (config, source)",
        "│  └─ app/a  (source)",
        "│     └─ web/a  (source)",
        "└─ app/a  (source, see above)",
    ]


def test_the_tree_shows_a_cycle_that_nothing_leads_into(listing):
    assert tree(listing(["a/x", "b/x"], [("a/x", "b/x"), ("b/x", "a/x")])) == [
        "a/x",
        "└─ b/x  (source)",
        "   └─ a/x  (source, cycle)",
    ]


def test_the_tree_groups_the_places_that_stacks_share(listing):
    ends = [LooseEnd(step, "unresolved", where=f"a/x.py:{n}") for step in ("a/dev", "a/qa") for n in (9, 10)]
    lines = tree(listing(["a/dev", "a/qa"], [], [*ends, LooseEnd("a/qa", "external", "o/p/s", "a/x.py:3")]))
    assert [line for line in lines if not line.startswith(("External", "Unresolved"))] == [
        "a/dev  (2 unresolved)",
        "a/qa  (1 external, 2 unresolved)",
        "",
        "  o/p/s at a/x.py:3",
        "    in a/qa",
        "",
        "  a/x.py:9, 10",
        "    in a/dev, a/qa",
    ]


def test_a_long_chain_stays_within_80_columns(listing):
    ids = [f"applications/a-rather-long-name-{number}/Production" for number in range(3000)]
    lines = tree(listing(ids, pairwise(ids)))
    assert max(map(len, lines)) <= 80
    assert set(re.findall(r"applications/\S+", "\n".join(lines))) == set(ids)


def test_a_dense_graph_takes_a_line_for_each_edge_and_no_more(listing):
    ids = [f"s{level}/{stack}" for level in range(8) for stack in "abc"]
    edges = [(one, other) for one in ids for other in ids if one[1] < other[1]]
    assert len(tree(listing(ids, edges))) == 3 + len(edges)


def test_needs_are_drawn_without_edges():
    steps = (ListedStep("a/x", "a", "x", None, "", ()), ListedStep("b/x", "b", "x", None, "", ("a/x",)))
    assert tree(Listing(steps=steps)) == ["a/x", "└─ b/x"]


def test_an_empty_listing(listing):
    assert (tree(listing([])), mermaid(listing([]))) == (["No steps."], "flowchart LR\n")


def test_dot_draws_a_pair_once_and_quotes_names(listing):
    name = 'a"&lt;\\N/x'
    text = dot(
        listing([name], [("b/x", name), Edge(name, "b/x", "state")], [LooseEnd(name, "external", "o")])
    )
    assert text.splitlines()[4:] == [
        '  "b/x" [label="b/x", style="rounded,dashed"];',
        r'  "a\"&lt;\\N/x" [label="a\"&amp;lt;\\N/x"];',
        r'  "b/x" -> "a\"&lt;\\N/x" [label="source, state"];',
        '  "o (external)" [label="o (external)", style=dotted];',
        r'  "o (external)" -> "a\"&lt;\\N/x" [style=dotted];',
        "}",
    ]


def test_mermaid_draws_a_pair_once(listing):
    assert mermaid(listing(["b/x"], [("a/x", "b/x"), Edge("b/x", "a/x", "state")])).splitlines() == [
        "flowchart LR",
        '  n0["a/x (not selected)"]',
        '  n1["b/x"]',
        "  n0 --> n1",
    ]


@pytest.mark.parametrize(
    "label", ['"]; click n0', "<img onerror=x>", "`a` *b* __proto__", "#35; %% $$x$$ fa:fa-x", "direction TB"]
)
def test_a_mermaid_label_holds_no_syntax(label):
    written = re.fullmatch(
        r'flowchart LR\n  n0\["((?:[^\W_]| |-|#\d+;)+)"\]\n', flowchart({"end": label}, [])
    )
    assert "direction " not in written[1]
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), written[1]) == label
