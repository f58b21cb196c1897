"""The rules and exemptions in force: the built-in ones, changed by `leak_canary` in the config."""

import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pulumi_pipeline.leaks.rule import Rule
from pulumi_pipeline.leaks.rules import BUILT_IN_RULES, RULE_NAMES
from pulumi_pipeline.leaks.text import FLAGS
from pulumi_pipeline.model.errors import PipelineError, did_you_mean

if TYPE_CHECKING:
    from pulumi_pipeline.workspace.config.keys import LeakCanary

# Named here as well, because importing the config's types is a third of a commit hook's time.
CONFIG_FILE = ".pulumi-pipeline.yaml"
# A pattern with any other rule's name replaces it, so that a new rule breaks nobody's config.
_RESERVED_NAMES = frozenset(
    {
        *("aws-arn", "ecr-host", "aws-account-id", "cluster-dns", "secret-store-path", "aws-access-key"),
        *("aws-secret-key", "github-token", "gitlab-token", "slack-token", "pulumi-token", "private-key"),
        *("gcp-service-account-key", "azure-storage-key", "url-password", "pulumi-passphrase"),
        *("pulumi-state", "plaintext-secret"),
    }
)


class Policy(NamedTuple):
    rules: tuple[Rule, ...] = BUILT_IN_RULES
    disabled: frozenset[str] = frozenset()
    allow: tuple[re.Pattern[str], ...] = ()
    excludes: Callable[[str], bool] = lambda path: False


def load_policy(root: Path) -> Policy:
    config_file = root / CONFIG_FILE
    if not os.path.lexists(config_file) and not config_file.with_suffix(".yml").exists():
        return Policy()
    from pulumi_pipeline.workspace.config.file import load_config

    return policy_from(load_config(root).leak_canary)


def policy_from(settings: "LeakCanary") -> Policy:
    for name in settings.disable:
        if name not in RULE_NAMES and name not in settings.patterns:
            raise PipelineError(
                f"{CONFIG_FILE}: leak_canary.disable names {name}, which is not a rule.",
                did_you_mean(name, RULE_NAMES) or f"The rules are {', '.join(RULE_NAMES)}.",
            )
    custom = []
    for name, pattern in settings.patterns.items():
        if name in _RESERVED_NAMES:
            raise PipelineError(
                f"{CONFIG_FILE}: leak_canary.patterns.{name} has the name of a built-in rule.", "Rename it."
            )
        _compile(pattern, f"patterns.{name}")
        custom.append(
            Rule(name, "a match of a configured pattern", pattern, is_credential=False, custom=True)
        )
    allow = tuple(_compile(pattern, f"allow.{at}") for at, pattern in enumerate(settings.allow))
    built_in = (rule for rule in BUILT_IN_RULES if rule.name not in settings.patterns)
    policy = Policy((*built_in, *custom), frozenset(settings.disable), allow)
    if not settings.exclude:
        return policy
    from pulumi_pipeline.workspace.config.path_globs import PathGlobs

    return policy._replace(excludes=PathGlobs(settings.exclude).match)


def _compile(pattern: str, key: str) -> re.Pattern[str]:
    place = f"{CONFIG_FILE}: leak_canary.{key}"
    try:
        with warnings.catch_warnings():
            # Python only warns about [[:digit:]], and then matches something else.
            warnings.simplefilter("error", FutureWarning)
            compiled = re.compile(pattern, FLAGS)
    except (re.error, FutureWarning, ValueError, OverflowError, RecursionError) as error:
        raise PipelineError(
            f"{place} is not a valid expression: {error}.",
            "Write it in the syntax of Python's re module, in single quotes.",
        ) from None
    if compiled.search(""):
        raise PipelineError(
            f"{place} matches empty text, so it matches everywhere.", "Make it need at least one character."
        )
    return compiled
