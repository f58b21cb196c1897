"""The cache goes, or a report can't be written, in the middle of a run."""

import json
import shutil
import stat

from tests.support.cloud import wait_until
from tests.support.estates import one_stack

PRINTED = "-".join(["printed", "by", "the", "program"])


def test_a_deploy_outlives_its_cache_and_the_folder_of_one_report(prepared):
    estate = prepared(one_stack)
    estate.set_program("network", 'Thing("main", size=2)')
    estate.cloud.stall("update network/dev/main")
    run = estate.start("pulumi-pipeline", "deploy --all --report ../gone/plan.md")
    estate.cloud.wait_for("update network/dev/main")

    shutil.rmtree(estate.cache)
    (estate.base / "gone").write_text("A file is in the way.")
    estate.cloud.mend()
    run.finish()

    assert (run.statuses, run.operations("network/dev")) == ({"network/dev": "ok"}, {"main": "update"})
    assert run.gates_that("warned") == set()
    assert (run.code, "gone/plan.md can't be written" in run.stderr) == (1, True)
    (log,) = estate.cache.rglob("*.log")
    assert stat.S_IMODE(log.parent.stat().st_mode) == 0o700


def test_the_next_run_removes_what_a_killed_one_left_unmasked(prepared):
    estate = prepared(one_stack)
    estate.write("deploy/other/Pulumi.yaml", "name: other\nruntime: python\n")
    estate.write("deploy/other/Pulumi.dev.yaml", "")
    estate.set_program("network", f'Thing("main", size=2)\nprint("{PRINTED}", flush=True)')
    estate.cloud.stall("update network/dev/main")

    def is_left_after_another_run():
        assert estate.cli("destroy --step other/dev --yes").code == 0
        return any(PRINTED.encode() in content for content in estate.snapshot(estate.cache).values())

    run = estate.start("pulumi-pipeline", "deploy --step network/dev")
    estate.cloud.wait_for("update network/dev/main")
    run.process.kill()
    run.finish()
    assert is_left_after_another_run(), "Pulumi still writes there."

    estate.cloud.mend()
    wait_until(lambda: not estate.processes, "Pulumi to end")
    assert not is_left_after_another_run()


def test_json_to_a_full_disk_fails_and_the_report_is_still_written(estate):
    estate.add_scope("network")

    with open("/dev/full", "w") as full:
        runs = [
            estate.cli(line, stdout=full)
            for line in ("destroy --all --yes --json --report ../done.json", "list --json")
        ]

    assert [(run.code, "No space left on device" in run.stderr) for run in runs] == [(1, True)] * 2
    assert json.loads((estate.base / "done.json").read_text())["ok"]
