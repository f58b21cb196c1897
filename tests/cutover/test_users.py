"""Who uses a deleted object, as read from states that are shaped like those of real providers."""

import base64
from datetime import datetime, timedelta

import pytest

from pulumi_pipeline.cutover.loss import doomed_records, loss_of
from pulumi_pipeline.cutover.users import UserSearch
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.model.history import RunMark
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import STACK_TYPE, ResourceChange
from tests.cutover.machine.model_pulumi import REFERENCE, name_of, urn
from tests.cutover.machine.model_world import ModelWorld
from tests.deployed.test_labels import ARN, SUBNET

READS_A = urn("b", REFERENCE, "organization/a/dev")
SERVICE = "kubernetes:core/v1:Service"


def record(name, id, inputs=None, outputs=None, *, kind="x:index:Thing", scope="a", **more):
    values = {"inputs": inputs or {}, "outputs": (inputs or {}) | (outputs or {})}
    return {"urn": urn(scope, kind, name), "type": kind, "id": id, "custom": True, **values, **more}


class Stacks:
    """A producer `a`, and a stack `b` that may use what it deletes."""

    def __init__(self, monkeypatch):
        self.world = ModelWorld(monkeypatch)
        self.world.start({}, "ab")
        self.cleared = {}

    def write(self, scope, records, outputs, *, succeeded=True, message=""):
        root = {"urn": urn(scope, STACK_TYPE, scope), "type": STACK_TYPE, "outputs": outputs}
        self.world.backend.write(scope, [root, *records])
        self.world.backend.end(scope, "update", succeeded, message, False)

    def producer(self, *records, outputs=None, awaited=""):
        self.outputs = outputs or {}
        mark = RunMark("1", "deploy", awaited=awaited).stamp()
        self.write("a", records, self.outputs, succeeded=not awaited, message=mark)

    def consumer(self, value, *, reads=True):
        reference = {"urn": READS_A, "type": REFERENCE, "id": "organization/a/dev", "external": True}
        reference["outputs"] = {"outputs": self.outputs}
        sources = {"value": [READS_A] * reads}
        web = record("web", "web", {"value": value}, scope="b", propertyDependencies=sources)
        self.write("b", [*[reference] * reads, web], {})

    def users(self, doomed, new_outputs=None, trial=None):
        deployed, stacks = Deployed(self.world.pipeline), self.world.pipeline.stacks
        is_old = doomed.get("delete", False)
        change = ResourceChange(
            "delete", doomed["urn"], doomed["type"], name_of(doomed), id=doomed["id"], old_copy=is_old
        )
        plan = Plan((change,), self.outputs, self.outputs | (new_outputs or {}))
        records = doomed_records(deployed, stacks["a/dev"], [change])
        others = [deployed.inventory.summary(stacks["b/dev"])]
        loss = loss_of(deployed, stacks["a/dev"], plan, records, others)
        search = UserSearch(deployed, deployed.edges.readers(stacks.values()), loss, self.cleared, trial)
        return [user.stack for user in search.users()]


@pytest.fixture
def stacks(monkeypatch):
    return Stacks(monkeypatch)


@pytest.mark.parametrize(("revision", "users"), [(3, ["b/dev"]), (4, [])])
def test_only_the_old_revision_of_a_task_is_deleted(stacks, revision, users):
    old = record("task", "web", {"family": "web"}, {"arn": f"{ARN}:3"}, delete=True)
    new = record("task", "web", {"family": "web"}, {"arn": f"{ARN}:4"})
    stacks.producer(new, old, outputs={"task": f"{ARN}:4"}, awaited="b/dev")
    stacks.consumer(f"{ARN}:{revision}")

    assert stacks.users(old) == users


@pytest.mark.parametrize("name", ["orders-v2", "orders.fifo"])
@pytest.mark.parametrize("has_moved", [False, True])
def test_a_new_name_that_extends_the_old_one_is_no_use_of_it(stacks, name, has_moved):
    new_arn = ARN.replace("orders", name)
    old = record("queue", "orders", {"name": "orders"}, {"arn": ARN}, delete=True)
    new = record("queue", name, {"name": name}, {"arn": new_arn})
    stacks.producer(new, old, outputs={"queue": new_arn}, awaited="b/dev")
    stacks.consumer(new_arn if has_moved else ARN)

    assert stacks.users(old) == ([] if has_moved else ["b/dev"])


def test_a_chosen_name_that_a_consumer_kept_through_its_deploy_is_still_used(stacks):
    old = record("queue", "orders", {"name": "orders"}, delete=True)
    stacks.producer(record("queue", "sales", {"name": "sales"}), old, outputs={"q": "sales"}, awaited="b/dev")
    stacks.consumer("orders")

    assert stacks.users(old) == ["b/dev"]


