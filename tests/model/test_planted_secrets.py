"""Secrets of every shape are planted in config and outputs, a program misuses them, and every verb runs."""

import json
import random
import string

from tests.support.sandbox import ACTIONS
from tests.support.service import both_backends
from tests.support.vault import SECRETS_PROVIDER

NETWORK = """
import json
config = pulumi.Config()
line, lines, nested = config.require("line"), config.require("lines"), config.require_object("nested")
print(lines, json.dumps(line), nested, config.require_int("number"), sep="\\n")
Item("db-" + config.require("word"), name="db", zone=nested["zone"], size=config.require_int("number"))
export("key", pulumi.Output.secret(json.loads(os.environ["PLANTED"])))
"""
APPS = """
def misuse(key):
    print(key["pin"], key["pem"], json.dumps(key))
    Item("web", name="web", settings={key["word"]: key["line"], "pin": key["pin"], "pem": key["pem"]})

import json
reads("network").require_output("key").apply(misuse)
"""


class Planter:
    """Each secret, and each line of one, has a core of its own that no quoting alters."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self.cores = []

    def word(self, alphabet=string.ascii_lowercase):
        self.cores.append("".join(self._random.choices(alphabet, k=9)))
        return self.cores[-1]

    def number(self):
        return int(self.word("123456789"))

    def line(self):
        return "".join(self._random.sample("\"'\\<&é", 4)) + self.word()

    def lines(self):
        return "\n".join(self.line() for _ in range(3))


@both_backends
def test_none_is_shown_or_stored_by_any_verb(estate, on_service):
    plant = Planter(seed=on_service)
    key = {"word": plant.word(), "line": plant.line(), "pin": plant.number(), "pem": plant.lines()}
    estate.env["PLANTED"] = json.dumps(key)
    estate.add_scope("network", f"import os\n{NETWORK}", vault=not on_service)
    estate.add_scope("apps", APPS, vault=not on_service)
    estate.pulumi(
        "network/dev", "stack", "init", *([] if on_service else [f"--secrets-provider={SECRETS_PROVIDER}"])
    )
    config = {"word": plant.word(), "line": plant.line(), "lines": plant.lines(), "number": plant.number()}
    config["nested.inner[0]"] = plant.line()
    secrets = [f"--secret={name}={value}" for name, value in config.items()]
    estate.pulumi("network/dev", "config", "set-all", "--path", "--plaintext=nested.zone=north-1", *secrets)
    estate.push()
    texts = []

    def run(line, code=0):
        markdown = " --detail --report ../plan.md" if line.split()[0] in ACTIONS else ""
        done = estate.cli(line + markdown)
        texts.extend([done.text, *(file.read_text() for file in estate.base.glob("*.[jm][sd]*"))])
        texts.extend(content.decode(errors="replace") for content in estate.snapshot(estate.cache).values())
        assert [core for core in plant.cores if core in "".join(texts)] == []
        assert done.code == code
        return done

    review = run("diff --all")
    assert review.steps["network/dev"]["resources"][0]["values"]["zone"] == "north-1"
    estate.cloud.fail("create apps/*", "refused {settings}")
    run(f"deploy --approved {review.process.args[-1]}", 1)
    if estate.git("status", "--porcelain"):
        estate.push()
    assert "refused {" in run("deploy --step apps/dev", 1).steps["apps/dev"]["error"]
    estate.cloud.mend()
    estate.up("apps/dev")
    assert estate.cloud["apps/dev/web"]["settings"]["pem"] == key["pem"]

    estate.cloud.edit("apps/dev/web", settings={})
    run("drift --step apps/dev", 3)
    run("refresh --step apps/dev --yes")
    for line in ("status --json", "doctor --json", "outputs --json"):
        run(line)
    run("destroy --all --yes")
