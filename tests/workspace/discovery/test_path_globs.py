import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.workspace.config.path_globs import PathGlobs


def test_steps_match_side_by_side():
    globs = PathGlobs(["lib/**", "*.py"])

    with ThreadPoolExecutor(8) as pool:
        counts = pool.map(lambda _: sum(globs.match("lib/a/b.ts") for _ in range(3000)), range(8))

    assert list(counts) == [3000] * 8


def test_a_name_that_is_not_utf_8_matches():
    assert PathGlobs(["lib/**"]).match(os.fsdecode(b"lib/caf\xe9"))


@pytest.mark.parametrize("glob", ["[z-a].py", "lib\\"])
def test_a_broken_glob_is_named(glob):
    with pytest.raises(PipelineError, match="is not a valid path glob"):
        PathGlobs([glob])


def test_a_row_of_stars_is_one_and_too_many_apart_are_refused():
    globs = PathGlobs(["*" * 40 + ".py"])

    assert (globs.match("lib/a.py"), globs.match("a" * 200)) == (True, False)
    with pytest.raises(PipelineError, match="over 6 `\\*` in one name"):
        PathGlobs(["*?" * 7])
