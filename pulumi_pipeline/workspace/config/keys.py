"""The keys of `.pulumi-pipeline.yaml`. These types also give its JSON Schema."""

from typing import Annotated

from msgspec import Meta, Struct, field

from pulumi_pipeline.model.ids import STACK_NAME, matches, matches_scope
from pulumi_pipeline.model.layout import RetryPolicy

CONFIG_FILE = ".pulumi-pipeline.yaml"
RESOURCE_NAME = "^(urn:pulumi:.+::.+::|(?!urn:)).+::.+$"

# A title tells the reader which check a string gets.
StepPattern = Annotated[str, Meta(title="step pattern", pattern="^.+/[^/]+$")]
Duration = Annotated[str, Meta(title="duration", pattern=r"^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$")]
PathGlob = Annotated[str, Meta(title="path glob", min_length=1)]
ScopeGlob = Annotated[str, Meta(title="scope glob", min_length=1)]
StackName = Annotated[str, Meta(title="stack name", pattern=f"^{STACK_NAME}$")]
ErrorExpression = Annotated[str, Meta(title="error expression", min_length=1)]
ResourceName = Annotated[str, Meta(title="resource", pattern=RESOURCE_NAME)]
Command = Annotated[str, Meta(title="command", min_length=1)]
Text = Annotated[str, Meta(min_length=1)]
# Present but empty, a safety list would read as on and act as off.
SafetyList = Annotated[tuple[StepPattern, ...], Meta(min_length=1)]


class Retries(Struct, frozen=True, forbid_unknown_fields=True):
    """How an operation is tried again after throttling, a dropped connection or another passing error."""

    attempts: Annotated[int, Meta(ge=1, description="Tries in all: 3 unless set, and 1 for no retry.")] = 0
    on: Annotated[tuple[ErrorExpression, ...], Meta(description="More expressions for passing errors.")] = ()

    @property
    def policy(self) -> RetryPolicy:
        return RetryPolicy(self.attempts or RetryPolicy().attempts, self.on)


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """How the steps that match a pattern are run."""

    organization: Annotated[Text, Meta(description="The Pulumi organization that owns the stack.")] = ""
    timeout: Annotated[Duration, Meta(description="The step's clock, unless --step-timeout is given.")] = ""
    env: Annotated[dict[Text, str], Meta(description="Environment variables for the step.")] = {}
    retries: Retries = Retries()
    cutover: Annotated[bool | None, Meta(description="False deletes in the first `up`, as Pulumi does.")] = (
        None
    )
    policy_packs: Annotated[
        tuple[Text, ...], Meta(description="Folders of Pulumi policy packs, from the repository root.")
    ] = ()
    verify: Annotated[Command, Meta(description="A command that must exit with 0 after each apply.")] = ""
    verify_for: Annotated[Duration, Meta(description="How long verify is tried again: 30s unless set.")] = ""
    bake: Annotated[Duration, Meta(description="How long a version runs before what follows it.")] = ""


class Input(Struct, frozen=True, forbid_unknown_fields=True):
    """A file that is published elsewhere, and that a deploy must have the current copy of."""

    name: Text
    path: Annotated[Text, Meta(description="The local copy, from the repository root.")]
    source: Annotated[Text, Meta(description="Where its descriptor is, as <scheme>:<location>.")]
    max_age: Annotated[Duration, Meta(description="Refuse a publication older than this.")] = ""
    stacks: Annotated[SafetyList, Meta(description="The steps that read it.")] = ("*/*",)


class Moved(Struct, frozen=True, forbid_unknown_fields=True):
    """Resources whose state goes to another stack. {stack} stands for each stack's name."""

    source: Annotated[StepPattern, Meta(description="The stack that has them.")] = field(name="from")
    target: Annotated[StepPattern, Meta(description="The stack that takes them.")] = field(name="to")
    resources: Annotated[tuple[ResourceName, ...], Meta(min_length=1, description="type::name, or a URN.")]


