"""`inputs`: deploy only with the published, recent copy of each external input, and no config missing."""

import threading
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from itertools import chain

from pulumi_pipeline.estate.config import Input
from pulumi_pipeline.estate.missing_config import missing_config
from pulumi_pipeline.extensions.inputs import Published, check_scheme, local_digest, read_published
from pulumi_pipeline.gates.gate import Gate, Subject
from pulumi_pipeline.gates.verdicts import Objection, cannot_check
from pulumi_pipeline.model.durations import format_duration, parse_duration
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.ids import matches_any
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.stacks.names import by_hand
from pulumi_pipeline.steps.context import RunContext

_CLOCK_SKEW_SECONDS = 300


class Inputs(Gate):
    name = "inputs"
    actions = ("diff", "deploy")
    moments = ("admission", "plan", "apply")

    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        root, resolvers = self.pipeline.estate.root, self.pipeline.extensions.input_resolvers
        for declared in self.config.inputs:
            check_scheme(declared, resolvers)
        self._published = cache(lambda declared: attempt(lambda: read_published(root, declared, resolvers)))
        self._one_reader = threading.Lock()

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step, owned = subject.step, self.config.owned_stacks
        # Only a step that isn't owned, and so gets no plan, is judged this early.
        if subject.moment == "admission" and (
            matches_any(owned or ["*/*"], step.id) or self.request.action == "diff"
        ):
            return None
        with self._one_reader:
            read = {
                each: self._published(each)
                for each in self.config.inputs
                if matches_any(each.stacks, step.id)
            }
        root, now = self.pipeline.estate.root, datetime.now(UTC)
        found = (
            objections(each, read[each], local_digest(root / each.path), now, step.protected) for each in read
        )
        missing = self._missing_config(step.id)
        return chain(missing, *found) if read or missing else None

    def _missing_config(self, step: str) -> list[Objection]:
        stack, inventory = self.pipeline.stacks.get(step), self.context.deployed.inventory
        keys = missing_config(self.pipeline.estate, inventory, stack) if stack else []
        if not (stack and keys):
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


def objections(
    declared: Input, published: Published | PipelineError, local: str | None, now: datetime, protected: bool
) -> Iterator[Objection]:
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
