"""Real TypeScript, JavaScript and Go programs, and a runtime that goes through its language host."""

import json
import os
import re
import shutil
from contextlib import closing

import grpc
import psutil
import pytest
from pulumi.runtime.proto.codegen import loader_pb2

from pulumi_pipeline.goldens import Secret
from pulumi_pipeline.goldens.comparison import compare
from pulumi_pipeline.goldens.golden_file import render_golden
from pulumi_pipeline.goldens.plan_text import plan_text
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.pulumi_cli.program.hosts import find_host
from pulumi_pipeline.pulumi_cli.program.language_host import SchemaLoader
from pulumi_pipeline.pulumi_cli.relay.server import connect
from tests.goldens import sdks
from tests.goldens.observed import state_of
from tests.support.cloud import Cloud
from tests.support.sandbox import PLUGINS
from tests.support.vault import SECRETS_PROVIDER

# These install and run the SDKs of Node.js and Go.
pytestmark = pytest.mark.slow

CONFIG = "config: {spec: {size: 1.50, tiers: [a, b]}, word: open sesame}"
ANSWERS = {"config": {"ami": True, "word": Secret("open sesame")}, "stack_outputs": {"*": {"zone": "a"}}}
# A program's file, its last resource, and that one renamed and re-parented, with room for more options.
MOVES = {
    "python": ("__main__.py", 'item("logs", {})', 'item("logs2", {}, parent=site, %s)'),
    "nodejs": ("index.ts", 'new Item("logs", {})', 'new Item("logs2", {}, { parent: site, %s })'),
    "go": ("main.go", 'item("logs", pulumi.Map{})', 'item("logs2", pulumi.Map{}, pulumi.Parent(&site), %s)'),
}
ONE_QUEUE = """
const pulumi = require("@pulumi/pulumi");
exports.url = new pulumi.CustomResource("aws:sqs/queue:Queue", "jobs", { url: undefined }).url;
"""
TESTS = "from pulumi_pipeline.goldens import golden_tests\ntest_all = golden_tests()\n"


@pytest.fixture
def hosted(repo, tmp_path, monkeypatch):
    """The runtime `hosted`, whose host is Pulumi's own for Python."""
    (tmp_path / "bin").mkdir()
    real = find_host(shutil.which("pulumi"), "python", os.environ["PATH"])
    (tmp_path / "bin/pulumi-language-hosted").write_text(f'#!/bin/sh\nexec "{real}" "$@"\n')
    (tmp_path / "bin/pulumi-language-hosted").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)


def test_one_program_gives_one_golden_in_each_language_with_the_urns_of_a_deploy(
    repo, cli, hosted, monkeypatch
):
    monkeypatch.setenv("PULUMI_NODEJS_TRANSPILE_ONLY", "true")  # The next test checks this program's types.
    repo.add_scope("network", 'pulumi.export("zone", "a")')
    recordings = {}
    for runtime in ("python", "nodejs", "go"):
        repo.add_program(f"{runtime}/app", runtime, config=CONFIG)
        recordings[runtime] = repo.record(f"{runtime}/app/dev", **ANSWERS)
    source = {"__main__.py": (sdks.PROGRAMS / "python/__main__.py").read_text()}
    repo.add_program("hosted/app", "hosted", source, config=CONFIG)
    recordings["hosted"] = repo.record("hosted/app/dev", **ANSWERS)

    golden = render_golden(recordings["python"])
    for recording in recordings.values():
        assert render_golden(recording) == golden
        assert recording.outputs == {"image": "x86_64"}
    assert "password: '[secret]'" in golden
    for scope in ("network", "python/app"):
        cli(scope, f"pulumi stack init dev --secrets-provider={SECRETS_PROVIDER}")
        cli(scope, "pulumi up -s dev --yes --skip-preview")
    assert {each.urn for each in recordings["go"].resources} == set(state_of(cli, "python/app"))


@pytest.mark.parametrize("runtime", MOVES)
def test_the_advised_alias_can_be_pasted_into_the_program(repo, runtime):
    def record(language, moved_with=None):
        name, old, new = MOVES[language]
        file = repo.add_program(f"{language}/app", language, config=CONFIG) / name
        if moved_with is not None:
            file.write_text(file.read_text().replace(old, new % moved_with))
        return repo.record(f"{language}/app/dev", **ANSWERS).resources

    # Each language records the same, and Python is the quickest.
    before, moved = record("python"), record("python", moved_with="")
    [advice] = re.findall("to keep it: (.*)", plan_text(compare(before, moved), runtime))

    after = compare(before, record(runtime, moved_with=advice))
    assert [(pair.old.name, pair.new.name) for pair in after.aliased] == [("logs", "logs2")]
    assert not (after.replaced or after.added or after.removed)


def test_node_options_and_references_across_languages(repo):
    module = """
    import * as pulumi from "@pulumi/pulumi";
    export const url = new pulumi.StackReference("organization/queue/dev").requireOutput("url");
    export const place = [process.title, process.cwd(), pulumi.getOrganization(), pulumi.runtime.isDryRun()];
    export const word = encodeURIComponent(process.env.PULUMI_CONFIG.match(/open[^"]*/)[0]);
    """
    files = {"src/start.js": module, "package.json": '{"type": "module"}'}
    options = "{typescript: false, nodeargs: --title='my app'}"
    repo.add_program("app", "nodejs", files, options=options, project="main: src/start.js")
    repo.add_program("queue", "nodejs", {"index.js": ONE_QUEUE}, options="{typescript: false}")

    assert repo.record("app/dev", config={"word": Secret("open (sesame)!")}).outputs == {
        "url": "https://sqs.us-east-1.amazonaws.com/[account]/jobs",
        "place": ["my app", "[root]/deploy/app/src", "organization", False],
        "word": "[secret]",
    }


