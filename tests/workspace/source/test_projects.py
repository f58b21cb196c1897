"""Which files are a project's, how names become steps, and files that hold anything."""

import os

import pytest

from pulumi_pipeline.model.edges import Edge, LooseEnd


def reads(name):
    return f"import pulumi\npulumi.StackReference({name})\n"


SAME_STACK = reads('f"acme/net/{pulumi.get_stack()}"')
SCRIPT = 'new pulumi.StackReference("acme/net/dev");\n'
FROM_CONFIG = reads('pulumi.Config().require("base")')


def test_each_stack_gets_its_own_edge_with_the_line(sources):
    sources.program("python", SAME_STACK)
    assert sources.read() == (
        [
            Edge(f"app/{stack}", f"network/{stack}", "source", "app/__main__.py:2")
            for stack in ("dev", "prod")
        ],
        [],
    )


def test_a_name_that_is_no_steps_or_is_shared_is_external(sources):
    sources.program("python", SAME_STACK + reads('f"{pulumi.get_organization()}/dns/live"'))
    sources.project("other-network", "net", "python")
    assert sources.of("app/dev") == ["external acme/net/dev", "external {organization}/dns/live"]


def test_a_stack_that_reads_itself_has_no_edge(sources):
    sources.program("python", reads('f"acme/{pulumi.get_project()}/prod"'))
    assert (sources.of("app/dev"), sources.of("app/prod")) == (["app/prod"], [])


@pytest.mark.parametrize(
    "stack_file",
    [
        "config:\n  app:base:\n    secure: v1:abc",
        "config:\n  app:base: postgres://user:password@host",
        "environment: [shared]",
        "config: [",
    ],
)
def test_a_config_value_that_cannot_be_known_or_is_no_name_is_unresolved(sources, stack_file):
    sources.program("python", reads('pulumi.Config().get("base") or "acme/net/prod"'))
    sources.write("app/Pulumi.dev.yaml", stack_file)
    assert (sources.of("app/dev"), sources.of("app/prod")) == (["unresolved"], ["network/prod"])


@pytest.mark.parametrize(
    "path",
    ["node_modules/a.py", ".venv/a.py", "env/a.py", "build/a.py", "test_a.py", "tests/a.py", "inner/a.py"],
)
def test_what_is_not_the_projects_source_is_left_out(sources, path):
    sources.write("app/env/pyvenv.cfg", "")
    sources.write("app/inner/Pulumi.yaml", "name: inner\nruntime: python")
    sources.write(f"app/{path}", SAME_STACK)
    assert sources.read() == ([], [])


@pytest.mark.parametrize("main", ["../program", "../program/", "../program/__main__.py"])
def test_main_moves_the_program(sources, main):
    sources.project("app", "app", "python", f"main: {main}")
    sources.write("app/__main__.py", reads('"acme/net/prod"'))
    sources.write("program/__main__.py", FROM_CONFIG)
    assert sources.of("app/dev") == ["network/dev"]


@pytest.mark.parametrize(
    ("entry", "found"),
    [
        ("from parts import (\n    base,\n)", "network/dev"),
        ("import parts.base", "network/dev"),
        ("if prod:\n    import parts.base", "unresolved"),
        ("from parts.base import *", "network/dev"),
        ("import parts.inner", "network/dev"),
        ("# import parts.base", "unresolved"),
        ('"""\nimport parts.base\n"""', "unresolved"),
        ("from parts import (\n    a,\n    # base,\n)", "unresolved"),
        ("from parts import other as base", "unresolved"),
    ],
)
def test_a_python_module_counts_when_it_is_always_imported(sources, entry, found):
    sources.program("python", entry)
    sources.write("app/parts/base.py", SAME_STACK)
    sources.write("app/parts/inner/__init__.py", "from ..base import vpc")
    assert sources.of("app/dev") == [found]


