"""A step that fails on a full disk says so."""

import shutil

from pulumi_pipeline.system.disk import full_disk_advice

FULL_CACHE = """
import os, shutil
from pulumi_pipeline import namespace

measure = shutil.disk_usage
is_cache = lambda folder: str(folder).startswith(os.environ["XDG_CACHE_HOME"])
shutil.disk_usage = lambda folder: measure(folder)._replace(free=0) if is_cache(folder) else measure(folder)
ns = namespace()
"""


def test_only_a_folder_on_a_full_disk_is_named(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    sizes = {"roomy": (9 << 30, 1 << 30), "unmeasured": (0, 0), "full": (9 << 30, 4096)}
    folders = [tmp_path / name for name in sizes]
    for folder in folders:
        folder.mkdir()
    monkeypatch.setattr(
        shutil,
        "disk_usage",
        lambda folder: usage._replace(total=sizes[folder.name][0], free=sizes[folder.name][1]),
    )

    assert full_disk_advice([tmp_path / "missing", *folders[:2]]) == ""
    assert full_disk_advice(folders).startswith(f"The disk that holds {folders[2]} is full.")


def test_a_failed_preview_names_the_full_disk(estate):
    estate.add_scope("network", "raise SystemExit(1)", vault=True)
    estate.set_tasks(FULL_CACHE)

    run = estate.inv("diff --all")

    assert f"The disk that holds {estate.cache}" in run.steps["network/dev"]["error"]