def test_an_output_that_keeps_its_value_still_names_the_object(stacks):
    service = record("api", "shop/api", {"metadata": {"name": "api", "namespace": "shop"}}, kind=SERVICE)
    stacks.producer(service, outputs={"name": "api"})
    stacks.consumer("api")

    assert stacks.users(service) == ["b/dev"]


def test_an_output_that_names_a_namesake_does_not(stacks):
    logs = record("logs", "orders", {"name": "orders"}, kind="x:index:LogGroup")
    queue = record("queue", "queues/orders", {"name": "orders"}, {"arn": ARN})
    stacks.producer(logs, queue, outputs={"queue": ARN})
    stacks.consumer(ARN)

    assert stacks.users(logs) == []


@pytest.mark.parametrize(("kind", "users"), [("x:index:Thing", []), ("x:index:Instance", ["b/dev"])])
def test_an_address_outlives_its_object_only_in_another_of_its_type(stacks, kind, users):
    address = {"endpoint": "a1b2c3d4.example.com"}
    one = record("one", "one", {}, address)
    stacks.producer(one, record("other", "other", {}, address, kind=kind), outputs=address)
    stacks.consumer(address["endpoint"])

    assert stacks.users(one) == users


def test_a_name_is_not_borrowed_because_another_stack_has_an_object_so_called(stacks):
    prefix = record("prefix", "p", kind="x:index:Prefix")
    queue = record("queue", "web", {"name": "web"}, propertyDependencies={"name": [prefix["urn"]]})
    stacks.producer(prefix, queue, outputs={"queue": "web"})
    stacks.consumer("web")

    assert stacks.users(queue, {"queue": "shop"}) == ["b/dev"]


def test_a_policy_does_not_take_its_bucket_with_it(stacks):
    bucket = record("bucket", "assets", {"bucket": "assets"}, kind="x:index:Bucket")
    policy = record(
        "policy", "assets", {"bucket": "assets"}, propertyDependencies={"bucket": [bucket["urn"]]}
    )
    stacks.producer(bucket, policy, outputs={"bucket": "assets"})
    stacks.consumer("assets")

    assert stacks.users(policy) == []


def test_an_id_that_was_looked_up_is_found_in_base64(stacks):
    stacks.producer(subnet := record("subnet", SUBNET))
    stacks.consumer(base64.b64encode(f"#!/bin/sh\nattach {SUBNET}\n".encode()).decode(), reads=False)

    assert stacks.users(subnet) == ["b/dev"]


@pytest.mark.parametrize(("other", "users"), [("nginx", []), (SUBNET[::-1], ["b/dev"])])
def test_the_constants_in_a_spec_raise_no_doubt(stacks, other, users):
    stacks.producer(subnet := record("subnet", SUBNET), outputs={"subnet": SUBNET, "domain": "example.com"})
    stacks.consumer({"host": "shop.example.com", "containers": [{"image": other}]})

    assert stacks.users(subnet, {"subnet": "another"}) == users


def test_a_trial_of_one_delete_does_not_undo_that_of_another(stacks):
    one, other = record("one", SUBNET), record("other", "subnet-9f8e7d6c")
    stacks.producer(one, other, outputs={"one": one["id"], "other": other["id"]})
    stacks.consumer("of unknown origin")
    assert stacks.users(one) == ["b/dev"]

    for each in (one, other):
        assert stacks.users(each, trial=lambda stack, suspects: False) == []

    assert stacks.users(one) == stacks.users(other) == []


@pytest.mark.parametrize(
    ("message", "is_pending"),
    [
        ("", True),
        (RunMark("1", "refresh", hides_write=True).stamp(), True),
        (RunMark("1", "refresh").stamp(), False),
    ],
)
def test_a_refresh_may_hide_a_killed_update_unless_ours_saw_none(stacks, message, is_pending):
    stacks.world.backend.end("a", "refresh", True, message, False)
    deployed = Deployed(stacks.world.pipeline)

    assert ("a/dev" in stacks.world.pending()) == is_pending
    assert deployed.has_caught_up(deployed.pipeline.stacks["a/dev"]) != is_pending


@pytest.mark.parametrize(("seconds", "is_pending"), [(1.1, False), (2, True)])
def test_an_updates_own_last_write_may_come_just_after_its_recorded_end(stacks, seconds, is_pending):
    backend = stacks.world.backend
    end = datetime.fromisoformat(backend.histories["b"][0]["endTime"])
    backend.states["b"]["manifest"]["time"] = (end + timedelta(seconds=seconds)).isoformat()

    assert ("b/dev" in stacks.world.pending()) == is_pending
