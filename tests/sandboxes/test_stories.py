"""Sandboxes beside their base, on real Pulumi and the provider plugin."""

import shlex
import shutil
import subprocess

import pytest

from tests.support.estates import SECRET
from tests.support.service import both_backends, service_only

NETWORK = """
vpc = Item("vpc")
export("vpc", vpc.uid)
"""
# One reference is built from the stack's own name, and the other is written out.
APPS = """
config = pulumi.Config()
vpc = reads("network").require_output("vpc")
also = reads("network", "dev") if pulumi.get_stack() != "dev" else None
Item(
    "web",
    pulumi.ResourceOptions(protect=True),
    uses=vpc,
    also=also and also.require_output("vpc"),
    size=config.require("size"),
    password=config.require_secret_object("db").apply(lambda db: db["password"]),
)
export("url", f"https://{pulumi.get_stack()}.example.com")
"""
BOTH = {"network/dev": "ok", "apps/dev": "ok"}


def base(estate):
    estate.add_scope("network", NETWORK)
    estate.add_scope("apps", APPS)
    estate.up("network/dev")
    estate.pulumi("apps/dev", "stack", "init", "--no-select")
    estate.pulumi(
        "apps/dev", "config", "set-all", "--path", "--plaintext=size=2", f"--secret=db.password={SECRET}"
    )
    estate.push()
    estate.pulumi("apps/dev", "up", "--yes", "--skip-preview")


def stacks(estate):
    if estate.service:
        return {name.partition("/")[2] for name in estate.service.stacks}
    return {f"{file.parent.name}/{file.stem}" for file in estate.backend.glob(".pulumi/stacks/*/*.json")}


def states(estate):
    return [estate.pulumi(step, "stack", "export").stdout for step in BOTH]


@both_backends
def test_two_sandboxes_live_beside_their_base_and_leave_nothing_behind(prepared):
    estate = prepared(base)
    cloud = estate.cloud
    before, objects = states(estate), cloud.objects
    estate.git("checkout", "-q", "-b", "feature")
    estate.write_program("network", NETWORK + "# Edited, and not committed.")
    tree, backend = estate.snapshot(estate.root), estate.snapshot(estate.backend)

    review = estate.cli("diff --stack dev --changed --downstream --sandbox pr-1")
    assert (review.statuses, review.operations("apps/dev")) == (BOTH, {"web": "create"})
    assert estate.snapshot(estate.backend) == backend

    whole = estate.inv("deploy --stack dev --changed --downstream --sandbox pr-1 --until 3d")
    assert (whole.statuses, whole.gates_that("warned")) == (BOTH, set())
    assert whole.steps["apps/dev"]["sandbox"] == "pr-1"
    assert "On the copies in the sandbox pr-1." in whole.stdout
    web = cloud["apps/dev-sbx-pr-1/web"]
    assert web["uses"] == web["also"] == cloud["network/dev-sbx-pr-1/vpc"]["uid"]
    assert (web["size"], web["password"]) == ("2", SECRET)

    assert estate.cli("apps deploy dev --sandbox pr-2 --until 1ms").statuses == {"apps/dev": "ok"}
    web = cloud["apps/dev-sbx-pr-2/web"]
    assert web["uses"] == web["also"] == cloud["network/dev/vpc"]["uid"]
    assert estate.snapshot(estate.root) == tree
    assert SECRET not in review.text + whole.text

    job = estate.clone("job")
    assert (
        job.cli("apps outputs dev --sandbox pr-1 --name url").stdout == "https://dev-sbx-pr-1.example.com\n"
    )
    status = job.cli("status --json")
    assert {step["result"] for step in status.steps.values()} == {"deployed"}
    assert [
        (each["name"], each["steps"], each["who"], each["expired"]) for each in status.report["sandboxes"]
    ] == [
        ("pr-1", ["apps/dev", "network/dev"], "first <first@example.com>", False),
        ("pr-2", ["apps/dev"], "first <first@example.com>", True),
    ]
    doctor = job.cli("doctor")
    assert (doctor.code, "sbx" in doctor.text) == (0, False)

    assert job.cli("destroy --expired --yes").statuses == {"apps/dev-sbx-pr-2": "ok"}
    assert job.inv("destroy --sandbox pr-1 --yes").statuses == BOTH
    assert (cloud.objects, cloud.deletes_in_use) == (objects, [])
    assert (stacks(estate), states(estate)) == (set(BOTH), before)
    assert job.git("status", "--porcelain") == ""


