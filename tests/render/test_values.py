"""How an old and a new value are compared."""

import json

import pytest

from pulumi_pipeline.model.values import Secret, masked_like, shown
from tests.render.support import lines_for

MANIFEST = """\
# The api
kind: Service
metadata: {name: api}
spec: {port: 80}
---
kind: Deployment
metadata: {name: api}
spec:
  replicas: 3
  version: 1.10
"""


def policy(*actions):
    others = [{"Sid": f"Other{n}", "Effect": "Allow", "Action": ["logs:PutLogEvents"] * 3} for n in range(6)]
    return json.dumps({"Statement": [*others, {"Sid": "Files", "Action": ["s3:GetObject", *actions]}]})


def env(**variables):
    return {"env": [{"name": name, "value": value} for name, value in variables.items()]}


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        (policy(), policy("s3:*"), ['+ a.Statement[6].Action[1]: "s3:*"  (Files)']),
        ('{"b": 1, "c": 2}', '{"c":2,"b":1}', ["~ a  (the same JSON, laid out differently)"]),
        ('{"b": 1}', '{"b": 1, "b": 2}', ['~ a: "{\\"b\\": 1}" => "{\\"b\\": 1, \\"b\\": 2}"']),
        (MANIFEST, MANIFEST.replace(": 3", ": 0"), ["~ a[1].spec.replicas: 3 => 0  (Deployment api)"]),
        (MANIFEST, MANIFEST.replace("1.10", "1.1"), ["~ a[1].spec.version: 1.10 => 1.1  (Deployment api)"]),
        (MANIFEST, MANIFEST.replace("80", "'80'"), ['~ a[0].spec.port: 80 => "80"  (Service api)']),
        ({"b.c": 1}, {"b.c": True}, ['~ a["b.c"]: 1 => true']),
        ({"b": None}, {}, ["- a.b: null"]),
        ({"b": 1, "__defaults": []}, {"b": 2, "__defaults": ["b"]}, ["~ a.b: 1 => 2"]),
        (["x", "y", "z"], ["w", "x", "z"], ['- a[1]: "y"', '+ a[0]: "w"']),
        (["x", "y", "z"], ["z", "x", "y"], ['~ a[0]: "z"  (moved from [2])']),
        (["x"], ["x", "x"], ['+ a[1]: "x"']),
        (
            env(A="1", B="2"),
            env(NEW="0", A="1", B="3"),
            ['+ a.env[0]: {name: "NEW", value: "0"}', '~ a.env[2].value: "2" => "3"  (B)'],
        ),
        (
            [{"on": ["pods"], "verbs": ["get"]}, {"on": ["secrets"], "verbs": ["get"]}],
            [{"on": ["pods"], "verbs": ["get"]}, {"on": ["secrets"], "verbs": ["get", "*"]}],
            ['+ a[1].verbs[1]: "*"  (on: ["secrets"])'],
        ),
        ("[secret]", "open", ['~ a: [secret] => "open"  (no longer a secret)']),
        ("vpc-1", "[unknown]", ['~ a: "vpc-1" => [unknown]']),
        ("https://u:one@host", "https://u:two@host", ["~ a  (a secret in it changes)"]),
    ],
)
def test_each_changed_leaf_has_its_path(old, new, lines):
    assert lines_for({"a": old}, {"a": new}) == lines


def test_a_line_of_a_script_is_a_hunk():
    script = "".join(f"step {number}\n" for number in range(1, 41))

    assert lines_for({"a": script}, {"a": script.replace("step 20\n", "rm -rf /\n")}) == [
        *("~ a:", "@@ line 20", "step 18", "step 19", "- step 20", "+ rm -rf /", "step 21", "step 22")
    ]


@pytest.mark.parametrize(
    ("new", "line"),
    [
        (MANIFEST.replace("The api", "cloud-config"), "+ # cloud-config"),
        (MANIFEST.replace("3", "!Ref 3"), "+   replicas: !Ref 3"),
        (MANIFEST.replace(": 3", ": 3 "), '+ "  replicas: 3 "'),
        (MANIFEST.rstrip(), '- ""'),
    ],
)
def test_yaml_whose_change_is_not_in_its_data_is_compared_as_text(new, line):
    assert line in lines_for({"a": MANIFEST}, {"a": new})


def test_a_word_of_a_long_line_is_shown_with_its_surroundings():
    words = [f"w{number}" for number in range(300)]

    lines = lines_for({"a": " ".join(words)}, {"a": " ".join(words).replace("w250 ", "DROP ")})

    assert lines[1:] == [
        f"{s} …w246 w247 w248 w249 {w} w251 w252 w253 w254…" for s, w in (("-", "w250"), ("+", "DROP"))
    ]


def test_a_narrow_terminal_gets_the_new_value_under_the_old():
    old, new = "east." * 5, "west." * 5

    assert lines_for({"host": old}, {"host": new}, 60) == ["~ host:", f'- "{old}"', f'+ "{new}"']
    assert lines_for({"host": old}, {"host": new}, 80) == [f'~ host: "{old}" => "{new}"']


def test_a_secret_that_the_provider_names_is_shown_to_change():
    old, new = ({"env": {"KEY": "[secret]", "SIZE": size}} for size in (1, 2))

    assert lines_for(old, new, changed_secrets=("env.KEY",)) == [
        "~ env.SIZE: 1 => 2",
        "~ env.KEY: [secret] => [secret]",
    ]


@pytest.mark.parametrize(
    "text", ["[" * 100_000, "a:\n" + " - " * 50_000, "a: &x [1]\nb: [*x, *x]\n", "{" * 9], ids=len
)
def test_text_that_only_starts_like_data_is_text(text):
    assert "END" in "".join(lines_for({"a": text}, {"a": f"{text} END"}, 80))


def test_an_empty_block_of_a_bridged_provider_is_a_change():
    empty = {"__defaults": []}
    old, new = ({"action": {verdict: empty}, "rank": rank} for verdict, rank in (("block", 1), ("allow", 2)))

    lines = lines_for({"rule": old}, {"rule": new})

    assert {"- rule.action.block: {}", "+ rule.action.allow: {}"} <= set(lines)


def test_a_change_in_a_masked_part_of_a_url_is_told_beside_another():
    old, new = (json.dumps({"at": f"abfss://{name}@store", "size": len(name)}) for name in ("dev", "prod"))

    assert "~ a  (a masked part of a URL in it changes too)" in lines_for({"a": old}, {"a": new})


def test_an_item_that_becomes_secret_beside_another_secret_is_masked():
    def sealed():
        return Secret(sealed=True)

    assert shown(masked_like([sealed(), "token"], [sealed(), sealed()])) == ["[secret]", "[secret]"]
    assert shown(masked_like([sealed(), "plain"], [sealed()])) == ["[secret]", "plain"]
