"""Who runs a command, for the record."""

import os

from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.repository.holds import current_person


def who_runs(git: Git) -> str:
    """In CI, whoever set the job off."""
    actors = (
        os.environ.get(name) for name in ("GITHUB_TRIGGERING_ACTOR", "GITHUB_ACTOR", "GITLAB_USER_LOGIN")
    )
    if actor := next(filter(None, actors), None):
        return f"{actor} through CI"
    person = current_person(git)
    return "CI" if person.ci else person.name
