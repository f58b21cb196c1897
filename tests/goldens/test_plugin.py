"""The plugin, through pytest itself."""

from pulumi_pipeline.goldens import Recording, Resource
from pulumi_pipeline.goldens.golden_file import write_golden

IMPORT = "from pulumi_pipeline.goldens import golden_tests\n"
OWN_FLAG = "def pytest_addoption(parser): parser.addoption('--update-goldens', action='count')"


def test_a_run_that_does_not_use_it_imports_nothing_heavy_and_leaves_the_flag_free(repo):
    repo.write("unit/conftest.py", OWN_FLAG)
    repo.write(
        "test_other.py",
        """
        import sys

        def test_other():
            assert not {"pulumi", "yaml", "git", "msgspec", "grpc", "moto", "invoke"} & set(sys.modules)
            assert sorted(name for name in sys.modules if name.startswith("pulumi_pipeline.")) == [
                "pulumi_pipeline.goldens", "pulumi_pipeline.goldens.names", "pulumi_pipeline.goldens.plugin"]
        """,
    )

    run = repo.pytest()

    assert "1 passed" in run.stdout, run.stdout


def test_a_suite_with_its_own_update_flag_still_runs(repo):
    repo.write("conftest.py", OWN_FLAG)
    repo.write(
        "test_other.py", "def test_other(pytestconfig): assert pytestconfig.option.update_goldens == 1"
    )

    run = repo.pytest("--update-goldens")

    assert "1 passed" in run.stdout, run.stdout


def test_other_runtimes_and_wrong_patterns_are_visible_and_stop_no_other_test(repo):
    repo.add_scope("app", stacks=["dev", "prod"])
    repo.add_scope("legacy", runtime="cobol")
    repo.add_scope("copy/app", stacks=["prod"])
    repo.write(
        "test_all.py",
        IMPORT + "test_all = golden_tests(exclude='*/prod')\n"
        "test_named = golden_tests('app/dev', 'legacy/dev', directory='named')\n"
        "test_nothing = golden_tests('legacy/*')\n"
        "test_typo = golden_tests('ap/dev')\n"
        "test_no_pattern = golden_tests('app')\n"
        "def test_check(goldens): assert goldens.check('app/dev').project == 'app'\n"
        "def test_many(goldens): goldens.run('app/*')\n"
        "def test_twins(goldens): goldens.check_layout(before='old', after='*/prod')\n",
    )

    run = repo.pytest("-k", "not (test_named and app)", UPDATE_GOLDEN="1")

    assert "6 failed, 2 passed, 1 skipped" in run.stdout, run.stdout
    for part in (
        "legacy/dev has the runtime cobol, and pulumi-language-cobol is not on PATH",
        "No stack of legacy/* is left to run",
        "Did you mean app/dev?",
        "'app' is not a step pattern",
        "app/* matches 2 stacks",
        "app/prod and copy/app/prod are both organization/app/prod",
        "Wrote goldens/app/dev.golden.yaml.",
    ):
        assert part in run.stdout
    assert "PipelineError" not in run.stdout


def test_deleting_a_stack_with_a_protected_resource_needs_the_word(repo):
    repo.add_scope("app", stacks=[])
    repo.write("test_all.py", IMPORT + "test_all = golden_tests()")
    repo.write("goldens/chart.golden.yaml", "Another tool's.")
    golden = repo.root / "goldens/app/prod.golden.yaml"
    orders = Resource(urn="urn:pulumi:prod::app::x:y:Db::orders", protect=True)
    write_golden(golden, Recording(project="app", stack="prod", resources=(orders,)))

    refused = repo.pytest("--update-goldens")
    assert "pytest --update-goldens --drop-protected=orders" in refused.stdout
    assert (refused.returncode, golden.exists()) == (1, True)

    accepted = repo.pytest("--update-goldens", "--drop-protected=orders")
    assert (accepted.returncode, golden.exists()) == (0, False)
