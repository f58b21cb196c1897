import shutil

from pulumi_pipeline.pulumi_cli.program.hosts import find_host
from tests.pulumi_cli.relay.test_bound import DB, deployed


def test_a_language_that_is_installed_as_a_plugin_is_bound_too(prepared):
    estate = prepared(deployed)
    real = find_host(shutil.which("pulumi"), "python", estate.env["PATH"])
    estate.env["PULUMI_HOME"] = str(estate.base / "own")
    for version, script in (("1.9.0", "exit 1"), ("1.10.0", f'exec "{real}" "$@"')):
        file = f"../own/plugins/language-other-v{version}/pulumi-language-other"
        estate.write(file, f"#!/bin/sh\n{script}\n").chmod(0o755)
    estate.write("deploy/data/Pulumi.yaml", "name: data\nruntime: other\n")
    estate.set_program("data", DB + '\nItem("new")')

    run = estate.deploy()

    assert run.operations("data/dev") == {"new": "create"}
    assert "bound" not in run.gates_that("warned")
