"""A resource that a program only read with `.get()`, and now manages. Nothing of it is deleted."""


def test_it_is_an_import_or_a_create_and_never_a_replace(estate):
    estate.cloud.add("kept", size=1)
    estate.cloud.add("other")
    estate.add_scope("apps", 'Item.get("adopted", "kept")\nItem.get("own", "other")')
    estate.up("apps/dev")
    adopted = 'Item("adopted", pulumi.ResourceOptions(import_="kept"), name="kept", size=1)'
    estate.write_program("apps", f'{adopted}\nItem("own", name="own")')
    estate.configure(protected_stacks=["apps/*"])
    estate.cloud.forget_calls()

    run = estate.deploy("--step apps/dev")

    assert run.operations("apps/dev") == {"adopted": "import", "own": "create"}
    assert run.steps["apps/dev"]["unplanned"] == []
    assert [call.split()[0] for call in estate.cloud.mutations] == ["create"]
