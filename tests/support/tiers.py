"""Sorts the tests into two tiers, by giving the `slow` mark to those that run real Pulumi.

A test is slow if it is marked so, or if it takes a fixture that stands for real Pulumi or pre-commit. The
`story` mark keeps one such test for each feature in the quick tier.
"""

import pytest

_COSTLY_FIXTURES = {"estate", "prepared", "published_hooks"}
# With these, the gates' tests get an `estate` that starts no Pulumi.
_IN_PROCESS_FIXTURES = {"steps", "in_process"}


def is_slow(fixtures, marks):
    if "slow" in marks or "story" in marks:
        return "slow" in marks
    return bool(_COSTLY_FIXTURES & fixtures and not _IN_PROCESS_FIXTURES & fixtures)


def mark_slow_tests(items):
    for item in items:
        if is_slow(set(item.fixturenames), {mark.name for mark in item.iter_markers()}):
            item.add_marker(pytest.mark.slow)
