"""Which changes a plan shows first, which it shows once, and which it leaves out."""

import json
import re
from pathlib import Path

from msgspec.structs import replace

from pulumi_pipeline.model.report import Cause, Drift, OutputChanges
from pulumi_pipeline.render.markdown.comment import markdown
from pulumi_pipeline.render.phrases import outcome
from tests.ci.support import change, report, step
from tests.render.support import text_of, update


def tagged(name, **more):
    return update({"tags": {"env": "dev"}}, {"tags": {"env": "dev", "team": "shop"}, **more}, name)


def test_a_providers_new_version_is_counted_and_shown_only_on_request():
    plan = report(step("app/dev", change("update", "bumped", version_only=True), change("update", "resized")))

    assert "app/dev: 2 updates" in text_of(plan)
    assert "bumped" not in text_of(plan)
    assert "bumped" in text_of(plan, show_providers=True)


def test_the_odd_one_among_many_comes_first_and_the_rest_take_one_row():
    changes = [
        tagged(f"bucket-{number}", **({"public": True} if number == 41 else {})) for number in range(60)
    ]
    plan = report(step("app/dev", *changes))

    for text in (text_of(plan), markdown(plan).partition("<details>")[0]):
        assert text.count("tags.team") == 2
        assert text.index("bucket-41") < text.index("public: true  (only here)") < text.index("59 resources")
    assert all(re.search(rf"bucket-{number}\b", text_of(plan, None, detail=True)) for number in range(60))


def test_a_resource_with_no_tags_before_gains_the_same_tag_as_the_others():
    plan = report(step("app/dev", tagged("one"), update({}, {"tags": {"team": "shop"}}, "two", type="a:B")))

    assert "update  2 resources  of 2 types" in text_of(plan)


def test_one_program_in_several_stacks_is_shown_once_and_the_stack_that_differs_first():
    steps = [step(f"app/{stack}", tagged("web")) for stack in ("dev", "qa", "staging")]
    text = text_of(report(*steps, step("app/prod", tagged("web", replicas=0))))

    assert text.count("tags.team") == 2
    assert (
        text.index("In app/prod") < text.index("replicas") < text.index("In each of 3 steps: app/dev, app/qa")
    )


def test_deletes_and_replaces_of_any_step_come_first_and_each_is_named_in_natural_order():
    creates = [
        change("create", f"new-{number}", f"a:Type{number}", values={"size": 1}) for number in range(100)
    ]
    grave = [change(op, f"{op}-{number}") for op in ("replace", "delete") for number in reversed(range(50))]
    plan = report(step("a/dev", *creates), step("z/dev", *grave))

    text = text_of(plan, None)

    assert re.findall(r"(?:delete|replace)-\d+", text) == [
        f"{op}-{number}" for op in ("delete", "replace") for number in range(50)
    ]
    assert text.index("replace-49") < text.index("new-0")
    assert f"{100 - text.count('+ create')} more are new" in text
    assert text_of(plan, detail=True).count("size: 1") == 100


def test_each_stacks_deletes_and_replaces_stand_together_each_by_name_and_type():
    def stack(id, *names):
        changes = [change("delete", name, f"aws:{name.partition('-')[0]}") for name in names]
        return step(id, *changes, change("replace", f"db-of-{id[:3]}"), tagged("web"))

    steps = [
        stack("apps/dev", "role", "bucket-a", "bucket-b"),
        stack("data/dev", "role", "bucket-a", "queue"),
        *(stack(f"network/{name}", "role", "vpc") for name in ("dev", "qa")),
    ]

    lines = [" ".join(line.split()) for line in text_of(report(*steps)).split("\n")]

    assert [line for line in lines if line.startswith(("In ", "- ", "! "))][:14] == [
        "In apps/dev",
        *("- DELETE bucket-a aws:bucket", "- DELETE bucket-b aws:bucket", "- DELETE role aws:role"),
        "! REPLACE db-of-app cloud:index:Thing",
        "In data/dev",
        *("- DELETE bucket-a aws:bucket", "- DELETE queue aws:queue", "- DELETE role aws:role"),
        "! REPLACE db-of-dat cloud:index:Thing",
        "In each of 2 steps: network/dev, network/qa",
        *("- DELETE role aws:role", "- DELETE vpc aws:vpc"),
        "! REPLACE db-of-net cloud:index:Thing",
    ]
    in_table = re.findall(r"^\| \*\*\w+\*\* \| `(\w+)/", markdown(report(*steps)), re.MULTILINE)
    assert in_table == ["apps"] * 4 + ["data"] * 4 + ["network"] * 3


def test_a_generated_name_is_marked_inside_another_resources_value_and_in_an_output():
    bucket = change("create", "logs", values={"name": "logs-1a2b3c4"}, autonamed={"name": "logs-1a2b3c4"})
    policy = update({"on": "none", "for": "a"}, {"on": "arn:s3:::logs-1a2b3c4/*", "for": "logs"}, "policy")
    outputs = OutputChanges(added=("bucket",), values={"bucket": "logs-1a2b3c4"})

    text = text_of(report(step("app/dev", bucket, policy, outputs=outputs)), None)

    assert '/*"  (holds a generated name)' in text and 'bucket: "logs-1a2b3c4"  (generated)' in text
    assert text.count("generated") == 3


def test_a_move_counts_once_though_two_stacks_list_it():
    def moves(project):
        sides = {"options_before": {"stack": "a/dev"}, "options": {"stack": "b/dev"}}
        found = [change("move", name, id=f"{name}-1", **sides) for name in ("zone", "record")]
        return [replace(each, urn=each.urn.replace("::p::", f"::{project}::")) for each in found]

    plan = report(step("a/dev", *moves("a")), step("b/dev", *moves("b")))

    assert "a/dev: 2 moves" in text_of(plan) and "In all: 2 moves" in text_of(plan)
    assert "2 moves in 2 of 2 steps" in markdown(plan)


