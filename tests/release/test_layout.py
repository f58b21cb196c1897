"""The source stays easy to find one's way in."""

import sys
from collections import Counter
from pathlib import Path

import pulumi_pipeline

PACKAGE = Path(pulumi_pipeline.__file__).parent
MODULES = [
    file for file in PACKAGE.rglob("*.py") if not file.name.startswith("__") and "sample" not in file.parts
]


def test_no_folder_has_more_than_twenty_modules():
    folder, size = Counter(file.parent for file in MODULES).most_common(1)[0]

    assert size <= 20, folder


def test_nothing_is_named_like_a_standard_module():
    names = {part for file in MODULES for part in file.relative_to(PACKAGE).with_suffix("").parts}

    assert "cutover" in names
    assert names & sys.stdlib_module_names == set()
