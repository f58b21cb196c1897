from tests.support.vault import SECRETS_PROVIDER


def test_a_personal_stack_is_deployed_and_removed_and_keeps_its_file(estate):
    estate.write(".gitignore", "Pulumi.dev-*.yaml\n")
    estate.add_scope("app")
    file = estate.write("deploy/app/Pulumi.dev-first.yaml", f"secretsprovider: {SECRETS_PROVIDER}\n")
    state = estate.backend / ".pulumi/stacks/app/dev-first.json"

    run = estate.inv("app.dev-first.deploy")

    assert run.code == 0 and "checkout" in run.gates_that("passed")
    assert estate.cli("status dev-first --json").steps["app/dev-first"]["files_changed"] is False
    content = file.read_bytes()

    estate.cloud.fail("delete app/dev-first/main")
    assert estate.inv("app.dev-first.destroy --remove --yes").code == 1
    assert state.exists()

    estate.cloud.mend()
    assert estate.inv("app.dev-first.destroy --remove --yes").code == 0
    assert (state.exists(), estate.cloud.objects, file.read_bytes()) == (False, set(), content)
    assert estate.git("status", "--porcelain") == ""