def test_a_step_that_has_drifted_is_not_counted_as_ok():
    drifted = [step(f"app-{number}/dev", drift=Drift((tagged("web"),))) for number in range(2)]

    said = outcome(report(*drifted, step("db/dev"), action="drift", ok=False))

    assert said.startswith("Drift was found: 2 drifted, 1 ok, in ")


def test_new_resources_that_differ_only_in_name_are_alike_and_one_that_differs_in_more_is_not():
    def bucket(number):
        values = {"bucket": f"logs-{number}", "acl": "public-read" if number == 17 else "private"}
        return change("create", f"logs-{number}", values=values)

    plan = report(step("app/dev", *map(bucket, range(30))))

    text = text_of(plan)
    assert text.index("create  logs-17") < text.index("public-read") < text.index("29 resources")
    assert 'bucket: "logs-29"' in text_of(plan, detail=True)


def test_the_commonest_changes_are_cut_first_to_fit_a_comment():
    routine = [update({"image": f"{n}-old"}, {"image": f"{n}-new" * 9}, f"service-{n}") for n in range(3000)]
    huge = update({"script": "a\nb"}, {"script": "line\n" * 50_000}, "huge")
    rare = update({"public": False}, {"public": True}, "the-last")

    text = markdown(report(step("app/dev", huge, *routine, rare, change("delete", "db"))))

    assert len(text) <= 65_536
    assert "public: false => true" in text and "`db`" in text and "MORE LINES" in text
    assert f"**{3000 - text.count('update  service-'):,} changes more are left out**" in text
    assert text.count("update  service-") > 300


def test_what_is_deleted_has_its_values_and_id_in_the_details():
    plan = report(step("app/dev", change("delete", "db", before={"engine": "postgres"}, id="db-4f1")))

    assert "postgres" not in text_of(plan)
    for text in (text_of(plan, detail=True), markdown(plan)):
        assert 'engine: "postgres"' in text and "id db-4f1" in text


def test_an_output_has_its_old_and_new_value():
    outputs = OutputChanges(
        added=("port",),
        changed=("url", "zones"),
        removed=("admin",),
        values={"port": 80, "url": "https://b", "zones": ["a", "c", "d"]},
        before={"url": "https://a", "zones": ["a", "b"], "admin": "root"},
    )
    lines = [line.strip() for line in text_of(report(step(outputs=outputs))).strip().split("\n")]

    assert lines[1:] == [
        '- output  admin: "root"',
        '~ output  url: "https://a" => "https://b"',
        "~ output  zones",
        '- zones[1]: "b"',
        '+ zones[1]: "c"',
        '+ zones[2]: "d"',
        "+ output  port: 80",
    ]


def test_a_new_consumer_is_a_new_stack_and_no_effect_of_its_producer():
    new = step("app/dev", change("create"), new_stack_in="file://x", because=(Cause("net/dev", ("vpc",)),))

    assert "app/dev: 1 create, in a new stack" in text_of(report(new))
    assert "because" not in text_of(report(new)) + markdown(report(new))


def test_a_refresh_deletes_nothing():
    plan = report(step("app/dev", change("delete", "db"), update({"size": 1}, {"size": 2})), action="refresh")

    for text in (text_of(plan), markdown(plan)):
        assert "1 gone already, 1 changed outside Pulumi" in text
        assert "only dropped from state" in text and "size: 1 => 2" in text
        assert "delete" not in text.lower()


def test_many_steps_that_are_alike_share_a_line():
    steps = [step(f"app-{number}/dev", tagged("web")) for number in range(84)]

    text = text_of(report(*steps, step("db/prod", change("replace", "db"))))

    assert "84 steps, each: 1 update" in text and "db/prod: 1 replace" in text
    assert len(text.split("\n")) < 24


def test_one_release_of_many_images_is_one_change_and_another_version_is_the_odd_one():
    def release(name, version):
        old, new = (
            {"image": f"shop/{name}:{each}", "team": f"web-{each == '1.41'}"} for each in ("1.41", version)
        )
        return update(old, new, name)

    names = ("web", "cart", "search", "mailer", "reports")
    plan = report(step("app/dev", *(release(name, "1.42") for name in names), release("payments", "latest")))

    text = text_of(plan)

    odd, common = text.split("~ update")[1:]
    assert '"shop/payments:1.41" => "shop/payments:latest"  (only here)' in odd
    assert "5 resources" in common and '"shop/<name>:1.41" => "shop/<name>:1.42"' in common
    assert text.count("only here") == 1 and '"web-True" => "web-False"' in common
    assert all(f"shop/{name}:1.42" in text_of(plan, detail=True) for name in names)


def test_the_docs_show_a_plan_as_it_is_printed():
    def policy(*more):
        actions = ["ec2:DescribeInstances", "ec2:DescribeSubnets", *more]
        statements = [{"Sid": "Logs"}, {"Sid": "Queues"}, {"Sid": "Describe", "Action": actions}]
        return {"policy": json.dumps({"Statement": statements})}

    def bucket(number):
        new = {"acl": "public-read" if number == 67 else "private", "tags": {"cost-center": "4410"}}
        changed = update({"acl": "private", "tags": {}}, new, f"data-{number}")
        return replace(changed, type="aws:s3/bucket:Bucket")

    deployer = replace(update(policy(), policy("iam:*"), "deployer"), type="aws:iam/policy:Policy")

    text = text_of(report(step("shop/prod", deployer, *map(bucket, range(100)))))

    assert text.strip() in (Path(__file__).parents[2] / "docs/plans.md").read_text()