@pytest.mark.story
@both_backends
def test_a_deploy_that_failed_halfway_is_destroyed_after_its_branch_is_gone(prepared):
    estate = prepared(base)
    cloud, objects = estate.cloud, estate.cloud.objects
    estate.git("checkout", "-q", "-b", "feature")
    estate.add_scope(
        "extra",
        'first = Item("first", uses=reads("network").require_output("vpc"))\nItem("second", uses=first.uid)',
    )
    cloud.fail("create extra/dev-sbx-pr-3/second")

    failed = estate.cli("extra deploy dev --upstream --sandbox pr-3")

    assert failed.statuses == {"network/dev": "ok", "extra/dev": "failed"}
    assert "--sandbox pr-3" in failed.stdout.splitlines()[-1]
    assert len(cloud.objects - objects) == 2
    shutil.rmtree(estate.cache)
    job = estate.clone("job")
    assert not (job.root / "deploy/extra").exists()
    assert job.cli("destroy --sandbox pr-3 --yes").statuses == {"extra/dev": "ok", "network/dev": "ok"}
    assert (cloud.objects, cloud.deletes_in_use, stacks(estate)) == (objects, [], set(BOTH))
    again = job.cli("destroy --sandbox pr-3 --yes")
    assert (again.code, again.report["notes"]) == (0, ["There is no sandbox pr-3."])


@service_only
def test_a_sandbox_grows_and_expires_and_never_stands_in_the_way_of_its_base(prepared):
    estate = prepared(base)
    cloud = estate.cloud
    before, objects = states(estate), cloud.objects
    estate.set_tasks(
        "from pulumi_pipeline import namespace, step\n"
        "migrate = step('db', 'dev')(lambda context: open('migrated', 'w').close())\n"
        "ns = namespace(steps=[migrate], on_outputs=lambda step, outputs: open('hooked', 'w').close())\n"
    )
    estate.clone("teammate").cli("hold --step apps/dev --why busy")
    first = estate.cli("deploy --step apps/dev --step db/dev --sandbox mine --until 3d")
    assert (first.statuses, SECRET in first.text) == ({"apps/dev": "ok"}, False)
    web = cloud["apps/dev-sbx-mine/web"]
    assert web["uses"] == web["also"] == cloud["network/dev/vpc"]["uid"]
    assert (web["size"], web["password"]) == ("2", SECRET)
    assert estate.git("status", "--porcelain") == ""

    gone = estate.cli("destroy --step network/dev --downstream --dry")
    assert set(gone.steps) == set(BOTH)
    assert "the sandbox mine" in gone.reasons("output-in-use")

    grown = estate.cli("network deploy dev --sandbox mine")
    assert "Still reading the base of a stack that the sandbox has: apps/dev" in grown.text
    assert "expires at" in grown.text
    again = estate.cli("apps deploy dev --sandbox mine --until 1ms")
    assert again.operations("apps/dev") == {"web": "update"}
    web = cloud["apps/dev-sbx-mine/web"]
    assert web["uses"] == web["also"] == cloud["network/dev-sbx-mine/vpc"]["uid"]

    job = estate.clone("job")
    [listed] = job.cli("status --json").report["sandboxes"]
    assert (listed["name"], listed["steps"], listed["expired"]) == ("mine", ["apps/dev", "network/dev"], True)
    doctor = job.cli("doctor")
    assert (doctor.code, "sbx" in doctor.text) == (0, False)

    assert job.cli("destroy --expired --yes").statuses == {f"{step}-sbx-mine": "ok" for step in BOTH}
    assert (cloud.objects, cloud.deletes_in_use) == (objects, [])
    assert (stacks(estate), states(estate)) == (set(BOTH), before)


