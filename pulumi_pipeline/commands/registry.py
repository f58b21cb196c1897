"""Every verb: where it is offered, what it takes, and the module that carries it out."""

from importlib import import_module
from typing import Literal, NamedTuple

from pulumi_pipeline.commands import options as o
from pulumi_pipeline.commands.boundary import guarded
from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.options import Option
from pulumi_pipeline.model.errors import PipelineError

Level = Literal["step", "scope", "estate"]


class Verb(NamedTuple):
    """A verb and its options.

    `lowest` is the lowest level that has a task for it, or None if only the command line offers it.
    """

    name: str
    help: str
    module: str
    lowest: Level | None
    options: tuple[Option, ...]
    # What the words after it are, on the command line.
    words: Literal["STACK", "FILE", ""] = "STACK"
    # Whether a command of the user's follows `--`.
    takes_command: bool = False

    def options_at(self, level: Level) -> tuple[Option, ...]:
        decided = {"estate": (), "scope": (o.STEP,), "step": (o.STEP, o.STACK, o.ALL)}[level]
        estate_only = () if level == "estate" else (o.WHOLE_SANDBOX, o.EXPIRED)
        return tuple(option for option in self.options if option not in (*decided, *estate_only))

    def is_at(self, level: Level) -> bool:
        return level == "estate" or self.lowest in (level, "step")


_NAMING = (o.STACK, o.STEP, o.ALL)
_SELECTING = (*_NAMING, o.CHANGED, o.SINCE, o.PENDING, o.EXCLUSIVE, o.UPSTREAM, o.DOWNSTREAM)
_REPORTING = (o.PARALLEL, o.STEP_TIMEOUT, o.DETAIL, o.SHOW_PROVIDERS, o.JSON, o.REPORT)
WAIVING = (o.ALLOW, o.ALLOW_STALE_CHECKOUT, o.ALLOW_STALE_INPUTS, o.WHY_WAIVED)
_RUNNING = (*_SELECTING, *_REPORTING, *WAIVING, o.YES, o.TARGET)
_MUTATING = (*_RUNNING, o.KEEP_GOING, o.DRY)
FOR_JOBS = (o.PARALLEL, o.STEP_TIMEOUT, *WAIVING, o.YES)
_MERGING = (o.MERGE, o.JSON, o.REPORT)

