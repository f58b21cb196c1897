"""What to say of a command line that names no verb, flag or task of ours."""

import shlex
from collections.abc import Collection, Sequence

from pulumi_pipeline.commands.invoke.task_names import Node, TaskNames
from pulumi_pipeline.commands.options import Option
from pulumi_pipeline.commands.registry import OTHER_TOOLS_VERBS, VERBS
from pulumi_pipeline.model.errors import PipelineError, did_you_mean
from pulumi_pipeline.workspace.config.declared import StepIndex

# Pulumi's and Terraform's. They are suggestions, never taken.
_OTHER_TOOLS_FLAGS = {
    "-s": "--stack",
    "-y": "--yes",
    "--auto-approve": "--yes",
    "-t": "--target",
    "-p": "--parallel",
    "-j": "--json",
    "--diff": "--detail",
    "--dry-run": "--dry",
    "--preview-only": "--dry",
}


def no_such_command(words: Sequence[str]) -> PipelineError:
    named = [word for word in words[:2] if word[:1] != "-"]
    meant = [OTHER_TOOLS_VERBS.get(word, word) for word in reversed(named)]
    guesses = (_word_order_hint(words), *(did_you_mean(word, VERBS, 0.7) for word in meant))
    return PipelineError(
        f"{' '.join(named)!r} is not a command.", next(filter(None, guesses), "See `pulumi-pipeline --help`.")
    )


def _word_order_hint(words: Sequence[str]) -> str:
    """Suggest the right command for a task's name, or for a stack that was typed before the verb."""
    *path, last = words[0].split(".")
    if path and last in VERBS:
        return f"That is a task's name, which Invoke runs: {shlex.join(['inv', *words])}"
    if len(words) > 2 and words[2] in VERBS and words[1][:1] != "-":
        scope, stack, verb, *flags = words
        return f"The stack goes after the verb: {shlex.join(['pulumi-pipeline', scope, verb, stack, *flags])}"
    return ""


def no_such_argument(program: str, words: Sequence[str], options: Sequence[Option]) -> PipelineError:
    """Make the error for an unknown flag or word.

    `program` is the command as far as its verb, and `options` are those that it takes.
    """
    word = next((word for word in words if word[:1] == "-"), words[0]).partition("=")[0]
    meant, flags = _OTHER_TOOLS_FLAGS.get(word, word), [option.flag for option in options]
    takers = [verb.name for verb in VERBS.values() if any(meant == each.flag for each in verb.options)]
    if meant in flags or not takers:
        hint = did_you_mean(meant, [*flags, "--root", "--scopes-dir"], 0.75)
    elif " " not in program:
        hint = f"Put {meant} after the verb."
    elif program.rpartition(" ")[2] in takers:
        hint = f"Leave out the scope, or {meant}."
    else:
        hint = f"{meant} is a flag of {', '.join(takers)}."
    return PipelineError(f"{program} doesn't take {word}.", hint or f"See `{program} --help`.")


def no_such_task(name: str, typed: str, index: StepIndex, taken: Collection[str]) -> PipelineError:
    """Make the error for an unknown task. `name` is the task's collection, and `typed` its last word."""
    verb = OTHER_TOOLS_VERBS.get(typed, typed)
    names = TaskNames(index.steps, taken, index.scopes_without_steps)
    known = [names.dotted(Node("scope", scope)) for scope in names.scopes]
    known += [names.of_step(step) for step in index.steps if VERBS[verb].is_at("step")]
    without_steps = [names.dotted(Node("scope", scope)) for scope in index.scopes_without_steps]
    scope, _, stack = name.rpartition(".")
    if VERBS[verb].lowest is None:
        hint = f"Run: pulumi-pipeline {verb}"
    elif not VERBS[verb].is_at("scope"):
        hint = f"Only the estate has that task. See `inv --help {verb}`."
    elif name not in known and any(each.startswith(f"{name}.") for each in known):
        hint = f"For the scopes in a folder, run: inv {verb} --step '<folder>/*/<stack>'"
    elif scope in without_steps:
        hint = f"For a stack that has no file, run: inv {scope}.{verb} --stack {stack}"
    else:
        nearest = did_you_mean(f"{name}.{verb}", (f"{each}.{verb}" for each in known), 0.7)
        hint = nearest or "`inv list` names the steps and their tasks."
    return PipelineError(f"There is no task {name}.{typed}.", hint)
