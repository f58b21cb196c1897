"""The relay's parts, against an engine that is only a function or a loopback server."""

import threading
from contextlib import closing

import grpc
import pytest
from pulumi.runtime.proto import resource_pb2

from pulumi_pipeline.model.plan import Plan, PlannedResource
from pulumi_pipeline.pulumi_cli.event_types import EngineStep, State
from pulumi_pipeline.pulumi_cli.operations.recording import ApplyConstraints, Recording, Registration, Stop
from pulumi_pipeline.pulumi_cli.relay import binding as binding_module
from pulumi_pipeline.pulumi_cli.relay.binding import BAILED, Binding
from pulumi_pipeline.pulumi_cli.relay.monitor import SERVICE, Monitor
from pulumi_pipeline.pulumi_cli.relay.proxy import Proxy
from pulumi_pipeline.pulumi_cli.relay.server import Server, connect
from pulumi_pipeline.pulumi_cli.state.export import Resource

REGISTER = f"{SERVICE}/RegisterResource"
URN = "urn:pulumi:dev::data::a:b:C::db"
OPTIONS = {"aliases": set(), "import": "", "deleteBeforeReplace": False, "retainOnDelete": False}


def registration(name="db"):
    return resource_pb2.RegisterResourceRequest(type="a:b:C", name=name, custom=True).SerializeToString()


def unchanged_up(*state):
    """Run a program that registers `db` under a plan that changes nothing. Give the binding and its reply."""
    plan = Plan(all_resources=(PlannedResource("same", URN, "a:b:C", "db", {}, {}, "id-1", URN),))
    recording = Recording({"a:b:C::db": Registration({}, OPTIONS)}, {})
    constraints = ApplyConstraints(plan, recording, "deletes", False)
    binding = Binding(constraints, lambda: list(state), lambda urn: True, lambda: False, is_copy=False)

    def program():
        answer = resource_pb2.RegisterResourceResponse(urn=URN, id="id-1").SerializeToString()
        binding.interceptors()[REGISTER](registration(), lambda sent: answer)
        return b""

    return binding, lambda: binding.run("127.0.0.1:0", program)


@pytest.mark.parametrize(
    ("more", "stop"),
    [
        ({"pending_replacement": True}, None),
        ({"view_of": URN}, None),
        ({"snippet_id": "s"}, None),
        ({"external": True}, None),
        ({}, Stop("delete", "db-2")),
        ({"delete": True}, Stop("delete old copy", "db-2")),
    ],
)
def test_the_deletes_are_judged_with_no_event_at_all(more, stop):
    other = Resource(f"{URN}-2", "a:b:C", "id-2", True, **more)
    binding, run = unchanged_up(Resource(URN, "a:b:C", "id-1", True), other)

    assert (run(), binding.stopped_for) == (BAILED if stop else b"", stop)


@pytest.mark.parametrize(
    ("op", "stop"), [("same", None), ("create-replacement", Stop("delete replaced", "db"))]
)
def test_an_event_that_is_needed_is_awaited_however_late(monkeypatch, op, stop):
    """A resource whose stored import id is being cleared has no guard against a replace."""
    binding, run = unchanged_up(Resource(URN, "a:b:C", "id-1", True, import_id="stale"))
    hours = []

    class SlowLog:
        monotonic = staticmethod(lambda: 3600 * len(hours))

        @staticmethod
        def sleep(seconds):
            hours.append(1)
            if len(hours) == 5:
                binding.hear(EngineStep(op, URN, "a:b:C", State(URN)))

    monkeypatch.setattr(binding_module, "time", SlowLog)

    assert (run(), binding.stopped_for, len(hours)) == (BAILED if stop else b"", stop, 5)


class Engine(Server):
    """Answers each call once `is_open` is set."""

    def __init__(self):
        self.is_open, self.headers = threading.Event(), {}
        super().__init__()

    def service(self, details):
        self.headers = dict(details.invocation_metadata)
        return grpc.unary_unary_rpc_method_handler(lambda sent, context: self.is_open.wait() and b"")


@pytest.mark.slow
def test_a_burst_of_registrations_all_get_through():
    monitor = Monitor()
    with (
        closing(Engine()) as engine,
        closing(Proxy(engine.address, monitor.interceptors())) as proxy,
        connect(proxy.address) as channel,
    ):
        calls = [channel.unary_unary(REGISTER).future(registration(f"r{n}")) for n in range(5000)]
        engine.is_open.set()
        codes = {call.code() for call in calls}

    assert (codes, len(monitor.registrations)) == ({grpc.StatusCode.OK}, 5000)


@pytest.mark.parametrize(
    ("agent", "sent", "runtime"),
    [
        ("grpc-node-js/1.8", None, "nodejs"),
        ("grpc-node-js/1.8", "other", "other"),
        ("grpc-go/1.6", None, None),
    ],
)
def test_pulumi_can_still_tell_a_nodejs_sdk(agent, sent, runtime):
    options = [("grpc.primary_user_agent", agent), ("grpc.enable_http_proxy", 0)]
    with closing(Engine()) as engine, closing(Proxy(engine.address, {})) as proxy:
        engine.is_open.set()
        with grpc.insecure_channel(proxy.address, options) as channel:
            channel.unary_unary(REGISTER)(b"", metadata=[("pulumi-runtime", sent)] if sent else [])

    assert engine.headers.get("pulumi-runtime") == runtime
