"""The provider plugin, under bare Pulumi: other tests rely on it to behave as real ones do."""

import json

STEP = "network/dev"


def up(estate, program, check=True):
    estate.write_program("network", program)
    return estate.pulumi(STEP, "up", "--yes", "--skip-preview", check=check)


def preview(estate, program):
    estate.write_program("network", program)
    steps = json.loads(estate.pulumi(STEP, "preview", "--json").stdout)["steps"]
    return {step["urn"].rpartition("::")[2]: step for step in steps if step["op"] != "same"}


def test_names_diffs_and_reads(estate):
    program = """
        Item("named", name="fixed", zone="{0}")
        Item("zoned", zone="{0}")
        Item("far", pulumi.ResourceOptions(provider=Provider("other", region="{0}")))
        web = Item("web", spec={{"ports": [80, "{0}"]}}, password="-".join("abc"), with_token=True)
        export("found", [Item.get("read", "by-hand", "size").size, lookup("by-hand")["size"]])
        export("token", web.token)
        Item("taken", pulumi.ResourceOptions(import_="to-import"), name="to-import")
    """
    estate.cloud.add("by-hand", size=3)
    estate.cloud.add("to-import")
    estate.add_scope("network", program.format("a"))
    estate.up(STEP)
    outputs = json.loads(estate.pulumi(STEP, "stack", "output", "--json").stdout)
    assert outputs == {"found": [3, 3], "token": "[secret]"}
    assert estate.cloud[f"{STEP}/web"]["password"] == "a-b-c"
    assert not any(b"a-b-c" in content for content in estate.snapshot(estate.backend).values())

    steps = preview(estate, program.format("b"))
    assert steps["web"]["detailedDiff"] == {"spec.ports[1]": {"kind": "update", "inputDiff": False}}
    assert steps["zoned"]["newState"]["inputs"]["name"] != estate.cloud[f"{STEP}/zoned"]["name"]

    estate.cloud.forget_calls()
    up(estate, program.format("b"))
    order = {"named": ["delete", "create"], "zoned": ["create", "delete"], "far": ["create", "delete"]}
    for name, operations in (order | {"web": ["update"], "taken": []}).items():
        assert [call.split()[0] for call in estate.cloud.mutations if call.endswith(name)] == operations

    assert estate.pulumi(STEP, "refresh", "--preview-only", "--expect-no-changes").returncode == 0
    estate.cloud.edit(f"{STEP}/web", size=9)
    estate.cloud.delete(f"{STEP}/zoned")
    estate.pulumi(STEP, "refresh", "--yes", "--skip-preview")
    steps = preview(estate, program.format("b"))
    assert (steps["web"]["op"], steps["zoned"]["op"]) == ("update", "create")


def test_faults(estate):
    estate.add_scope("network", 'Item("vpc", name="vpc")')
    estate.up(STEP)
    estate.cloud.add("database", uses="vpc")
    assert "DependencyViolation" in up(estate, "", check=False).stdout
    assert estate.cloud.deletes_in_use == [(f"{STEP}/vpc", ["database"])]

    program = 'Item("vpc", name="vpc")\nItem("new", name="new")'
    estate.cloud.throttle("create *", times=1)
    estate.cloud.die_after(f"create {STEP}/new")
    assert "Rate exceeded" in up(estate, program, check=False).stdout
    assert f"{STEP}/new" not in estate.cloud.objects
    assert up(estate, program, check=False).returncode != 0
    assert f"{STEP}/new" in estate.cloud.objects
    assert "AlreadyExists" in up(estate, program, check=False).stdout
