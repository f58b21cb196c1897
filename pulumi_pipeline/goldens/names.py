"""The names by which the plugin and the tests that it serves find each other's things."""

import pytest

UPDATE_FLAG = "--update-goldens"
DROP_FLAG = "--drop-protected"
SUITE_ATTRIBUTE = "pulumi_golden_suite"
NOTE_PROPERTY = "pulumi_goldens"
AWS_ENDPOINT = pytest.StashKey[str]()