@service_only
def test_a_copy_takes_nothing_that_its_base_holds(estate):
    estate.add_scope("network", 'Item("vpc", name="main")', stacks=("dev", "prod"))
    estate.configure(protected_stacks=["*/prod"])
    estate.up("network/dev")

    fixed = estate.cli("deploy dev --sandbox pr-4")
    assert (fixed.code, fixed.refused_by) == (3, {"sandbox"})
    assert "the same `name` as main, which the base network/dev manages" in fixed.reasons("sandbox")

    estate.set_program("network", 'Item("vpc", pulumi.ResourceOptions(import_="main"), name="main")')
    imported = estate.cli("deploy dev --sandbox pr-4 --allow sandbox")
    assert imported.refused_by == {"sandbox"}
    assert "the `import` id main, which network/dev manages" in imported.reasons("sandbox")

    protected = estate.cli("deploy prod --sandbox pr-4 --allow sandbox")
    assert "network/prod is protected" in protected.reasons("sandbox")
    assert (protected.code, stacks(estate)) == (3, {"network/dev"})


@service_only
def test_an_object_that_a_copy_took_over_is_not_destroyed_with_it(estate):
    estate.add_scope("network", 'Thing("topic", fixed_id="orders")')
    estate.up("network/dev")
    assert estate.cli("deploy dev --sandbox pr-5 --allow sandbox").gates_that("waived") == {"sandbox"}

    refused = estate.cli("destroy --sandbox pr-5 --yes")

    assert refused.refused_by == {"sandbox"}
    estate.service.throttle(99, "GET /api/stacks/acme/network/dev/export", status=403)
    blind = estate.cli("destroy --sandbox pr-5 --yes")
    assert (blind.refused_by, len(estate.cloud.objects)) == ({"sandbox"}, 1)
    assert "shares an object with its base can't be told" in blind.reasons("sandbox")

    advice = shlex.split(refused.reasons("sandbox").rpartition("state: ")[2])
    subprocess.run([*advice, "--yes"], cwd=estate.root, env=estate.env, check=True)
    assert estate.cli("destroy --sandbox pr-5 --yes").code == 0
    assert (len(estate.cloud.objects), stacks(estate)) == (1, {"network/dev"})


def a_copy_ahead_of_its_base(estate):
    """Only the copy has run the program that needs the ESC environment. Nothing starts a provider."""
    estate.service.set_environment("acme/shared/dev", {"size": "large"})
    estate.add_scope("network", 'export("size", "none")')
    estate.write("deploy/network/Pulumi.dev.yaml", "environment: [shared/dev]\n")
    estate.up("network/dev")
    estate.set_program("network", 'export("size", pulumi.Config().require("size"))')
    estate.deploy("dev --sandbox pr-6")


@service_only
def test_a_copy_counts_for_nothing(prepared):
    estate = prepared(a_copy_ahead_of_its_base)
    estate.write("deploy/network/Pulumi.prod.yaml", "config: {network:size: small}\n")
    estate.configure(promotion={"prod": "dev"})

    assert set(estate.cli("list dev --pending --json").steps) == {"network/dev"}
    assert estate.cli("deploy prod").refused_by == {"promotion"}


@service_only
def test_a_gates_advice_is_for_the_copy(prepared):
    estate = prepared(a_copy_ahead_of_its_base)
    estate.set_program("network", 'export("size", "small")')

    run = estate.cli("diff dev --sandbox pr-6 --expect-no-changes")

    assert run.reasons("no-changes").endswith("pulumi-pipeline deploy --step network/dev --sandbox pr-6")


def test_no_real_stack_is_offered_for_destroying(estate):
    estate.add_scope("network", stacks=("dev", "prod"))
    estate.git("rm", "-q", "deploy/network/Pulumi.prod.yaml")

    assert "destroy --step network/prod" in " ".join(estate.cli("diff --since HEAD").report["notes"])
    in_sandbox = estate.cli("diff --since HEAD --sandbox pr-7")
    assert (in_sandbox.code, "destroy" in in_sandbox.text) == (0, False)


@service_only
def test_a_reference_that_misses_the_relay_is_named(prepared):
    estate = prepared(a_copy_ahead_of_its_base)
    estate.add_scope("apps", 'export("read", reads("network", "dev").require_output("size"))', vault=True)
    first = estate.cli("apps deploy dev --sandbox pr-6")
    assert first.steps["apps/dev"]["outputs"]["values"] == {"read": "large"}

    # With another plugin on PATH, this keeps the relay out.
    run = estate.cli("apps diff dev --sandbox pr-6", env={"PULUMI_IGNORE_AMBIENT_PLUGINS": "true"})

    assert "reads acme/network/dev, and that reference couldn't be redirected" in run.reasons("sandbox")


