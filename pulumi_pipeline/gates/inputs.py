"""The `inputs` gate refuses a stale copy of an external input, and a stack whose config has gone missing."""

import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain

from pulumi_pipeline.extensions.inputs import Published, check_scheme, local_digest, read_published
from pulumi_pipeline.gates.gate import Gate, Objection, Subject, cannot_check
from pulumi_pipeline.model.durations import format_duration, parse_duration
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.ids import matches_any
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.backend import is_cloud
from pulumi_pipeline.pulumi_cli.config_file import service_keeps_config
from pulumi_pipeline.pulumi_cli.names import by_hand
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.workspace.config.documents import read_document
from pulumi_pipeline.workspace.config.keys import Input
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.source.files import mapping

_CLOCK_SKEW_SECONDS = 300
# How long a source's answer is used. A question or a bake can keep a run waiting for hours.
_FRESH_SECONDS = 60


class Inputs(Gate):
    name = "inputs"
    actions = ("diff", "deploy")
    moments = ("admission", "plan", "apply")

    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        for declared in self.config.inputs:
            check_scheme(declared, self.pipeline.extensions.input_resolvers)
        # By input, what its source last said, and when.
        self._answers: dict[Input, tuple[Published | PipelineError, float]] = {}

    def _published(self, declared: Input) -> Published | PipelineError:
        """Return what is published for an input, asking its source again once the last answer is old."""
        known = self._answers.get(declared)
        if known is None or time.monotonic() - known[1] >= _FRESH_SECONDS:
            root, resolvers = self.pipeline.estate.root, self.pipeline.extensions.input_resolvers
            answer = attempt(lambda: read_published(root, declared, resolvers))
            known = self._answers[declared] = answer, time.monotonic()
        return known[0]

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step, owned = subject.step, self.config.owned_stacks
        # Only a step that isn't owned, and so gets no plan, is judged this early.
        if subject.moment == "admission" and (
            matches_any(owned or ["*/*"], step.id) or self.request.action == "diff"
        ):
            return None
        inputs = [each for each in self.config.inputs if matches_any(each.stacks, step.id)]
        with self.lock:
            read = {each: self._published(each) for each in inputs}
        root, now = self.pipeline.estate.root, datetime.now(UTC)
        found = (
            objections(each, read[each], local_digest(root / each.path), now, step.protected) for each in read
        )
        stack = self.pipeline.stacks.get(step.id)
        missing = self._missing_config(stack) if stack and stack.is_without_file else []
        return chain(missing, *found) if read or missing else None

    def _missing_config(self, stack: Stack) -> list[Objection]:
        """Object if a stack with no file was last deployed with config, as when git ignores its file."""
        step, inventory = stack.id, self.context.deployed.inventory
        keys = _missing_keys(self.pipeline.estate, inventory, stack)
        if not keys:
            return []
        newest = inventory.history(stack).newest()
        # `config refresh` takes the newest entry's config. A refresh or a destroy with no file records none.
        if newest and set(keys) <= set(newest.config_keys):
            way_back = f"To get the file back, run: {by_hand(stack, 'config', 'refresh')}"
        else:
            history = by_hand(stack, "stack", "history", "--json")
            way_back = f"To see the values that its last update had, run: {history}"
        reason = (
            f"{step} has no stack file here, but was last deployed with config: {some(keys)}. Without it the "
            "program would take its defaults. If the stack is someone's own, list it under `exclude`. If it "
            f"needs no config now, give it an empty file. {way_back}"
        )
        return [Objection(reason, waivable=False)]

    def only_warns(self, subject: Subject) -> bool:
        return not (self.request.mutates or self.request.expect_no_changes)


def _missing_keys(estate: Estate, inventory: Inventory, stack: Stack) -> list[str]:
    """Return the config keys that the stack's last update had, and that nothing would give it now."""
    changes = inventory.history(stack).changes()
    last = next(changes, None)
    # A destroy that was targeted, or failed, leaves resources that the config still describes.
    if last and last.kind == "destroy" and inventory.summary(stack).resources:
        last = next((each for each in changes if each.kind == "update"), None)
    if last is None or last.kind == "destroy" or not last.config_keys:
        return []
    project = mapping(read_document(stack.project.file, estate.relative(stack.project.file)).value)
    given = {key if ":" in key else f"{stack.project.name}:{key}" for key in mapping(project, "config")}
    missing = sorted(set(last.config_keys) - given)
    return [] if missing and is_cloud(stack) and service_keeps_config(stack) else missing


def objections(
    declared: Input, published: Published | PipelineError, local: str | None, now: datetime, protected: bool
) -> Iterator[Objection]:
    """Object if an input's copy is missing, isn't the published one, or is too old.

    `local` is the copy's digest.
    """
    name = f"The input {declared.name}"
    if local is None:
        yield Objection(f"{name} can't be read at {declared.path}. Fetch its published copy.", waivable=False)
    if isinstance(published, PipelineError):
        reason = (
            f"{name} can't be verified: {published.message.rstrip('.')}. It may be stale. Fix its source."
        )
        yield Objection(reason, refuses=protected, waivable=False)
        return
    revision = f" (revision {published.revision})" if published.revision else ""
    if local and local != published.digest:
        yield Objection(
            f"{name} at {declared.path} is {local[:19]}, but {published.digest[:19]} is published{revision}. "
            f"A stale copy would remove what was added since. Fetch the copy that {declared.source} "
            "describes; --allow waives only an input's age.",
            waivable=False,
        )
    limit = parse_duration(declared.max_age or "0")
    if not limit:
        return
    age = (now - published.published_at).total_seconds() if published.published_at else None
    if age is None or age < -_CLOCK_SKEW_SECONDS:
        given = "no published_at" if age is None else "a published_at in the future"
        yield cannot_check(
            f"{name} has a max_age, but {declared.source} gives {given}. Fix it, or pass: --allow inputs",
            protected,
        )
    elif age > limit:
        yield Objection(
            f"{name} was published {format_duration(age)} ago{revision}, over its max_age of "
            f"{declared.max_age}. Its publisher may have stopped. Publish it again, or pass: --allow inputs"
        )
