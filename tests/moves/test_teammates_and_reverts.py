"""A move loses nothing to what others do meanwhile, or to a revert halfway."""

import shutil
from pathlib import Path

import pytest

from tests.engine.test_terminal import Terminal
from tests.moves.support import items, move_the_code, zone_in_network
from tests.moves.test_moves import KILLER, holders_of_the_zone
from tests.support.service import both_backends


@pytest.mark.parametrize("act", ["hold", "deploy"])
def test_a_move_stops_for_what_a_teammate_did_while_the_question_waited(prepared, act):
    estate = prepared(zone_in_network)
    teammate = estate.clone("teammate")
    move_the_code(estate, needs={"apps/*": ["network/{stack}"]})
    terminal = Terminal(estate, "deploy --stack dev")
    terminal.wait_for(r"\[y/N\]")

    if act == "hold":
        assert teammate.cli("hold --step apps/dev --why testing").code == 0
    else:
        program = teammate.root / "deploy/apps/__main__.py"
        program.write_text(program.read_text() + 'Item("theirs")\n')
        teammate.pulumi("apps/dev", "up", "--yes", "--skip-preview")

    assert terminal.answer("[y/N]", "y").finish() == 1
    assert "Nothing was moved" in terminal.text
    assert holders_of_the_zone(estate) == ["network/dev"]
    assert ("theirs" in items(estate, "apps/dev")) == (act == "deploy")


@both_backends
def test_a_stopped_move_is_reported_and_pending_and_its_revert_moves_it_back(prepared):
    estate = prepared(zone_in_network)
    move_the_code(estate)
    shim = estate.base / "shim/pulumi"
    shim.parent.mkdir()
    real = Path(shutil.which("pulumi"))
    shim.write_text(
        KILLER.format(count=shim.with_name("count"), number=1, when="before", signal="TERM", pulumi=real)
    )
    shim.chmod(0o755)

    stopped = estate.start(
        "pulumi-pipeline", "deploy dev", {"PATH": f"{shim.parent}:{estate.env['PATH']}"}
    ).finish()
    estate.git("revert", "--no-edit", "HEAD")
    estate.push()
    status, refused = estate.cli("status --json"), estate.cli("deploy --pending")

    assert (stopped.code, "Nothing was changed" in stopped.text) == (130, False)
    assert "Moved 2 resources from network/dev to apps/dev" in str(stopped.report)
    assert [step["result"] for step in status.steps.values()] == ["unfinished"] * 2
    assert (refused.refused_by, set(refused.steps)) == ({"move"}, {"network/dev", "apps/dev"})

    advice = refused.reasons("move")
    entry = advice[advice.index("moved:") :].splitlines()[:2]
    estate.write(".pulumi-pipeline.yaml", "\n".join(["scopes_dir: deploy", *entry, ""]))
    estate.push()
    estate.deploy("--pending")

    assert (holders_of_the_zone(estate), estate.cloud.mutations) == (["network/dev"], [])
    assert estate.cli("list --pending --json").steps == {}
