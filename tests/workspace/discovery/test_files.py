"""Config, project and stack files as people save them, and the limits on them."""

import pytest

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.system.yaml_loader import MAX_DEPTH
from pulumi_pipeline.workspace.config.documents import MAX_BYTES, parse_document
from pulumi_pipeline.workspace.config.file import load_config
from pulumi_pipeline.workspace.discovery.estate import load_estate
from pulumi_pipeline.workspace.discovery.stack_file import meaning, parse_stack_file

CONFIG = "# café\nscopes_dir: deploy\nneeds:\n  a/on: [a/1.10]\npromotion:\n  on: 1.10\n"
PROJECT = "name: 1.10\nruntime:\n  name: python\ndescription: café\n"
STACK = "config:\n  a:text: café\n"
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16-le": lambda text: f"\ufeff{text}".replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "dashes": lambda text: f"---\n{text}...\n".encode(),
    "no-newline": lambda text: text.rstrip().encode(),
}


def config(folder, content):
    (folder / ".pulumi-pipeline.yaml").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return load_config(folder)


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_each_way_of_saving_gives_the_clean_files_result(tmp_path, save):
    (tmp_path / "deploy/a").mkdir(parents=True)
    (tmp_path / "deploy/a/Pulumi.yaml").write_bytes(save(PROJECT))
    (tmp_path / "deploy/a/Pulumi.on.yaml").write_bytes(save(STACK))

    assert config(tmp_path, save(CONFIG)).promotion == {"on": ("1.10",)}
    assert load_estate(tmp_path).stacks["a/on"].project.name == "1.10"
    assert parse_stack_file(save(STACK), "file") == {"config": {"a:text": "café"}}


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf", b"---\n", b"# nothing\n", b"config:\n"])
def test_an_empty_stack_file_is_a_stack_with_no_config(content):
    assert meaning(parse_stack_file(content, "file")) == meaning({})


@pytest.mark.parametrize(
    ("config", "differs"), [("{a: %s}", False), ("{a: {b: %s}}", True), ("{a: [%s]}", True)]
)
@pytest.mark.parametrize("value", ["false", "80"])
def test_quotes_change_a_value_only_inside_a_structure(config, differs, value):
    plain, single, double = (
        meaning(parse_stack_file(f"config: {config % f'{quote}{value}{quote}'}".encode(), "file"))
        for quote in ("", "'", '"')
    )

    assert (single == double, plain != double) == (True, differs)


def test_one_string_stands_for_a_list_of_it(tmp_path):
    read = config(tmp_path, "protected_stacks: '*/prod'\nneeds: {a/*: b/dev}")

    assert (read.protected_stacks, read.needs) == (("*/prod",), {"a/*": ("b/dev",)})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "\nprotected_stack: [a/b]",
            ":2: protected_stack is an unknown key.\nDid you mean protected_stacks?",
        ),
        ("settings:\n  a/b:\n    timout: 1h", ":3: settings.a/b.timout is an unknown key"),
        ("parallel: 1\nparallel: 2", ":2: the key parallel is repeated"),
        ("parallel: 1\n---\norigin: a/b", ":2: a second YAML document"),
        ("protected_stacks: []", "read as on and act as off"),
        ("owned_stacks:\n#  - a/b", "read as on and act as off"),
        ("protected_stacks:\n  - prod", ":2: 'prod' is not a step pattern"),
        ("protected_stacks:\n  - */prod", "starts with *"),
        ("needs: [a/b]", "must be a mapping.\nWrite it as lines of `step pattern: value`"),
        ("parallel: 0", "a whole number"),
        ("settings: {a/b: {timeout: 30}}", ":1: "),
        ("watch: {a/b: [../lib]}", "climbs out"),
        ("inputs: [{name: a, path: b}]", "has no source"),
        ("needs:\n\ta/b: c/d", "no tab there"),
        ("origin: a/b\nparallel:\xa08\nexclude: a/b", "no-break space"),
        ("```yaml\nparallel: 8\n```", "Remove the ```"),
        (CONFIG.encode("cp1252"), "Save it with the UTF-8 encoding"),
        (CONFIG.encode("utf-16-le"), "Save it with the UTF-8 encoding"),
    ],
)
def test_a_wrong_config_names_the_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(PipelineError) as raised:
        config(tmp_path, content)

    assert str(raised.value).startswith(".pulumi-pipeline.yaml")
    assert message in str(raised.value)


def test_a_config_under_the_other_extension_is_not_passed_over(tmp_path):
    (tmp_path / ".pulumi-pipeline.yml").touch()

    with pytest.raises(PipelineError, match="Rename it"):
        load_config(tmp_path)


def test_tags_anchors_and_merges_are_read(repo):
    tagged = "config:\n  a: &x !Ref {b: !!binary aGk=, c: !!python/name:os.system ''}\n  d: {<<: *x, c: 1}\n"
    repo.write("deploy/a/Pulumi.yaml", f"name: !!str a\nruntime: &r python\n{tagged}")
    repo.write("deploy/a/Pulumi.dev.yaml", tagged)
    repo.write("deploy/a/Pulumi.broken.yaml", "environment: [")

    assert repo.listed() == ["a/broken", "a/dev"]
    assert parse_stack_file(tagged.encode(), "file")["config"]["d"] == {"b": "aGk=", "c": "1"}


def test_an_anchor_may_be_given_again():
    assert parse_document(b"[&x a, *x, &x [b], *x]", "a.yaml").value == ["a", "a", ["b"], ["b"]]


def laughs(seed):
    return f"a0: &a0 {seed}\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(5))


@pytest.mark.parametrize(
    ("label", "content", "message"),
    [
        ("a.yaml", "[" * 1_000_000, "nests deeper"),
        ("a.yaml", "- " * 1_000_000, "nests deeper"),
        ("a.json", "[" * 1_000_000, "nests deeper"),
        ("a.json", "[" * (MAX_DEPTH + 2) + "]" * (MAX_DEPTH + 2), "nests deeper"),
        ("a.yaml", f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}", "nests deeper"),
        ("a.yaml", laughs(list(range(100))), "aliases expanded"),
        ("a.yaml", laughs("x" * 10_000), "aliases expanded"),
        ("a.yaml", "a: &a [*a]", "has no anchor"),
    ],
    ids=range(8),
)
def test_a_file_past_a_limit_is_refused(label, content, message):
    with pytest.raises(PipelineError, match=message):
        parse_document(content.encode(), label)


@pytest.mark.parametrize("value", ["a", "[]", "*a"])
def test_reading_stops_at_the_first_value_past_the_limit(value):
    assert parse_document(f"[&a a, {f'{value}, ' * 98}]".encode(), "a.yaml", most=100).value
    # Reading on would stop at the alias that has no anchor.
    with pytest.raises(PipelineError, match="limit of 100 values"):
        parse_document(f"[&a a, {f'{value}, ' * 99} *none]".encode(), "a.yaml", most=100)


def test_a_file_at_the_limits_is_read_and_one_byte_more_is_not(tmp_path):
    assert parse_document(b"[" * MAX_DEPTH + b"]" * MAX_DEPTH, "a.yaml").value
    largest = b"\nparallel: 3".rjust(MAX_BYTES, b"#")

    assert config(tmp_path, largest).parallel == 3
    with pytest.raises(PipelineError, match="larger than the limit of 8 MB"):
        config(tmp_path, b"#" + largest)
