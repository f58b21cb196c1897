"""A language host searches a project's packages for plugins once in a run, not in every operation."""

import sys
from pathlib import Path
from types import SimpleNamespace

from pulumi_pipeline.pulumi_cli.program.required_plugins import RequiredPlugins


def counting_searches(estate):
    python, searches = estate.base / "python", estate.base / "searches"
    python.write_text(f'#!/bin/sh\n[ "$3" = list ] && echo >> {searches}\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    estate.env["PULUMI_PYTHON_CMD"] = str(python)
    return lambda: len(searches.read_text())


def test_a_projects_stacks_share_one_search_until_a_plan_is_stale(estate):
    estate.add_scope("network", 'export("cidr", "10.0")', ("dev", "qa"), vault=True)
    estate.up("network/dev", "network/qa")
    searches = counting_searches(estate)

    assert (estate.cli("deploy --all").code, searches()) == (0, 1)

    estate.set_tasks(
        "from pulumi_pipeline import namespace, step\n"
        "ns = namespace(steps=[step('install', 'dev')(lambda context: None)])\n"
    )
    estate.configure(needs={"network/dev": ["install/dev"]})
    assert (estate.cli("deploy dev").code, searches()) == (0, 3)


def test_an_answer_serves_only_the_same_environment_and_gos_empty_one_serves_nobody():
    project = SimpleNamespace(directory=Path("network"), runtime="go")
    dev, qa = (SimpleNamespace(project=project, env={"GOFLAGS": f"-tags={tag}"}) for tag in ("dev", "qa"))
    plugins, hosts = RequiredPlugins(), iter([b"", b"aws", b"gcp"])

    def answer(stack):
        return plugins.answer(stack, "GetRequiredPlugins", b"", lambda sent: next(hosts))

    assert [answer(dev), answer(dev), answer(dev)] == [b"", b"aws", b"aws"]
    assert answer(qa) == b"gcp"
