"""From events to text, on random nested inputs: each changed leaf is shown, and no secret is."""

import json
import random
import re
from itertools import count

import msgspec
import pytest
import yaml

from pulumi_pipeline.model.redaction import remember_secret
from pulumi_pipeline.render.markdown.comment import markdown
from tests.ci.support import report, step
from tests.render.support import SEALED, event_step, read_events, text_of

# JSON and YAML both escape it, and a plan's layout could cut it in two.
PASTED = 'hush "hush" \\ é quiet'
TOKEN = re.compile(r"v\d+x")
FORMATS = {
    "json": json.dumps,
    "yaml": lambda value: yaml.safe_dump({"top": value, "other": 1}, width=10_000),
    "lines": lambda value: "#!/bin/sh\n" + "\n".join(value),
    "words": lambda value: " and then ".join(value) + " padding" * 20,
}


class Text:
    """A string that holds a value."""

    def __init__(self, form, value):
        self.form, self.value = form, value


class Inputs:
    """Each leaf is a token that no other is, so the changed leaves are known without comparing anything."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), count()
        self.secrets, self.paths = set(), set()

    def token(self):
        return f"v{next(self.numbers)}x"

    def make(self, depth):
        kind = self.random.choice(["leaf", *(["map", "list", *FORMATS] if depth else [])])
        size = range(self.random.randint(1, 5))
        if kind == "leaf":
            return self.token()
        if kind in ("lines", "words"):
            return Text(kind, [self.token() for _ in range(self.random.randint(2, 30))])
        if kind == "list":
            return [self.make(depth - 1) for _ in size]
        keys = self.random.sample(["name", "spec", "a.b", "two words", "size", "id"], len(size))
        inner = {key: self.make(depth - 1) for key in keys}
        return inner if kind == "map" else Text(kind, inner)

    def mutate(self, value, path=(), flat=False):
        """`path` is None under a list or a text, where a leaf's place isn't fixed."""
        luck = self.random.random()
        if isinstance(value, Text):
            return Text(value.form, self.mutate(value.value, None, value.form in ("lines", "words")))
        if isinstance(value, str):
            if luck < 0.18 and path is not None:
                self.secrets.add(value)
                return SEALED
            if luck < 0.3:
                new = self.token()
                if path is not None:
                    self.paths.add((path, value, new))
                return new
            return self.make(1) if luck < 0.35 and not flat else PASTED if luck > 0.97 else value
        if isinstance(value, dict):
            kept = [key for key in value if self.random.random() > 0.1]
            new = {key: self.mutate(value[key], path if path is None else (*path, key)) for key in kept}
            return new | ({"added": self.make(2)} if luck < 0.2 else {})
        items = [self.mutate(item, None, flat) for item in value if self.random.random() > 0.1]
        if luck < 0.3:
            items.insert(self.random.randint(0, len(items)), self.make(0 if flat else 2))
        if luck > 0.9:
            self.random.shuffle(items)
        return items


def written(value):
    if isinstance(value, Text):
        return FORMATS[value.form](written(value.value))
    if isinstance(value, dict):
        return {key: written(item) for key, item in value.items()}
    return list(map(written, value)) if isinstance(value, list) else value


def unwrapped(text):
    return re.sub(r"\n[-+!~ ]*", "", text)


@pytest.mark.parametrize("first_seed", [0, 100])
def test_every_changed_leaf_is_in_the_detailed_plan_and_no_secret_is(first_seed):
    remember_secret(PASTED)
    leaves = secrets = 0
    for seed in range(first_seed, first_seed + 100):
        inputs = Inputs(seed)
        made = {f"p{number}": inputs.make(3) for number in range(4)}
        old, new = written(made), written(inputs.mutate(made))
        events = read_events(event_step("update", "main", {"inputs": old}, {"inputs": new}))
        plan = report(step("app/dev", *events.plan().resources))
        changed = (set(TOKEN.findall(json.dumps(old))) ^ set(TOKEN.findall(json.dumps(new)))) - inputs.secrets
        in_a_pipe = text_of(plan, None, detail=True)
        narrow = text_of(plan, 80, detail=True)

        for text in map(unwrapped, (in_a_pipe, narrow, markdown(plan))):
            shown = set(TOKEN.findall(text))
            assert (seed, changed - shown, shown & inputs.secrets) == (seed, set(), set())
            assert (seed, re.findall("hush|quiet", text)) == (seed, [])
        assert not inputs.secrets & set(TOKEN.findall(msgspec.json.encode(plan).decode()))
        assert max(map(len, narrow.split("\n"))) <= 80
        for path, was, now in inputs.paths:
            text = "".join(f".{key}" if key.isalnum() else f'["{key}"]' for key in path)[1:]
            assert f'~ {text}: "{was}" => "{now}"' in in_a_pipe
        leaves, secrets = leaves + len(changed), secrets + len(inputs.secrets)
    assert leaves > 1000 and secrets > 5
