"""`list` and `graph`, and how a narrow terminal shows them."""

import pytest

from pulumi_pipeline.model.edges import ListedStep, Listing
from pulumi_pipeline.render.lines import plain
from pulumi_pipeline.render.views.listing import listing_lines


@pytest.fixture
def chain(repo):
    """`app` needs `db` by the config, and `db` reads `net` in its source."""
    repo.lay_out("app/dev", "db/dev", "net/dev", "net/prod")
    repo.write_program("db", 'pulumi.StackReference(f"organization/net/{pulumi.get_stack()}")')
    repo.configure(needs={"app/*": ["db/{stack}"]})
    return repo


def test_list_gives_the_order_and_the_edges(chain):
    run = chain.inv("list --json")

    assert (run.report["schema"], list(run.steps)) == (1, ["net/dev", "db/dev", "app/dev", "net/prod"])
    wanted = {"scope": "db", "stack": "dev", "project": "db", "task": "db.dev", "needs": ["net/dev"]}
    assert wanted.items() <= run.steps["db/dev"].items()
    assert chain.inv("app.list").stdout.splitlines() == [
        "STEP     TASKS      NEEDS",
        "db/dev   db.dev.*   net/dev",
        "  needed by app/dev",
        "app/dev  app.dev.*  db/dev",
    ]


@pytest.mark.parametrize(
    ("flags", "steps"),
    [
        ("--step app/dev -e", ["app/dev"]),
        ("--step app/dev --upstream", ["net/dev", "db/dev", "app/dev"]),
        ("--step net/dev --downstream", ["net/dev", "db/dev", "app/dev"]),
        ("--step app/dev --step net/dev -e", ["net/dev", "app/dev"]),
    ],
)
def test_list_shows_what_a_run_would_take(chain, flags, steps):
    assert chain.listed(flags) == steps


def test_a_cycle_is_a_warning_in_a_view_and_an_error_in_a_run(chain):
    chain.configure(needs={"app/*": "db/dev", "db/*": "app/dev"})

    view, run = chain.cli("list"), chain.cli("diff --all")

    assert (view.code, run.code) == (0, 2)
    assert all("cycle" in each.stderr and "app/dev" in each.stderr for each in (view, run))


def test_a_narrow_terminal_gets_a_line_a_step_and_only_the_task_names_that_are_not_obvious():
    def listed(step, task, *needs):
        return ListedStep(id=step, scope="", stack="", project=None, task=task, needs=needs, why=())

    steps = (listed("list/dev", "list-scope.dev"), listed("my_web/infra.QA", "my-web.infra-QA", "list/dev"))

    lines = list(map(plain, listing_lines(Listing(steps=steps, edges=(), loose_ends=(), warnings=()), 36)))

    assert lines[:4] == ["list/dev", "  tasks: list-scope.dev.*", "my_web/infra.QA", "  needs: list/dev"]
    assert max(map(len, lines)) <= 36


def test_graph_draws_a_tree_or_prints_what_list_does(chain):
    assert "net/dev\n└─ db/dev" in chain.inv("graph").stdout
    assert chain.cli("graph --json").report == chain.cli("list --json").report


@pytest.mark.parametrize(("ending", "mark"), [("html", "<html"), ("dot", "digraph"), ("mmd", "flowchart")])
def test_graph_writes_a_file_that_is_no_change_to_any_step(chain, ending, mark):
    run = chain.inv(f"graph -o deploy/app/graph.{ending}")

    text = (chain.root / f"deploy/app/graph.{ending}").read_text()
    assert (run.code, run.stdout, mark in text, "app" in text) == (0, "", True, True)
    assert chain.listed("--changed") == []


def test_graph_refuses_a_format_that_it_lacks(chain):
    run = chain.cli("graph -o graph.png")

    assert (run.code, ".html or .dot or .mmd" in run.stderr) == (2, True)


def test_list_says_which_steps_may_need_more_than_their_source_shows(chain):
    chain.write_program("app", "pulumi.StackReference(name_of('net'))")

    run = chain.cli("list --stack dev")

    assert [line.split(".*")[1].strip() for line in run.stdout.splitlines()[1:]] == [
        "-",
        "net/dev",
        "db/dev, ?",
    ]
    assert "What app/dev may need can't be told" in run.stderr
    assert "add --deployed" in " ".join(run.stderr.split())


@pytest.mark.parametrize(
    ("watch", "unsure"), [("net/dev", ["net/dev"]), ("", ["app/dev", "db/dev", "net/dev"])]
)
def test_a_shared_helper_that_makes_references_leaves_its_users_unsure(chain, watch, unsure):
    chain.configure(watch={watch: ["lib/**"]} if watch else {})
    chain.write("tests/test_it.py", "pulumi.StackReference(name)")
    assert chain.cli("list").stderr == ""
    chain.write("lib/stacks.py", "def output_of(name, key):\n    return StackReference(name).outputs[key]")

    steps = chain.cli("list --stack dev --json").steps

    assert sorted(step for step in steps if steps[step]["may_need_more"]) == unsure
