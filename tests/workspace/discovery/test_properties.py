"""Whatever a file or a pattern holds, the answer is a result or an error of our own."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from pulumi_pipeline.commands.invoke.task_names import TaskNames
from pulumi_pipeline.extensions.extensions import Extensions
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import matches
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.workspace.config.declared import StepIndex, goes_first, is_ignored
from pulumi_pipeline.workspace.config.keys import Config, Input, LeakCanary, Settings
from pulumi_pipeline.workspace.discovery.estate import load_estate
from pulumi_pipeline.workspace.discovery.stack_file import meaning, parse_stack_file
from pulumi_pipeline.workspace.graph.selection import named_steps
from pulumi_pipeline.workspace.pipeline import Pipeline

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=int(os.environ.get("EXAMPLES", 100))
)


def joined(*pieces, most=6):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


globs = joined(*"ab/*?[]!-^\\.é \0\n", "dev", "{stack}", "**", "..", "1h")
patterns = globs | st.tuples(globs, globs).map("/".join) | st.sampled_from(["*/*", "a/dev"])
texts = patterns | st.sampled_from(["x" * 5000, "\ud800", "8", ""])
keys = st.sampled_from([name for kind in (Settings, Input, LeakCanary) for name in kind.__struct_fields__])
values = st.recursive(
    texts | st.none() | st.booleans() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys | patterns, inner, max_size=2),
    max_leaves=4,
)
configs = st.dictionaries(st.sampled_from(Config.__struct_fields__), values, max_size=1)
project_keys = st.sampled_from(["name", "runtime", "main", "backend", "config", "stackConfigDir"])
soup = joined(*":-[]{},?|>#'\"\t\n\0 a", ": ", "\n  ", "&a ", "*a", "<<: ", "!t ", "---\n", "%", most=14)


@seeded
@given(soup.map(str.encode) | st.binary(max_size=20), st.sampled_from(["a.yaml", "a.json"]))
def test_any_bytes_as_a_stack_file(content, label):
    with suppress(PipelineError):
        assert isinstance(json.loads(meaning(parse_stack_file(content, label))), dict)


@seeded
@given(
    st.tuples(configs, st.just({})) | st.tuples(st.just({}), st.dictionaries(project_keys, texts | values)),
    st.sampled_from(["Pulumi.yaml", "Pulumi.json", "a/Pulumi.yaml"]),
)
def test_any_config_and_project(contents, file):
    config, project = contents
    with tempfile.TemporaryDirectory() as folder, suppress(PipelineError):
        project_file = Path(folder, file)
        project_file.parent.mkdir(exist_ok=True)
        project_file.write_text(json.dumps({"name": "a"} | project))
        project_file.with_stem("Pulumi.dev").touch()
        Path(folder, ".pulumi-pipeline.yaml").write_text(json.dumps({"scopes_dir": "."} | config))

        pipeline = Pipeline(load_estate(Path(folder)), Extensions())

        assert pipeline.owners("a/x.py") <= pipeline.stacks.keys()
        for step in pipeline.stacks:
            assert TaskNames(pipeline.stacks).of_step(step)
            assert step not in goes_first(pipeline.config, step)
            assert is_ignored(pipeline.config, step, step) in (True, False)


@seeded
@given(patterns, globs)
def test_any_pattern_selects_just_the_steps_that_it_matches(pattern, stack):
    steps = ["a/dev", "a/b/dev", "a/b", "[a]/dev", "a/[b]", "é/a-b"]
    index = StepIndex(steps)

    assert index.matching(pattern) == [step for step in steps if matches(pattern, step)]
    with suppress(PipelineError):
        assert set(named_steps(index, Selection(steps=(pattern,), stacks=(stack,)))) <= set(steps)


names = joined(*"a._- ", "list", "-scope", most=3).filter(bool)


@seeded
@given(st.sets(st.lists(names, min_size=2, max_size=3).map("/".join), max_size=8))
def test_every_step_has_a_task_name_of_its_own(steps):
    tasks = list(map(TaskNames(steps).of_step, steps))

    assert len(set(tasks)) == len(steps)
    assert not any(part in ("", "list") or part[0] == "-" for task in tasks for part in task.split("."))
