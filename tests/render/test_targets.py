import pytest

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.steps.stack.targets import urn_of

PREFIX = "urn:pulumi:dev::app::"
URNS = [
    PREFIX + tail
    for tail in (
        "s3:Bucket::logs",
        "iam:Role::logs",
        "my:Site$dns:Record::*.example.com",
        "my:Site$s3:Bucket::files",
        "my:Shop$s3:Bucket::files",
        "k8s:Pod::a::b",
    )
]


@pytest.mark.parametrize(
    ("target", "urn"),
    [
        ("iam:Role::logs", URNS[1]),
        ("*.example.com", URNS[2]),
        ("dns:Record::*.example.com", URNS[2]),
        ("my:Shop$s3:Bucket::files", URNS[4]),
        ("a::b", URNS[5]),
        ("**::logs", "**::logs"),
        (PREFIX + "any:Type::other", PREFIX + "any:Type::other"),
    ],
)
def test_a_target_is_named_as_the_plan_prints_it(target, urn):
    assert urn_of(target, URNS, "app/dev") == urn


@pytest.mark.parametrize(
    ("target", "offered"),
    [("logs", "iam:Role::logs, s3:Bucket::logs"), ("s3:Bucket::files", "my:Shop$s3:Bucket::files, my:Site$")],
)
def test_a_name_that_several_resources_have_targets_none(target, offered):
    with pytest.raises(StepFailed) as raised:
        urn_of(target, URNS, "app/dev")

    assert offered in raised.value.hint