@service_only
def test_a_copy_has_its_bases_environment_and_a_read_through_one_is_named(prepared):
    estate = prepared(a_copy_ahead_of_its_base)
    estate.add_scope("apps", "")
    opened = '{"fn::open::pulumi-stacks": {stacks: {network: {stack: network/dev}}}}'
    estate.write("deploy/apps/Pulumi.dev.yaml", f"environment: {{values: {{stacks: {opened}}}}}\n")

    assert estate.cli("network outputs dev --sandbox pr-6 --name size").stdout == "large\n"
    assert "apps/dev reads network/dev through an ESC environment. That can't be redirected" in " ".join(
        estate.cli("apps diff dev --sandbox pr-6").report["notes"]
    )


@service_only
def test_an_import_that_no_preview_shows_is_stopped_and_its_copy_outlives_the_branch(estate):
    late = 'Item("vpc", pulumi.ResourceOptions(import_="main"), name="main")'
    estate.add_scope("network", 'Item("vpc", name="main")')
    estate.up("network/dev")
    estate.git("checkout", "-q", "-b", "feature")
    estate.add_scope("apps", f'Item("first").uid.apply(lambda _: {late})')
    objects = estate.cloud.objects

    run = estate.cli("apps deploy dev --sandbox pr-8")

    assert (run.code, "about to import vpc" in run.steps["apps/dev"]["error"]) == (1, True)
    shutil.rmtree(estate.cache)
    job = estate.clone("job")
    assert not (job.root / "deploy/apps").exists()
    assert job.cli("destroy --sandbox pr-8 --yes").statuses == {"apps/dev": "ok"}
    assert (estate.cloud.objects, stacks(estate)) == (objects, {"network/dev"})


@service_only
def test_a_real_stack_with_a_copys_name_is_left_alone(estate):
    estate.add_scope("network", 'Group("vpc")', stacks=("dev", "dev-sbx-b"), vault=True)
    taken = estate.cli("deploy dev --sandbox b")
    assert (taken.code, "another stack already" in " ".join(taken.stderr.split())) == (2, True)

    assert estate.cli("deploy dev --sandbox a --until 1ms").code == 0
    job = estate.clone("job")
    estate.write("deploy/network/Pulumi.dev-sbx-a.yaml", "config: {}\n")
    assert estate.cli("deploy dev-sbx-a --allow checkout").code == 0

    assert job.cli("destroy --expired --yes").report["notes"] == ["No sandbox has expired."]


def test_a_copy_takes_nothing_that_a_stack_outside_the_sandbox_holds(estate):
    estate.add_scope("network", 'Item("zone", name="example", takes_over=True)', vault=True)
    estate.add_scope("apps", 'Item("web")', vault=True)
    estate.up("network/dev", "apps/dev")
    estate.set_program("apps", 'Item("own", name="example", takes_over=True)')

    refused = estate.cli("deploy --step apps/dev --sandbox pr-7")
    estate.deploy("--step apps/dev --sandbox pr-7 --allow sandbox")
    kept = estate.cli("destroy --sandbox pr-7 --yes")

    assert "the same `name` as example, which the base network/dev manages" in refused.reasons("sandbox")
    assert "apps/dev and network/dev both manage example" in kept.reasons("sandbox")
    assert (refused.code, kept.code, len(estate.cloud.contents)) == (3, 3, 2)


def test_a_copy_is_not_deleted_from_under_another_copy(estate):
    estate.add_scope("network", NETWORK, vault=True)
    estate.add_scope("apps", 'Item("web", mentions=[reads("network").require_output("vpc")])', vault=True)
    estate.up("network/dev", "apps/dev")
    estate.deploy("dev --sandbox pr-8")
    estate.set_program("network", NETWORK.replace('"vpc")\nexport', '"vpc", zone="b")\nexport'))

    refused = estate.cli("deploy --step network/dev --sandbox pr-8")
    estate.deploy("--step network/dev --downstream --sandbox pr-8")

    assert "--step network/dev --downstream --sandbox pr-8" in refused.reasons("output-in-use")
    assert estate.cloud.mutations[-2:] == ["update apps/dev-sbx-pr-8/web", "delete network/dev-sbx-pr-8/vpc"]
