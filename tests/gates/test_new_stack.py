"""`new-stack`, where it can't look up a project's former names."""


def test_a_shallow_clone_cannot_tell_a_new_project_from_a_renamed_one(estate):
    estate.add_scope("network", "", stacks=("dev", "prod"), vault=True)
    estate.configure(protected_stacks=["*/prod"])
    job = estate.clone("job", "--depth=1")

    run = job.cli("deploy --all")

    verdicts = {name: {gate["name"]: gate for gate in step["gates"]} for name, step in run.steps.items()}
    dev, prod = (verdicts[f"network/{name}"]["new-stack"] for name in ("dev", "prod"))
    assert (dev["verdict"], prod["verdict"]) == ("warned", "refused")
    assert "former name of its project, which can't be checked: this clone is shallow" in dev["reasons"][-1]
    assert "former name" not in estate.cli("diff dev").reasons("new-stack")
