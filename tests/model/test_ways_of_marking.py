"""However a value came to be a secret, no verb shows or stores it, with a cold cache or a warm one."""

import json
import os

import pytest

from tests.support.vault import SECRETS_PROVIDER


def planted(*names):
    return {name: os.urandom(6).hex() for name in names}


def run_unseen(estate, line, secrets, code=0):
    """Run a command, and check all that it printed and wrote."""
    report = " --detail --report ../plan.md" if not line.startswith("outputs") else ""
    done = estate.cli(line + report, env={"PLANTED": json.dumps(secrets)})
    files = [*estate.base.glob("*.[jm][sd]*"), *estate.snapshot(estate.cache)]
    seen = done.text + "".join(file.read_text(errors="replace") for file in files)
    assert [name for name, value in secrets.items() if value in seen] == []
    assert done.code == code
    return done


LOAD = 'import json, os\nplanted = json.loads(os.environ["PLANTED"])\n'
MARKED = """
secret = pulumi.Output.secret(planted["input"])
secret.apply(print)
by_option = pulumi.ResourceOptions(additional_secret_outputs=["login", "pin"])
Item("db", by_option, name="db", login=planted["option"], pin="x9z", size=1, spec=[{"deep": secret}])
Item("user", name="user", password=planted["provider"], copy=planted["input"])
"""
QUOTING = "refused {login} {spec}"


@pytest.mark.story
def test_marked_by_a_program_an_option_or_a_provider(estate):
    estate.add_scope("network", LOAD + MARKED, vault=True)
    first = planted("input", "option", "provider")

    review = run_unseen(estate, "diff --all", first)
    assert estate.git("status", "--porcelain") == ""
    (db,) = (each for each in review.steps["network/dev"]["resources"] if each["name"] == "db")
    assert (db["values"]["pin"], db["values"]["size"]) == ("[secret]", 1)
    run_unseen(estate, f"deploy --approved {review.process.args[-1]}", first)
    estate.push()
    assert estate.cloud["network/dev/db"]["login"] == first["option"]

    # Each is rotated. Only the state knows the old ones, and only the program the new.
    both = planted(*first) | {f"old {name}": value for name, value in first.items()}
    assert run_unseen(estate, "diff --all", both).operations("network/dev") == {
        "db": "update",
        "user": "update",
    }
    estate.cloud.fail("diff network/dev/db", QUOTING)
    estate.cloud.fail("diff network/dev/user", "refused {password}")
    for line in ("diff --all", "drift --all"):
        assert "refused [secret]" in run_unseen(estate, line, both, 1).text
    estate.cloud.mend()
    estate.cloud.fail("delete network/dev/db", QUOTING)
    failed = run_unseen(estate, "destroy --all --yes", both, 1)
    assert "refused [secret]" in failed.text
    assert "x9z" not in json.dumps(failed.report)


def test_inside_a_list_of_a_producer_that_is_not_in_the_run(estate):
    secrets = planted("listed")
    estate.env["PLANTED"] = json.dumps(secrets)
    exports = 'export("hosts", ["public-host", pulumi.Output.secret(planted["listed"])])'
    estate.add_scope("network", LOAD + exports + '\nexport("zone", "public-zone")', vault=True)
    reader = 'network = reads("network")\nnetwork.get_output("hosts").apply(print)\n'
    estate.add_scope("apps", reader + 'Item("web", zone=network.get_output("zone"))', vault=True)
    estate.up("network/dev", "apps/dev")
    estate.set_program("apps", reader + 'Item("other", zone=network.get_output("zone"))')

    for line in ("diff --step apps/dev", "drift --step apps/dev"):
        text = run_unseen(estate, line, secrets).text
        assert "[secret]" in text
        assert "public-zone" in text


def test_config_that_a_program_unwrapped_and_exported(estate):
    secrets = planted("deployed", "rotated")
    program = 'export("url", "db/" + pulumi.Config().require("token"))\nexport("zone", "public-zone")'
    estate.add_scope("network", program)
    estate.create_stack("network/dev", SECRETS_PROVIDER)
    estate.pulumi("network/dev", "config", "set", "--secret", "token", secrets["deployed"])
    estate.up("network/dev")
    estate.add_scope("apps", 'Item("web", url=reads("network").require_output("url"))', vault=True)

    (web,) = run_unseen(estate, "diff --step apps/dev", secrets).steps["apps/dev"]["resources"][:1]
    assert web["values"]["url"] == "db/[secret]"
    row = run_unseen(estate, "outputs --json", secrets).steps["network/dev"]
    assert (row["outputs"], row["secret"]) == ({"url": "db/[secret]", "zone": "public-zone"}, ["url"])
    estate.pulumi("network/dev", "config", "set", "--secret", "token", secrets["rotated"])
    assert "--show-secrets" in run_unseen(estate, "outputs --name url", secrets, 2).stderr
    assert estate.cli("outputs --name url --show-secrets").stdout == f"db/{secrets['deployed']}\n"


def test_a_reviewed_cutover_of_a_resource_with_a_secret_in_its_id(estate):
    secrets = planted("in id")
    estate.env["PLANTED"] = json.dumps(secrets)
    network = LOAD + (
        'vpc = Item("vpc", name="{age}-" + planted["in id"], password=planted["in id"])\n'
        'export("vpc", vpc.uid)'
    )
    estate.add_scope("network", network.format(age="old"), vault=True)
    estate.add_scope("apps", 'Item("web", uses=reads("network").require_output("vpc"))', vault=True)
    estate.up("network/dev", "apps/dev")
    estate.set_program("network", network.format(age="new"))
    review = run_unseen(estate, "diff --all", secrets)

    run_unseen(estate, f"deploy --approved {review.process.args[-1]}", secrets)

    assert estate.cloud.mutations[-2:] == ["update apps/dev/web", "delete network/dev/vpc"]
