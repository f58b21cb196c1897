"""Which Python a program gets, and what it does about bytecode."""

import compileall
import sys
import venv

import pytest

from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.pulumi_cli.program import interpreter

SETTINGS = ("PULUMI_PYTHON_CMD", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX")
EVERYTHING = ("pulumi/__init__.py", "pulumi/provider/__init__.py", "tabnanny.py")


@pytest.fixture
def settings(tmp_path, monkeypatch):
    for name in (*SETTINGS, "PRE_COMMIT", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(interpreter, "cache_directory", lambda: tmp_path)

    def of(env, runtime="python", **options):
        project = Project("a", "a", tmp_path / "Pulumi.yaml", runtime, tmp_path, **options)
        found = interpreter.program_environment(Stack("a/dev", "dev", project, env=env))
        return {name: found[name] for name in SETTINGS if name in found}

    return of


def new_python(folder, monkeypatch, compiled=None):
    """A venv with an SDK, of which the files in `compiled` have bytecode; or with none."""
    venv.create(folder, symlinks=True)
    packages = next(folder.glob("lib/*/site-packages"))
    if compiled is not None:
        (packages / "pulumi/provider").mkdir(parents=True)
        for name in EVERYTHING:
            (packages / name).touch()
        # So that this `tabnanny` counts, whether or not the machine's own has bytecode.
        monkeypatch.setenv("PYTHONPATH", str(packages))
        monkeypatch.setattr(sys, "pycache_prefix", None)
        for name in compiled:
            compileall.compile_file(packages / name, quiet=True)
    return {"PATH": str(folder / "bin")}


def test_installed_bytecode_is_used_and_none_is_written(settings, tmp_path, monkeypatch):
    on_path = new_python(tmp_path / "venv", monkeypatch, EVERYTHING)
    reading_only = {"PYTHONDONTWRITEBYTECODE": "1"}
    elsewhere = {"PYTHONPYCACHEPREFIX": str(tmp_path / "bytecode")}

    assert settings(on_path) == reading_only
    assert settings({"PATH": "", "PRE_COMMIT": "1"}, virtualenv=tmp_path / "venv") == reading_only
    assert settings(on_path, virtualenv=tmp_path / "not-made-yet") == elsewhere
    assert settings(on_path, toolchain="poetry") == settings(on_path, "nodejs") == elsewhere
    assert settings(on_path | {"PYTHONPYCACHEPREFIX": "mine"}) == {"PYTHONPYCACHEPREFIX": "mine"}


@pytest.mark.parametrize("lacking", EVERYTHING[1:])
def test_a_python_that_lacks_bytecode_keeps_it_in_the_cache(settings, tmp_path, monkeypatch, lacking):
    on_path = new_python(tmp_path / "venv", monkeypatch, set(EVERYTHING) - {lacking})

    assert settings(on_path) == {"PYTHONPYCACHEPREFIX": str(tmp_path / "bytecode")}
    assert settings(on_path | {"PYTHONDONTWRITEBYTECODE": "1"}) == {"PYTHONDONTWRITEBYTECODE": "1"}


def test_programs_get_our_python_only_if_the_one_on_path_has_no_sdk(settings, tmp_path, monkeypatch):
    on_path = new_python(tmp_path / "venv", monkeypatch)

    assert settings(on_path)["PULUMI_PYTHON_CMD"] == sys.executable
    assert settings(on_path | {"PULUMI_PYTHON_CMD": "mine"})["PULUMI_PYTHON_CMD"] == "mine"
    assert "PULUMI_PYTHON_CMD" not in settings(on_path | {"PRE_COMMIT": "1"})
