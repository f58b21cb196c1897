import pytest

from pulumi_pipeline.gates import origin

CREDENTIAL = ":".join(["robot", "hunter" + "two"])
HOST = "git.example.invalid"


@pytest.mark.parametrize("expected", ["acme/infra", f"{HOST}/acme/infra", f"https://{HOST}/acme/infra.git"])
@pytest.mark.parametrize(
    "url",
    [
        f"git@{HOST}:acme/infra.git",
        f"{HOST}:acme/infra",
        f"ssh://git@{HOST}:2222/acme/infra.git",
        f"https://{HOST}/Acme/Infra.git/",
        f"https://{CREDENTIAL}@{HOST}/acme/infra",
    ],
)
def test_each_spelling_of_the_repository_matches(expected, url):
    assert list(origin.objections(expected, [url])) == []


@pytest.mark.parametrize(
    ("expected", "urls"),
    [
        ("acme/infra", []),
        ("acme/infra", [f"git@{HOST}:not-acme/infra.git"]),
        ("acme/infra", [f"git@{HOST}:acme/infra-fork.git"]),
        ("acme/infra", [f"https://{HOST}/fork/acme/infra"]),
        ("acme/infra", ["/srv/not-acme/infra.git"]),
        (f"{HOST}/acme/infra", ["https://other.example.invalid/acme/infra"]),
    ],
)
def test_another_repository_does_not(expected, urls):
    assert [each.refuses for each in origin.objections(expected, urls)] == [True]


def call_origin(estate, url):
    """Origin goes by this address, and is still the folder."""
    estate.git("remote", "set-url", "origin", url)
    estate.git("config", f"url.{estate.origin}.insteadOf", url)


def test_a_fork_can_look_but_not_change_and_its_url_is_never_shown(estate, steps):
    estate.configure(origin="acme/infra")
    call_origin(estate, f"https://{CREDENTIAL}@{HOST}/fork/infra.git")

    for verb in ("deploy", "refresh", "destroy"):
        run = estate.cli(f"{verb} --step app/dev --yes", env={"CI": "true"})
        assert (run.code, run.refused_by) == (3, {"origin"})
        assert not any(part in run.text + str(run.report) for part in (CREDENTIAL, HOST, "fork/infra"))
    assert estate.cli("hold --step app/dev --why because").code == 3
    assert estate.cli("diff --step app/dev").code == 0
    assert steps.take_ran() == []
    call_origin(estate, f"git@{HOST}:acme/infra.git")
    assert "origin" in estate.cli("deploy --step app/dev").gates_that("passed")


def test_one_unowned_step_stops_the_whole_run(estate, steps):
    estate.configure(owned_stacks=["app/*"])

    for verb in ("deploy", "refresh", "destroy"):
        run = estate.cli(f"{verb} --stack dev --yes")
        assert (run.code, run.refused_by) == (3, {"ownership"})
        assert run.statuses == {"app/dev": "skipped", "db/dev": "refused", "web/dev": "refused"}
    assert estate.cli("diff --stack dev").code == 0
    assert steps.take_ran() == []
    assert estate.cli("deploy --step app/dev").code == 0


def test_a_hold_does_not_hide_that_a_step_is_unowned(estate, steps):
    estate.configure(owned_stacks=["app/*", "web/*"])
    estate.clone("second").cli("hold --step db/dev --why busy")

    run = estate.cli("deploy --stack dev")

    assert (run.refused_by, steps.take_ran()) == ({"ownership", "hold"}, [])