def test_a_typescript_error_shows_its_line_under_the_project_s_tsconfig(repo):
    strict = {"compilerOptions": {"strict": True, "types": [], "lib": ["es5"]}}
    files = {"index.ts": "const size: number = null;", "strict.json": json.dumps(strict)}
    repo.add_program("app", "nodejs", files, options="{tsconfig: strict.json}")

    with pytest.raises(PipelineError, match=r"index\.ts\(1,7\): error TS2322") as failure:
        repo.record("app/dev")

    assert "inv install" not in str(failure.value)


def test_a_node_crash_shows_the_program_s_line_and_no_secret(repo):
    program = 'throw new Error(new (require("@pulumi/pulumi").Config)().require("word"));'
    repo.add_program("app", "nodejs", {"index.js": program}, options="{typescript: false}")

    with pytest.raises(PipelineError, match=r"(?s)Error: \[secret\].*deploy/app/index\.js:1") as failure:
        repo.record("app/dev", config={"word": Secret("open sesame")})

    assert not re.search("sesame|node_modules|x1b", str(failure.value))


def test_dependencies_that_are_not_installed_say_inv_install(repo, tmp_path):
    repo.add_scope("python", "import pulumi_absent")
    repo.add_scope("no-sdk", runtime="nodejs")

    def fails(step, **env):
        with pytest.raises(PipelineError, match="Run `inv install`"):
            repo.record(step, env=env)

    fails("python/dev")
    fails("no-sdk/dev", NODE_PATH="")
    repo.add_program("node", "nodejs", {"index.js": 'require("@pulumi/aws");'}, options="{typescript: false}")
    fails("node/dev")
    folder = repo.add_program("go", "go")
    fails("go/dev", GOMODCACHE=str(tmp_path / "empty"))
    (folder / "go.sum").unlink()
    fails("go/dev")


def test_a_prebuilt_binary_is_run_and_stopped_with_its_children_when_time_is_up(repo, monkeypatch):
    monkeypatch.setattr("pulumi_pipeline.goldens.program.launcher.TIME_LIMIT", 3)
    repo.add_scope("app", runtime="{name: go, options: {binary: bin/app}}")
    repo.write("deploy/app/bin/app", "#!/bin/sh\nsleep 90 & echo $! > child; wait").chmod(0o755)

    with pytest.raises(PipelineError, match="stopped after 3 seconds"):
        repo.record("app/dev")

    child = int((repo.root / "deploy/app/child").read_text())
    running = [each for each in psutil.process_iter() if each.pid == child]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(running, timeout=1)[1])


def test_a_hosted_program_s_failure_and_output_are_shown(repo, hosted):
    repo.add_scope("app", "print('so \\x1b[31mfar'); raise ValueError('no further')", runtime="hosted")

    with pytest.raises(PipelineError, match=r"(?s)so far.*ValueError: no further"):
        repo.record("app/dev")


def test_a_host_is_given_the_schema_of_the_newest_installed_provider(tmp_path, monkeypatch, listener):
    monkeypatch.setenv("CLOUD", str(Cloud(tmp_path / "cloud").folder))
    for version, script in {"1.9.0": "exit 1", "1.10.0": f'exec "{PLUGINS}/pulumi-resource-folder"'}.items():
        plugin = tmp_path / f"plugins/resource-folder-v{version}/pulumi-resource-folder"
        plugin.parent.mkdir(parents=True)
        plugin.write_text(f"#!/bin/sh\n{script}\n")
        plugin.chmod(0o755)
    engine = f"127.0.0.1:{listener.getsockname()[1]}"

    with closing(SchemaLoader(str(tmp_path), engine)) as loader, connect(loader.address) as channel:

        def schema(**package):
            question = loader_pb2.GetSchemaRequest(**package).SerializeToString()
            answer = channel.unary_unary("/codegen.Loader/GetSchema")(question)
            return json.loads(loader_pb2.GetSchemaResponse.FromString(answer).schema)

        assert schema(package="folder")["name"] == "folder"
        assert "pulumi:pulumi:StackReference" in schema(package="pulumi")["resources"]
        with pytest.raises(grpc.RpcError, match="pulumi-resource-folder did not start"):
            schema(package="folder", version="1.9.0")
        with pytest.raises(grpc.RpcError, match="no resource plugin pulumi-resource-absent"):
            schema(package="absent")


def test_a_missing_golden_fails_in_any_runtime(repo):
    repo.add_scope("old")
    repo.add_program("web", "nodejs", {"index.js": ONE_QUEUE}, options="{typescript: false}")
    repo.write("test_all.py", TESTS)
    repo.write("goldens/old/dev.golden.yaml", "{version: 1, project: old, stack: dev, resources: []}")

    run = repo.pytest()
    assert "1 failed, 1 passed" in run.stdout, run.stdout
    assert "goldens/web/dev.golden.yaml does not exist" in run.stdout

    assert "Wrote goldens/web/dev.golden.yaml" in repo.pytest("-k=test_all[web", "--update-goldens").stdout


def test_a_runtime_whose_tool_is_missing_is_skipped_and_says_why(repo):
    repo.write(".pulumi-pipeline.yaml", "{scopes_dir: deploy, settings: {'*/*': {env: {PATH: /absent}}}}")
    for runtime in ("python", "nodejs", "go"):
        repo.add_scope(runtime, runtime=runtime)
    repo.write("test_all.py", TESTS)

    run = repo.pytest("--update-goldens")

    assert "1 passed, 2 skipped" in run.stdout, run.stdout
    assert "nodejs/dev has the runtime nodejs, and node is not on PATH." in run.stdout
    assert "go/dev has the runtime go, and go is not on PATH." in run.stdout
