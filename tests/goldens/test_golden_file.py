"""The file format, and updating a file."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulumi_pipeline.goldens import Recording, Resource
from pulumi_pipeline.goldens.golden_file import as_stored, parse_golden, render_golden
from pulumi_pipeline.goldens.pinning import Golden
from pulumi_pipeline.model.errors import PipelineError

DB = "urn:pulumi:dev::app::Db::orders"
HEAD = "version: 1\nproject: app\nstack: dev\nresources:\n"


def recording(*resources):
    return Recording(project="app", stack="dev", resources=resources)


def test_every_option_reads_back():
    full = Resource(
        urn="urn:pulumi:on::1.10::Db::orders",
        kind="read",
        parent=DB + "-parent",
        provider=DB + "-provider",
        providers=(DB + "-provider",),
        replacement_trigger={"run": 0},
        aliases=(DB + "-old",),
        protect=True,
        retain_on_delete=True,
        delete_before_replace=True,
        ignore_changes=("tags", "0"),
        import_id="007",
        read_id="true",
        inputs={"a": [1, 1.5, 1e-7, None, "1e3", "", "null", {}]},
    )
    stored = Recording(project="1.10", stack="on", resources=(full,))

    assert as_stored(stored) == stored


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(st.text().filter(lambda key: key != "<<"), st.text()))
def test_any_text_reads_back(inputs):
    stored = recording(Resource(urn=DB, inputs=inputs))

    assert as_stored(stored) == stored


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    stored = recording(Resource(urn=DB, inputs={"script": "é\nb\n"}))

    assert parse_golden(render_golden(stored).replace("\n", "\r\n").encode(encoding), "g") == stored


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "g:1: it has no whole number for `version`"),
        ("version: 2\nfuture: 1\n", "format version 2.*\nUpgrade"),
        (HEAD, "g:4: `resources` is missing"),
        (f"{HEAD}- urn: {DB}\n  protcet: true\n", "g:6: protcet is an unknown key.\nDid you mean protect"),
        (f"{HEAD}- urn: {DB}\n  protect: maybe\n", "g:5: .*Expected `bool`"),
        (f"{HEAD}- urn: {DB}\n  protect: true\n  protect: false\n", "g:7: protect is repeated"),
        (f"{HEAD}- urn: {DB}\n- urn: {DB}\n", "g:6: .* is listed twice"),
        (f"{HEAD}- urn: {DB.replace('dev', 'prod')}\n", "g:5: this URN is not of the file's"),
        (f"{HEAD}- urn: orders\n", "g:5: 'orders' is not a URN"),
        (f"{HEAD}- {DB}\n", "g:5: a resource must be a mapping"),
        (f"{HEAD}<<<<<<< HEAD\n- urn: {DB}\n=======\n", "not valid YAML.*\nIs a merge unfinished"),
    ],
)
def test_a_broken_golden_is_refused_and_never_overwritten(tmp_path, text, message):
    (tmp_path / "g").write_text(text)

    with pytest.raises(PipelineError, match=message):
        Golden(tmp_path / "g", "g", update=True).check(recording())

    assert (tmp_path / "g").read_text() == text


def test_a_missing_golden_fails_and_is_not_written(tmp_path):
    with pytest.raises(PipelineError, match="g does not exist"):
        Golden(tmp_path / "g", "g").check(recording())

    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("word", ["orders", DB])
def test_dropping_a_protected_resource_needs_its_name(tmp_path, word):
    path = tmp_path / "g"
    Golden(path, "g", update=True).check(recording(Resource(urn=DB, protect=True)))

    for refused in (Golden(path, "g", True, ["*", "other"]), Golden(path, "g", False, [word])):
        with pytest.raises(PipelineError, match="PROTECTED"):
            refused.check(recording())
        assert DB in path.read_text()
    Golden(path, "g", True, [word]).check(recording())

    assert DB not in path.read_text()


def test_inputs_are_pinned_only_for_the_types_asked_for(tmp_path):
    path = tmp_path / "g"
    run = recording(
        Resource(urn=DB, inputs={"size": 1}), Resource(urn=DB.replace("Db", "Q"), inputs={"ttl": 2})
    )

    Golden(path, "g", update=True).check(run, inputs="D*")

    assert "size" in path.read_text()
    assert "ttl" not in path.read_text()
    with pytest.raises(PipelineError, match="inputs: no longer pinned"):
        Golden(path, "g").check(run)
