import json

from tests.support.estates import SECRET

# `record` is a child of `zone`, and `vpc` stays behind. The state is longer than a pipe holds.
ZONE = f"""
keep = pulumi.ResourceOptions(protect=True)
zone = Item("zone", keep, password="{SECRET}", size={{size}})
Item("record", pulumi.ResourceOptions(parent=zone), uses=zone.uid, text="x" * 100_000)
"""
VPC = 'vpc = Item("vpc")\n'
WEB = 'Item("web", zone={zone})\nItem("key", password=pulumi.Config().get_secret("key"))\n'
ENTRY = {"from": "network/{stack}", "to": "apps/{stack}", "resources": ["folder:index:Item::zone"]}
MOVED = {"zone": "move", "record": "move"}


def zone_in_network(estate, secrets=None):
    estate.add_scope("network", VPC + ZONE.format(size=1) + 'export("zone", zone.uid)')
    estate.add_scope("apps", WEB.format(zone='reads("network").require_output("zone")'))
    estate.up("network/dev")
    estate.create_stack("apps/dev", secrets)
    estate.pulumi("apps/dev", "config", "set", "--secret", "key", SECRET[::-1])
    # Default providers that differ, which `pulumi state move` would refuse.
    estate.pulumi("apps/dev", "config", "set", "folder:team", "web")
    estate.up("apps/dev")


def apps_under_a_passphrase(estate):
    """So that a secret moves from one kind of secrets provider to another."""
    zone_in_network(estate, secrets="passphrase")


def move_the_code(estate, size=1, **config):
    estate.write_program("network", VPC)
    estate.write_program("apps", ZONE.format(size=size) + WEB.format(zone="zone.uid"))
    estate.configure(moved=[ENTRY], **config)


def items(estate, step):
    """Each item's id in the stack's state, by its name."""
    state = json.loads(estate.pulumi(step, "stack", "export").stdout)["deployment"] or {}
    found = (each for each in state.get("resources", ()) if each["type"] == "folder:index:Item")
    return {each["urn"].rpartition("::")[2]: each["id"] for each in found}