@pytest.mark.parametrize(
    ("entry", "found"),
    [
        ('import {\n  vpc,\n} from "./base.js";\nf(`${arn}/*`, vpc);', "network/dev"),
        ('const base = require("./base");', "network/dev"),
        ('const base = prod ? require("./base") : null;', "unresolved"),
        ('import type { Vpc } from "./base";', "unresolved"),
        ('import * as base from "./base";\nlet a: base.Vpc, b: typeof base;', "network/dev"),
        ('import { vpc } from "./base";', "network/dev"),
        ('/*\nimport "./base";\n*/', "unresolved"),
        ('import Base, { type Args } from "./base"\nnew Base()', "network/dev"),
        ('export {\n  vpc,\n} from "./base"', "network/dev"),
        ('export * from "./base"', "network/dev"),
    ],
)
def test_a_script_counts_when_it_is_always_imported(sources, entry, found):
    sources.project("app", "app", "nodejs")
    sources.write("app/package.json", '{"main": "bin/app.js"}')
    sources.write("app/src/app.ts", entry)
    sources.write("app/src/base.ts", SCRIPT)
    assert sources.of("app/dev") == [found]


@pytest.mark.parametrize("main", ["dist", "bin/index.js"])
def test_a_main_that_is_build_output_leads_to_its_source(sources, main):
    sources.project("app", "app", "nodejs", f"main: {main}")
    sources.write("app/bin/index.js", SCRIPT.replace("dev", "prod"))
    sources.write("app/index.ts", SCRIPT)
    assert sources.of("app/dev") == ["network/dev"]


@pytest.mark.parametrize("module", ["../shared/base", "./build/base"])
def test_an_import_is_followed_out_of_the_projects_source(sources, module):
    sources.program("nodejs", f'import {{ vpc }} from "{module}";\nf(vpc);')
    sources.write(f"app/{module}.ts", SCRIPT)
    assert sources.of("app/dev") == ["network/dev"]


def test_a_package_beside_main_is_still_the_projects_source(sources):
    sources.project("app", "app", "go", "main: cmd")
    sources.write("app/cmd/main.go", "package main")
    sources.write("app/pkg/base.go", 'func Base() {\npulumi.NewStackReference(ctx, "acme/net/dev", nil)\n}')
    assert sources.of("app/dev") == ["unresolved"]


def test_a_language_with_no_reader_is_unresolved(sources):
    sources.project("app", "app", "java")
    sources.write("app/App.java", SCRIPT)
    assert sources.of("app/dev") == ["unresolved"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "latin-1"])
def test_encodings_and_line_endings_change_nothing(sources, encoding):
    sources.write("app/__main__.py", f"# café\n{SAME_STACK}".replace("\n", "\r\n").encode(encoding))
    assert sources.read()[0][0] == Edge("app/dev", "network/dev", "source", "app/__main__.py:3")


@pytest.mark.parametrize(
    ("runtime", "file", "content"),
    [
        pytest.param("python", "__main__.py", SAME_STACK.encode("utf-16-le"), id="no byte order mark"),
        pytest.param("python", "__main__.py", bytes(range(256)), id="binary"),
        pytest.param("python", "__main__.py", SAME_STACK + "#" * 2**20, id="huge"),
        pytest.param("python", "__main__.py", reads("(" * 5000 + ")" * 5000), id="deep python"),
        pytest.param("nodejs", "index.ts", SCRIPT + "(" * 5000 + ")" * 5000, id="deep script"),
        pytest.param("nodejs", "index.ts", SCRIPT + "`${" * 5000, id="unclosed string"),
        pytest.param("nodejs", "index.ts", SCRIPT + "}", id="unbalanced"),
        pytest.param("yaml", "Main.yaml", "StackReference: [", id="bad yaml"),
    ],
)
def test_a_bad_file_is_unresolved_by_name(sources, runtime, file, content):
    sources.project("app", "app", runtime)
    sources.write(f"app/{file}", content)
    edges, loose_ends = sources.read()
    assert (edges, loose_ends[0]) == ([], LooseEnd("app/dev", "unresolved", where=f"app/{file}"))


def test_a_pipe_a_dead_link_and_a_loop_do_not_stop_the_reader(sources):
    sources.program("python", SAME_STACK)
    os.mkfifo(sources.root / "app/pipe.py")
    (sources.root / "app/dead.py").symlink_to("nowhere")
    (sources.root / "app/loop").symlink_to(".")
    assert sources.of("app/dev") == ["network/dev", "unresolved", "unresolved"]
