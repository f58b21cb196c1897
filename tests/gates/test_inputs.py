import hashlib
import json
import threading
from datetime import UTC, datetime, timedelta

import pytest

from pulumi_pipeline import Published
from pulumi_pipeline.extensions import inputs
from pulumi_pipeline.gates.inputs import objections
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.workspace.config.keys import Input

DEV = "deploy --step app/dev"
DIGEST = f"sha256:{hashlib.sha256(b'ann').hexdigest()}"
NOON = datetime(2026, 1, 31, 12, tzinfo=UTC)
TENANTS = {"name": "tenants", "path": "inputs/tenants.txt", "source": "file:published.json", "max_age": "24h"}


def publish(estate, hours_ago=1, **config):
    moment = datetime.now(UTC) - timedelta(hours=hours_ago)
    said = {"digest": DIGEST, "published_at": moment.isoformat(), "revision": "r7"}
    estate.write("published.json", json.dumps(said))
    estate.configure(**{"inputs": [TENANTS | {"stacks": ["app/*", "web/*"]}]} | config)
    estate.write("inputs/tenants.txt", "ann")


def test_a_copy_that_is_not_the_published_one_cannot_be_waived(estate, steps):
    publish(estate)
    assert estate.cli(DEV).gates_that("passed") == {"inputs", "checkout", "hold"}
    estate.write("inputs/tenants.txt", "stale")

    run = estate.cli(f"{DEV} --allow inputs")

    assert (run.code, run.refused_by) == (3, {"inputs"})
    assert "revision r7" in run.reasons("inputs")
    assert estate.cli("diff --step app/dev --expect-no-changes").refused_by == {"inputs"}
    plain = estate.cli("diff --step app/dev")
    assert (plain.code, plain.gates_that("warned")) == (0, {"inputs"})
    assert estate.cli("deploy --step db/dev").code == 0
    assert estate.cli("destroy --step app/dev --yes").code == 0


def test_age_refuses_and_can_be_waived(estate, steps):
    publish(estate, hours_ago=50)

    refused = estate.cli(DEV)
    waived = estate.inv(f"{DEV} --allow-stale-inputs")

    assert refused.refused_by == {"inputs"}
    assert "2d02h ago" in refused.reasons("inputs")
    assert (waived.code, waived.gates_that("waived")) == (0, {"inputs"})
    assert steps.take_ran() == ["app/dev"]


def test_an_input_is_hashed_again_before_each_step(estate, steps):
    publish(estate, needs={"web/dev": ["app/dev"]})

    run = estate.cli("deploy --step web/dev", env=steps.during("app/dev", "echo bob > inputs/tenants.txt"))

    assert (run.code, run.refused_by) == (3, {"inputs"})
    assert (run.statuses, steps.take_ran()) == ({"app/dev": "ok", "web/dev": "refused"}, ["app/dev"])


def test_a_publication_during_a_long_run_refuses_the_later_steps(estate, steps, monkeypatch):
    monkeypatch.setattr("pulumi_pipeline.gates.inputs._FRESH_SECONDS", 0)
    publish(estate, needs={"web/dev": ["app/dev"]})
    newer = hashlib.sha256(b"ann, bob").hexdigest()
    estate.write("newer.json", (estate.root / "published.json").read_text().replace(DIGEST[7:], newer))
    publishing = steps.during("app/dev", "cp newer.json published.json")

    run = estate.cli("deploy --step web/dev --allow checkout", env=publishing)

    assert (run.code, run.refused_by) == (3, {"inputs"})
    assert (run.statuses, steps.take_ran()) == ({"app/dev": "ok", "web/dev": "refused"}, ["app/dev"])


def test_a_descriptor_that_cannot_be_read_refuses_protected_steps_and_warns_of_others(estate, steps):
    publish(estate, protected_stacks=["*/prod"], inputs=[TENANTS | {"source": "file:nowhere.json"}])

    dev = estate.cli(DEV)

    assert (dev.code, dev.gates_that("warned")) == (0, {"inputs"})
    assert "nowhere.json can't be read" in dev.text
    assert estate.cli("deploy --step app/prod --allow inputs").refused_by == {"inputs"}


def test_a_scheme_needs_a_resolver_which_is_asked_once_in_a_short_run(estate, steps):
    publish(estate, inputs=[TENANTS | {"source": "registry:tenants", "max_age": "0"}])
    unknown = estate.cli(DEV)
    assert unknown.code == 2
    assert "input_resolvers" in unknown.stderr
    steps.extend(
        "def look_up(source):\n"
        "    print('asked for', source)\n"
        f"    return Published({DIGEST!r})\n"
        "extras = {'input_resolvers': {'registry': look_up}}"
    )

    run = estate.cli("deploy --stack dev --json")

    assert (run.code, run.stderr.count("asked for registry:tenants")) == (0, 1)
    assert "inputs" in run.gates_that("passed")


def read(folder, content):
    (folder / "published.json").write_bytes(content)
    return inputs.read_published(folder, Input(**TENANTS), {})


@pytest.mark.parametrize(
    ("moment", "encoding"),
    [
        ("2026-01-31T12:00:00Z", "utf-8-sig"),
        ("2026-01-31t12:00:00.000000000z", "utf-16"),
        ("2026-01-31 14:00:00+02:00", "utf-8"),
        ("2026-01-31T12:00:00", "utf-8"),
    ],
)
def test_a_descriptor_means_the_same_however_it_was_saved(tmp_path, moment, encoding):
    text = json.dumps({"digest": DIGEST.upper(), "published_at": moment, "revision": 7, "more": 1}, indent=1)

    assert read(tmp_path, text.replace("\n", "\r\n").encode(encoding)) == Published(DIGEST, NOON, "7")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not valid JSON"),
        ("[]", "not a JSON object"),
        ('{"digest": "abc"}', "sha256:<hex>"),
        (json.dumps({"digest": DIGEST, "published_at": "01/02/2026"}), "not a time like"),
        (json.dumps({"digest": DIGEST, "published_at": 1769860800}), "not a time like"),
    ],
)
def test_a_bad_descriptor_names_the_cause(tmp_path, content, cause):
    with pytest.raises(PipelineError, match=cause):
        read(tmp_path, content.encode())


@pytest.mark.parametrize(
    ("resolver", "cause"),
    [
        (lambda source: 1 / 0, "raised ZeroDivisionError"),
        (lambda source: {"digest": DIGEST}, "must return a Published"),
        (lambda source: Published(DIGEST, "yesterday"), "not as a datetime"),
    ],
)
def test_a_bad_resolver_names_the_cause(tmp_path, resolver, cause):
    with pytest.raises(PipelineError, match=cause):
        inputs.read_published(tmp_path, Input(**TENANTS), {"file": resolver})


def test_a_resolver_that_hangs_is_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "RESOLVER_TIMEOUT", 0.1)
    over = threading.Event()

    with pytest.raises(PipelineError, match="no answer"):
        inputs.read_published(tmp_path, Input(**TENANTS), {"file": lambda source: over.wait()})
    over.set()


@pytest.mark.parametrize("protected", [False, True])
@pytest.mark.parametrize("moment", [None, NOON + timedelta(days=1)])
def test_an_age_that_cannot_be_told_never_passes(moment, protected):
    found = objections(Input(**TENANTS), Published(DIGEST, moment), DIGEST, NOON, protected)

    assert [each.refuses for each in found] == [protected]


def test_a_missing_copy_cannot_be_waived():
    found = objections(Input(**TENANTS), Published(DIGEST, NOON), None, NOON, protected=False)

    assert [(each.refuses, each.waivable) for each in found] == [(True, False)]
