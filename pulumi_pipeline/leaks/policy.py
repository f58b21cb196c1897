"""The rules and exemptions in force: the built-in ones, changed by `leak_canary` in the config."""

import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pulumi_pipeline.leaks.rules import BUILT_IN_RULES, Rule
from pulumi_pipeline.model.errors import PipelineError, did_you_mean

if TYPE_CHECKING:
    from pulumi_pipeline.estate.config import LeakCanary

# Named here as well, because importing the config's types is a third of a commit hook's time.
CONFIG_FILE = ".pulumi-pipeline.yaml"
# With ASCII, \b holds between a token and the Chinese character beside it.
FLAGS = re.ASCII | re.MULTILINE


class Policy(NamedTuple):
    rules: tuple[Rule, ...] = BUILT_IN_RULES
    disabled: frozenset[str] = frozenset()
    allow: tuple[re.Pattern[str], ...] = ()
    excludes: Callable[[str], bool] = lambda path: False


def load_policy(root: Path) -> Policy:
    config_file = root / CONFIG_FILE
    if not os.path.lexists(config_file) and not config_file.with_suffix(".yml").exists():
        return Policy()
    from pulumi_pipeline.estate.config_file import load_config

    return policy_from(load_config(root).leak_canary)


def policy_from(settings: "LeakCanary") -> Policy:
    built_in = [rule.name for rule in BUILT_IN_RULES]
    for name in settings.disable:
        if name not in built_in and name not in settings.patterns:
            raise PipelineError(
                f"{CONFIG_FILE}: leak_canary.disable names {name}, which is not a rule.",
                did_you_mean(name, built_in) or f"The rules are {', '.join(built_in)}.",
            )
    custom = []
    for name, pattern in settings.patterns.items():
        if name in built_in:
            raise PipelineError(
                f"{CONFIG_FILE}: leak_canary.patterns.{name} has the name of a built-in rule.", "Rename it."
            )
        _compile(pattern, f"patterns.{name}")
        custom.append(Rule(name, "a match of a configured pattern", pattern, custom=True))
    allow = tuple(_compile(pattern, f"allow.{at}") for at, pattern in enumerate(settings.allow))
    policy = Policy((*BUILT_IN_RULES, *custom), frozenset(settings.disable), allow)
    if not settings.exclude:
        return policy
    from pulumi_pipeline.estate.path_globs import PathGlobs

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
