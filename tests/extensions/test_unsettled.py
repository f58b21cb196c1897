from tests.support.service import both_backends


def refused_by_settled(estate):
    program = 'Item("main", name=pulumi.get_stack(), vanishes=True)'
    estate.add_scope("app", program, stacks=["dev", "prod"], vault=True)
    estate.configure(promotion={"prod": "dev"})

    assert estate.cli("deploy dev").refused_by == {"settled"}

    estate.push("Add the key")


@both_backends
def test_a_stack_that_settled_refused_stays_pending(prepared):
    job = prepared(refused_by_settled).clone("job")

    assert "the settled gate refused its last update" in job.cli("list --pending --stack dev --json").stdout


@both_backends
def test_it_does_not_count_as_applied_until_that_is_waived(prepared):
    job = prepared(refused_by_settled).clone("job")
    assert job.cli("deploy prod").refused_by == {"promotion"}

    assert job.cli("deploy --pending --stack dev --allow settled").gates_that("waived") == {"settled"}
    assert job.cli("list --pending --stack dev --json").steps == {}
