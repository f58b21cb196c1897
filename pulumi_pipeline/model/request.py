"""What a person asks of the engine."""

from pathlib import Path

from msgspec import Struct

from pulumi_pipeline.model.report import Action, Report, RevertReport

MUTATIONS: tuple[Action, ...] = ("deploy", "refresh", "destroy", "exec", "revert")


class Selection(Struct, frozen=True, kw_only=True):
    # None at the estate's level.
    scope: str | None = None
    stacks: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    all: bool = False
    changed: bool = False
    since: str | None = None
    pending: bool = False
    exclusive: bool = False
    upstream: bool = False
    downstream: bool = False
    # The paths that a push changes, which `changed` then takes in place of the work tree's.
    pushed_paths: tuple[str, ...] | None = None
    # Globs of the only stack names that may be taken or read, however the selection widens.
    within: tuple[str, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.stacks or self.steps or self.all or self.changed or self.pending)


class Revert(Struct, frozen=True):
    """What a revert has worked out before it enters the engine, where it is a deploy of old files."""

    report: RevertReport
    # By step, why it can't go back.
    refusals: dict[str, str]
    # By step, the `type::name` of each resource that has moved into or out of it since.
    moved: dict[str, frozenset[str]]
    # The steps whose old commit has another `verify` than today's config, and so may lack what that runs.
    with_new_check: frozenset[str] = frozenset()
    # For `--revert-on-failure`: the URNs of what the failed run created or replaced, by step.
    made: dict[str, frozenset[str]] = {}
    # For it too: the URN and id of each object that the run didn't make, by step. None of them is deleted.
    stood: dict[str, frozenset[tuple[str, str]]] = {}
    # The steps that go back to a cutover's first phase. Its old objects still wait for their bakes.
    mid_cutover: frozenset[str] = frozenset()


class Request(Struct, frozen=True, kw_only=True):
    action: Action
    selection: Selection
    parallel: int | None = None
    step_timeout: float | None = None
    expect_no_changes: bool = False
    yes: bool = False
    keep_going: bool = False
    # Sit out bake times, instead of leaving what waits for them to a later run.
    wait: bool = False
    revert_on_failure: bool = False
    refresh: bool = False
    dry: bool = False
    allow: frozenset[str] = frozenset()
    # The reason for waiving those gates, which the history keeps.
    why: str = ""
    approved: Report | None = None
    # Where that plan was reviewed, such as `#12`, and who approved it. The history keeps both.
    pull_requests: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    remove: bool = False
    # Its report is kept, and may be given to `--approved`.
    for_review: bool = False
    # Act on this sandbox's copies, which then expire after `until` seconds; or on all that have expired.
    sandbox: str | None = None
    until: float | None = None
    expired: bool = False
    # What `exec` runs.
    command: tuple[str, ...] = ()
    # The descriptor that gets its stdout untouched. With None, each line is shown under its step's name.
    command_stdout: int | None = None
    # Reports that this run reads or writes, which `checkout` overlooks.
    report_files: tuple[Path, ...] = ()
    # Where this run prints. If that is a file, `checkout` overlooks it too.
    output_descriptors: tuple[int, ...] = (1, 2)

    revert: Revert | None = None

    @property
    def verb(self) -> Action:
        """The action as the person asked for it, and as the report and the history name it."""
        return "revert" if self.revert else self.action

    @property
    def in_sandbox(self) -> bool:
        return self.sandbox is not None or self.expired

    @property
    def mutates(self) -> bool:
        return self.action in MUTATIONS and not self.dry
