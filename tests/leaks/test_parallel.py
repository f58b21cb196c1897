import gc
import os

import pytest

from pulumi_pipeline.leaks.parallel import map_batches
from pulumi_pipeline.leaks.scans import scan_files
from pulumi_pipeline.model.errors import PipelineError
from tests.leaks.samples import TOKEN

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)


def test_many_files_give_every_finding_in_order(clone):
    for number in range(1000):
        clone.write(f"{number:04}.txt", TOKEN if number % 333 == 0 else "clean")
    clone.git("add", ".")

    report = scan_files(clone.root)

    assert [finding.path for finding in report.findings] == ["0000.txt", "0333.txt", "0666.txt", "0999.txt"]
    assert report.scanned == 1000


def test_a_process_that_dies_is_no_clean_scan():
    # `os._exit` ends each process that is given a batch.
    with pytest.raises(PipelineError, match="not every file was scanned"):
        map_batches(os._exit, OnesOnly())


class OnesOnly:
    def __len__(self):
        return 1000

    def __getitem__(self, batch):
        return 1


FINALIZED = []


class Garbage:
    def __del__(self):
        FINALIZED.append(os.getpid())


def finalized_here(batch):
    gc.collect()
    return FINALIZED.count(os.getpid())


def test_a_process_runs_no_finalizer_of_its_parents_garbage():
    gc.disable()
    try:
        cycle = Garbage()
        cycle.itself = cycle
        del cycle

        assert set(map_batches(finalized_here, range(1000))) == {0}
    finally:
        gc.enable()
