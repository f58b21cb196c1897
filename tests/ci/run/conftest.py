from functools import partial

import pytest

from pulumi_pipeline.ci.hosts import github
from pulumi_pipeline.repository import git
from tests.ci.hosts.github import GitHub
from tests.ci.hosts.gitlab import GitLab
from tests.ci.run.support import lay_out_python_steps


@pytest.fixture(params=[GitHub, GitLab], ids=["github", "gitlab"])
def host_type(request):
    """Parametrize `host_type` in a test that is for one host."""
    return request.param


@pytest.fixture
def forge(host_type, repo, monkeypatch):
    """A host whose jobs run in this process."""
    monkeypatch.setattr(github, "Github", partial(github.Github, seconds_between_writes=None))
    monkeypatch.setattr(git, "_ENVIRONMENT", dict(git._ENVIRONMENT))
    found = host_type(repo)
    yield found
    found.stop()


@pytest.fixture
def team(forge):
    """The host, with the Python steps `web/dev` and `db/dev` on the real engine."""
    lay_out_python_steps(forge.repo)
    return forge
