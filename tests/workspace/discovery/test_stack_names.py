"""What stacks' names say: what `init` protects and promotes, and which stacks look protected and aren't."""

import pytest
import yaml

from pulumi_pipeline.workspace.config.keys import Config
from pulumi_pipeline.workspace.discovery.stack_names import (
    propose_promotion,
    propose_protected,
    says_production,
    unprotected_look_alikes,
)


def test_which_names_say_production():
    yes = ["prod", "production", "PROD", "prd", "live", "prod-eu", "eu_prod2", "app.Production", "prodEu"]
    no = [
        "dev",
        "product",
        "preprod",
        "pre-prod",
        "non-prod",
        "NonProd",
        "prod-test",
        "delivery",
        "prod.sample",
    ]

    assert list(filter(says_production, [*yes, *no])) == yes


@pytest.mark.parametrize(
    ("names", "protected", "promotion"),
    [
        ("dev staging", "", {}),
        ("production", "production", {}),
        ("dev prod", "prod", {"prod": "dev"}),
        ("dev staging production ana-dev", "production", {"production": "staging"}),
        ("staging pre-prod prod", "prod", {"prod": "pre-prod"}),
        (
            "staging staging-eu prod-eu prod-us",
            "prod-eu prod-us",
            {"prod-eu": "staging-eu", "prod-us": "staging"},
        ),
        ("staging-1 prod-2", "prod-2", {}),
        (" ".join(f"{app}.QA {app}.Production" for app in "abcd"), "*.Production", {"*.Production": "*.QA"}),
        ("a.QA a.prod b.prod c.prod non.prod", "a.prod b.prod c.prod", {"a.prod": "a.QA"}),
    ],
)
def test_what_is_proposed(names, protected, promotion):
    steps = [*(f"app/{name}" for name in names.split()), "elsewhere/uat"]

    assert propose_protected(steps) == [f"*/{name}" for name in protected.split()]
    assert propose_promotion(steps) == promotion


@pytest.mark.parametrize(
    ("pattern", "step", "warns"),
    [
        ("*/prod", "app/prod-eu", True),
        ("*/prod", "app/Production", True),
        ("db/prod", "app/prod", True),
        ("*/main", "app/main-eu", True),
        ("*/main", "app/prod", True),
        ("*/prod", "app/prod", False),
        ("*/prod*", "app/prod-eu", False),
        ("*/prod", "app/pre-prod", False),
        ("*/prod", "app/ana-prod", False),
        ("*/main", "app/main-test", False),
        ("db/*", "app/dev", False),
    ],
)
def test_which_stacks_look_like_protected_ones(pattern, step, warns):
    config = Config(protected_stacks=(pattern,), sandbox_stacks=("*/ana-*",))

    assert len(list(unprotected_look_alikes(config, [step]))) == warns


def test_init_protects_production(repo):
    repo.git("rm", "-q", "tasks.py", ".pulumi-pipeline.yaml")
    repo.lay_out("app/dev")
    assert "none is protected" in " ".join(repo.cli("init").stdout.split())
    repo.lay_out("app/staging", "app/production")
    assert '- "*/production"' in repo.cli("init").stdout
    (repo.root / ".pulumi-pipeline.yaml").unlink()

    repo.cli("init")

    config = yaml.safe_load((repo.root / ".pulumi-pipeline.yaml").read_text())
    assert (config["protected_stacks"], config["promotion"]) == (["*/production"], {"production": "staging"})
    assert repo.cli("list").stderr == ""


def test_a_look_alike_is_named_in_its_plan_and_by_doctor(estate):
    estate.add_scope("app", stacks=("dev", "prod", "prod-eu"), vault=True)
    estate.configure(protected_stacks=["*/prod"])
    warning = 'app/prod-eu is not protected, though named like */prod, which is. Add "*/prod-eu" to'

    said = {line: " ".join(estate.cli(line).text.split()) for line in ("diff prod-eu", "doctor", "list dev")}

    assert [line for line, text in said.items() if warning in text] == ["diff prod-eu", "doctor"]
