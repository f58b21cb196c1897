"""Every option, defined once for Invoke and the command line."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple


class Option(NamedTuple):
    name: str
    help: str
    kind: Literal["switch", "one", "many"] = "switch"
    value: str = ""
    short: str = ""

    @property
    def flag(self) -> str:
        return "--" + self.name.rstrip("_").replace("_", "-")


SCOPES_DIR = Option("scopes_dir", "The folder of Pulumi projects, from the root.", "one", "DIR")
STACK = Option("stack", "Take the stacks of this name. A glob; repeatable.", "many", "NAME")
STEP = Option("step", "Take the steps that match <scope>/<stack>. Globs; repeatable.", "many", "PATTERN")
ALL = Option("all", "Take every step at this level.")
CHANGED = Option("changed", "Take the steps whose files differ from origin's default branch.")
SINCE = Option("since", "Like --changed, from the merge base with this commit.", "one", "REF")
PENDING = Option("pending", "Take the steps that aren't applied as their files now stand.")
EXCLUSIVE = Option("exclusive", "Leave out declared prerequisites.", short="e")
UPSTREAM = Option("upstream", "Add every step that these read or need.")
DOWNSTREAM = Option("downstream", "Add the steps that read or need these.")

PARALLEL = Option("parallel", "How many steps run at once.", "one", "N")
STEP_TIMEOUT = Option(
    "step_timeout", "Each step's time limit, like 90s or 1h30m. 0 is off. Default: 30m.", "one", "D"
)
EXPECT_NO_CHANGES = Option("expect_no_changes", "Refuse any change, to outputs too.")
DETAIL = Option("detail", "Show every name, id and value, and all of a long plan.")
SHOW_PROVIDERS = Option("show_providers", "Show changes that only bump a provider's version.")
YES = Option("yes", "Don't ask. This waives no gate.")
KEEP_GOING = Option("keep_going", "After a failure, still run the steps that don't depend on it.")
WAIT = Option("wait", "Sit out bake times, instead of leaving the rest pending.")
REVERT_ON_FAILURE = Option("revert_on_failure", "If a step or its check fails, revert what this run applied.")
REFRESH = Option("refresh", "Plan against what the cloud holds, so that a deploy repairs drift.")
ALLOW = Option("allow", "Waive this gate, such as checkout, on the record. Repeatable.", "many", "GATE")
WHY_WAIVED = Option("why", "With --allow: the reason, kept in the history.", "one", "TEXT")
ALLOW_STALE_CHECKOUT = Option("allow_stale_checkout", "The same as --allow checkout.")
ALLOW_STALE_INPUTS = Option("allow_stale_inputs", "The same as --allow inputs.")
JSON = Option("json", "Print JSON, alone, on stdout.")
REPORT = Option("report", "Also write the report to this .json or .md file. Repeatable.", "many", "FILE")
APPROVED = Option(
    "approved", "Take this reviewed report's steps, and do no more than it showed.", "one", "FILE"
)
TARGET = Option(
    "target", "Act on this name, type::name or URN alone, in one step. Repeatable.", "many", "NAME"
)
REMOVE = Option("remove", "Also remove the emptied stack from the backend. Its file stays.")
VERBOSE = Option("verbose", "Log each command, decision and ignored error on stderr.")
DRY = Option("dry", "Stop after the plan, and change nothing.")

TO = Option("to", "Go back to this commit, whose files each stack must have applied.", "one", "REF")
RUN = Option("run", "Undo this run of `history`. It selects the run's steps.", "one", "ID")

SANDBOX = Option("sandbox", "Act on this sandbox's short-lived copies of the stacks.", "one", "NAME")
EXPIRES = Option("until", "The sandbox expires after this long, like 3d.", "one", "D")
WHOLE_SANDBOX = Option("sandbox", "Destroy and remove all the stacks of this sandbox.", "one", "NAME")
EXPIRED = Option("expired", "The same, for each sandbox whose time is up.")

NAME = Option("name", "Print this output's value alone, for a shell.", "one", "NAME")
ID = Option("id", "Find the object with this id, ARN or address, and what uses it.", "one", "TEXT")
SHOW_SECRETS = Option("show_secrets", "Print secrets in the clear.")
GRAPH_OUTPUT = Option("output", "Write it to this .html, .dot or .mmd file.", "one", "FILE", short="o")
DEPLOYED = Option("deployed", "Add the edges that the backend's states hold.")
WHY = Option("why", "The reason, which everyone who is refused will read.", "one", "TEXT")
UNTIL = Option("until", "Lift the hold by itself after this long, like 4h.", "one", "D")
LIMIT = Option("limit", "How many runs to list. Default: 20.", "one", "N")
FORCE = Option("force", "Lift someone else's hold too.")
STAGED = Option("staged", "Read what is staged for the next commit.")
RANGE = Option("range", "Read what these commits add, messages included.", "one", "A..B")
PUSH = Option("push", "Read the commits being pushed. For pre-commit's pre-push stage.")

FOR = Option("for_", "The CI system: github or gitlab.", "one", "SYSTEM")
NO_PREVIEW = Option("no_preview", "Take edges from state and source alone. Quicker, and may miss some.")
WAVES = Option("waves", "How many waves the GitHub workflow has. Default: 10.", "one", "N")
OUTPUT = Option("output", "Write to this file: .json for GitHub, .yml for GitLab.", "one", "FILE", short="o")
MERGE = Option("merge", "Merge this job report, or this folder of them. Repeatable.", "many", "PATH")

CI = Option("ci", "Also write the CI file for github or gitlab.", "one", "SYSTEM")
SANDBOX_LIFE = Option("until", "A pull request's sandbox expires after this long. Default: 3d.", "one", "D")


class Options:
    """The values given. An option that the verb doesn't take reads as not given."""

    scopes_dir: str | None = None
    stack: tuple[str, ...] = ()
    step: tuple[str, ...] = ()
    all: bool = False
    changed: bool = False
    since: str | None = None
    pending: bool = False
    exclusive: bool = False
    upstream: bool = False
    downstream: bool = False
    parallel: str | None = None
    step_timeout: str | None = None
    expect_no_changes: bool = False
    detail: bool = False
    show_providers: bool = False
    yes: bool = False
    keep_going: bool = False
    wait: bool = False
    revert_on_failure: bool = False
    refresh: bool = False
    allow: tuple[str, ...] = ()
    allow_stale_checkout: bool = False
    allow_stale_inputs: bool = False
    json: bool = False
    report: tuple[str, ...] = ()
    approved: str | None = None
    target: tuple[str, ...] = ()
    remove: bool = False
    dry: bool = False
    verbose: bool = False
    # The words after `--`.
    command: tuple[str, ...] = ()
    sandbox: str | None = None
    expired: bool = False
    name: str | None = None
    id: str | None = None
    show_secrets: bool = False
    output: str | None = None
    deployed: bool = False
    why: str | None = None
    until: str | None = None
    to: str | None = None
    run: str | None = None
    limit: str | None = None
    force: bool = False
    staged: bool = False
    range: str | None = None
    push: bool = False
    for_: str | None = None
    no_preview: bool = False
    waves: str | None = None
    merge: tuple[str, ...] = ()
    ci: str | None = None

    def __init__(self, **given: Any) -> None:
        for name, value in given.items():
            if value is not None:
                setattr(self, name, tuple(value) if isinstance(value, list) else value)

    def as_typed(self, *options: Option) -> Iterator[tuple[str, ...]]:
        """Yield each use of one of these options: its flag, and its value if it takes one."""
        for option in options:
            given = getattr(self, option.name)
            if option.kind == "many":
                yield from ((option.flag, value) for value in given)
            elif given:
                yield (option.flag,) if option.kind == "switch" else (option.flag, given)