class LeakCanary(Struct, frozen=True, forbid_unknown_fields=True):
    """What the leak canary looks for, and what it lets pass."""

    patterns: Annotated[dict[Text, Text], Meta(description="More rules: a name and its expression.")] = {}
    disable: Annotated[tuple[Text, ...], Meta(description="Built-in rules to turn off.")] = ()
    allow: Annotated[tuple[Text, ...], Meta(description="Expressions for values that are no leak.")] = ()
    exclude: Annotated[tuple[PathGlob, ...], Meta(description="Paths that aren't scanned.")] = ()


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    """The pulumi-pipeline config file."""

    scopes_dir: Annotated[Text, Meta(description="The folder that holds the Pulumi projects.")] = ""
    stacks: Annotated[
        dict[ScopeGlob, tuple[StackName, ...]],
        Meta(description="By scope glob, the stacks that need no stack file."),
    ] = {}
    exclude: Annotated[tuple[StepPattern, ...], Meta(description="Stacks that aren't steps.")] = ()
    needs: Annotated[
        dict[StepPattern, tuple[StepPattern, ...]],
        Meta(description="Declared edges, consumer to producers. {stack} is the consumer's stack."),
    ] = {}
    ignore_edges: Annotated[
        dict[StepPattern, tuple[StepPattern, ...]],
        Meta(description="Found edges to drop, consumer to producers."),
    ] = {}
    watch: Annotated[
        dict[StepPattern, tuple[PathGlob, ...]],
        Meta(description="More paths that count as a step's files, from the repository root."),
    ] = {}
    parallel: Annotated[int, Meta(ge=1, description="Steps at once.")] = 0
    origin: Annotated[Text, Meta(description="The repository that mutations must come from.")] = ""
    owned_stacks: Annotated[SafetyList, Meta(description="The only steps that may be mutated.")] = ()
    protected_stacks: Annotated[SafetyList, Meta(description="Steps behind the strictest gates.")] = ()
    sandbox_stacks: Annotated[
        tuple[StepPattern, ...], Meta(description="Steps for which checkout and rollback only warn.")
    ] = ()
    settings: Annotated[
        dict[StepPattern, Settings], Meta(description="Settings by step pattern; later entries win.")
    ] = {}
    replaceable_types: Annotated[
        tuple[Text, ...], Meta(description="Resource types that a protected stack may delete or replace.")
    ] = ()
    promotion: Annotated[
        dict[Text, Annotated[tuple[Text, ...], Meta(min_length=1)]],
        Meta(min_length=1, description="A stack, and those of its scope that go first."),
    ] = {}
    inputs: Annotated[tuple[Input, ...], Meta(min_length=1, description="External inputs to verify.")] = ()
    moved: Annotated[tuple[Moved, ...], Meta(description="Resources that move between stacks.")] = ()
    removed: Annotated[
        tuple[StepPattern, ...], Meta(description="Deployed stacks to destroy, whose files are gone.")
    ] = ()
    leak_canary: LeakCanary = LeakCanary()

    def stacks_of(self, scope: str) -> set[str]:
        return {name for glob, names in self.stacks.items() if matches_scope(glob, scope) for name in names}

    def settings_for(self, step: str) -> Settings:
        merged = Settings()
        for pattern, entry in self.settings.items():
            if matches(pattern, step):
                merged = Settings(
                    entry.organization or merged.organization,
                    entry.timeout or merged.timeout,
                    merged.env | entry.env,
                    cutover=merged.cutover if entry.cutover is None else entry.cutover,
                    retries=Retries(
                        entry.retries.attempts or merged.retries.attempts,
                        (*merged.retries.on, *entry.retries.on),
                    ),
                    policy_packs=(*merged.policy_packs, *entry.policy_packs),
                    verify=entry.verify or merged.verify,
                    verify_for=entry.verify_for or merged.verify_for,
                    bake=entry.bake or merged.bake,
                )
        return merged
