"""What a reviewed change covers, beyond its values."""

import pytest

from pulumi_pipeline.gates.approved import unreviewed_changes
from tests.ci.support import change

ENV = {"properties": ("env",), "values": {"env": {"KEY": "[secret]", "MODE": "b"}}}


@pytest.mark.parametrize(
    ("reviewed", "now", "excess"),
    [
        (change("forget", "db"), change("delete", "db"), "the review showed forget"),
        (change("move", "db"), change("delete", "db"), "the review showed move"),
        (change("replace", "db", retained=True), change("replace", "db"), "no longer kept"),
        (change("update", "db"), change("update", "db", options={"protect": False}), "option protect"),
        (change("update", "db"), change("update", "db", options={"provider": "other"}), "option provider"),
        (change("create", "db", options={"protect": True}), change("create", "db"), "without the option"),
        (
            change("import", "db", options={"import": "one"}),
            change("import", "db", options={"import": "two"}),
            "option import",
        ),
        (
            change("update", "db", **ENV),
            change("update", "db", changed_secrets=("env.KEY",), **ENV),
            "env.KEY",
        ),
    ],
)
def test_what_a_review_does_not_cover(reviewed, now, excess):
    [(_, how)] = unreviewed_changes([reviewed], [now])

    assert excess in how
    assert not list(unreviewed_changes([now], [now]))


def test_a_forget_does_less_than_the_delete_that_was_reviewed():
    assert not list(unreviewed_changes([change("delete", "db")], [change("forget", "db")]))