VERBS = {
    verb.name: verb._replace(options=(*verb.options, o.VERBOSE))
    for verb in (
        Verb(
            "diff",
            "Preview {what}. Changes nothing.",
            "verbs.action",
            "step",
            (*_RUNNING, o.REFRESH, o.EXPECT_NO_CHANGES, o.SANDBOX),
        ),
        Verb(
            "deploy",
            "Plan, gate and apply {what}.",
            "verbs.action",
            "step",
            (*_MUTATING, o.REFRESH, o.APPROVED, o.WAIT, o.REVERT_ON_FAILURE, o.SANDBOX, o.EXPIRES),
        ),
        Verb(
            "revert",
            "Deploy {what} as at the previous good apply.",
            "verbs.revert",
            "step",
            (*_SELECTING, o.TO, o.RUN, *_REPORTING, *WAIVING, o.YES, o.KEEP_GOING, o.DRY, o.REFRESH),
        ),
        Verb(
            "refresh",
            "Record in state what the cloud holds for {what}.",
            "verbs.action",
            "step",
            _MUTATING,
        ),
        Verb(
            "destroy",
            "Delete the resources of {what}.",
            "verbs.action",
            "step",
            (*_MUTATING, o.REMOVE, o.WHOLE_SANDBOX, o.EXPIRED),
        ),
        Verb(
            "install",
            "Install the dependencies and plugins of {what}.",
            "verbs.install",
            "step",
            (*_SELECTING, o.PARALLEL, o.STEP_TIMEOUT, o.JSON, o.REPORT, o.DRY),
        ),
        Verb(
            "outputs",
            "Print the deployed outputs of {what}.",
            "verbs.outputs",
            "step",
            (*_SELECTING, o.SANDBOX, o.NAME, o.SHOW_SECRETS, o.JSON),
        ),
        Verb(
            "exec",
            "Run the command after `--` for {what}.",
            "verbs.executing",
            "step",
            (*_SELECTING, o.PARALLEL, o.STEP_TIMEOUT, o.JSON, o.REPORT, o.ALLOW, o.WHY_WAIVED, o.YES, o.DRY),
            takes_command=True,
        ),
        Verb(
            "list",
            "List {what}, in the order of a run.",
            "verbs.listing",
            "scope",
            (*_SELECTING, o.DEPLOYED, o.JSON),
        ),
        Verb(
            "graph",
            "Draw the edges of {what}.",
            "verbs.graph",
            "scope",
            (*_SELECTING, o.DEPLOYED, o.GRAPH_OUTPUT, o.JSON),
        ),
        Verb(
            "uses",
            "List the deployed resources that use the outputs of {what}.",
            "verbs.uses",
            "scope",
            (*_SELECTING, o.ID, o.JSON),
        ),
        Verb(
            "drift",
            "Find changes made outside Pulumi to {what}.",
            "verbs.action",
            "scope",
            (*_SELECTING, *_REPORTING),
        ),
        Verb(
            "doctor",
            "Check the tools, locks and states of {what}.",
            "verbs.doctor",
            "scope",
            (*_SELECTING, o.JSON),
        ),
        Verb("status", "Show where each step stands.", "verbs.status", "estate", (*_SELECTING, o.JSON)),
        Verb(
            "history",
            "List the runs that changed stacks, newest first.",
            "verbs.history",
            "estate",
            (*_SELECTING, o.LIMIT, o.JSON),
        ),
        Verb(
            "hold",
            "Stop others from changing steps.",
            "verbs.holds",
            "estate",
            (*_NAMING, o.WHY, o.UNTIL, o.DRY),
        ),
        Verb("release", "Lift holds.", "verbs.holds", "estate", (*_NAMING, o.FORCE, o.DRY)),
        Verb(
            "ci",
            "Split a deploy into CI jobs, or merge their reports.",
            "verbs.ci",
            "estate",
            (o.FOR, *_SELECTING, o.APPROVED, o.NO_PREVIEW, o.WAVES, o.OUTPUT, *FOR_JOBS, *_MERGING),
        ),
        Verb(
            "ci-run",
            "Preview, apply or find drift, as the CI event calls for.",
            "verbs.ci_run",
            "estate",
            (o.PARALLEL, o.STEP_TIMEOUT, o.SANDBOX_LIFE, o.JSON),
            "",
        ),
        Verb(
            "leak-canary",
            "Look for credentials, account ids and host names.",
            "verbs.leak_canary",
            "estate",
            (o.STAGED, o.RANGE, o.PUSH, o.JSON),
            "FILE",
        ),
        Verb(
            "preview-changed",
            "Preview what a push changes. For pre-commit's pre-push stage.",
            "hooks.preview_changed",
            None,
            (*_RUNNING, o.EXPECT_NO_CHANGES),
        ),
        Verb(
            "init", "Write the config file and tasks.py. Overwrites nothing.", "verbs.init", None, (o.CI,), ""
        ),
    )
}

# No scope or stack gets one of these as its task's name. Any other verb gives way to one of its name, so
# that adding a verb renames nobody's tasks.
RESERVED_NAMES = frozenset(
    {"diff", "deploy", "refresh", "destroy", "list", "graph", "drift", "doctor", "status", "hold", "release"}
    | {"ci", "leak-canary", "preview-changed", "init"}
)

# What those who know Pulumi or Terraform type first. They are suggestions, never run.
OTHER_TOOLS_VERBS = {"preview": "diff", "plan": "diff", "up": "deploy", "apply": "deploy", "ls": "list"}
OTHER_TOOLS_VERBS |= {"rollback": "revert", "undo": "revert"}


def carry_out(call: Call) -> int:
    """Run a verb, and return its exit code."""

    def run() -> int:
        verb = VERBS[call.verb]
        for option in verb.options:
            value = getattr(call.options, option.name)
            if value == "" or (isinstance(value, tuple) and "" in value):
                raise PipelineError(f"{option.flag} needs a value.", f"Write {option.flag} {option.value}.")
        return int(import_module(f"pulumi_pipeline.commands.{verb.module}").run(call))

    if not call.options.verbose:
        return guarded(run)
    from pulumi_pipeline.commands.verbose import showing_debug_log

    with showing_debug_log():
        return guarded(run)
