"""Estates that several tests start from: pass one to the `prepared` fixture."""

SECRET = "-".join(["planted", "in", "an", "output"])

NETWORK = f"""
vpc = Thing("vpc", zone="a")
export("vpc_id", vpc.uid)
export("cidr", "10.0.0.0/16")
export("spare", "nobody reads this")
export("admin", {{"user": "root", "password": pulumi.Output.secret("{SECRET}")}})
"""
DATA = """
network = reads("network")
db = Thing("db", zone=network.require_output("vpc_id"))
Thing("rule", cidr=network.require_output("cidr"))
export("db_id", db.uid)
export("range", network.require_output("cidr"))
export("login", network.require_output("admin")["password"])
"""
APPS = """
data = reads("data")
Thing("link", db=data.require_output("db_id"))
Thing("allow", range=data.require_output("range"))
Thing("client", login=data.require_output("login"))
"""
LEVELS = ["network/dev", "data/dev", "apps/dev"]


def add_three_levels(estate):
    """network <- data <- apps. No edge is declared, and name order is the wrong order."""
    for scope, program in (("network", NETWORK), ("data", DATA), ("apps", APPS)):
        estate.add_scope(scope, program, vault=not estate.service)


def three_levels(estate):
    add_three_levels(estate)
    estate.up(*LEVELS)


def one_stack(estate):
    estate.add_scope("network", 'Thing("main", size=1)')
    estate.up("network/dev")


def two_levels(estate):
    """apps reads `cidr` of network. Neither starts a provider."""
    estate.add_scope("network", 'export("cidr", "10.0")\nexport("spare", "x")')
    estate.add_scope("apps", 'Group("web")\nexport("range", reads("network").require_output("cidr"))')
    estate.up("network/dev", "apps/dev")
