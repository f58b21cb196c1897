"""What `uses` shows: an object's owner or a stack's outputs, and under each the resources that use it."""

from collections.abc import Iterator, Sequence

from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render.lines import Line, paragraph
from pulumi_pipeline.views.uses import ObjectUses, StackUses, Use, Uses


def uses_lines(found: Uses, width: int | None) -> Iterator[Line]:
    if found.object:
        yield from _object(found.object, width)
    elif not (found.steps or found.unread):
        yield "No stacks."
    for number, step in enumerate(found.steps):
        yield from [""] * bool(number)
        yield from _stack(step, width)
    if found.outside:
        yield from ("", [("Outside this pipeline", "bold")])
    for text in found.outside.values():
        yield from paragraph(text, width, "  ")
    for error, names in grouped((error, name) for name, error in found.unread.items()).items():
        yield ""
        yield from paragraph(f"Couldn't read {some(names)}, so uses may be missing", width, style="bold red")
        yield from paragraph(error, width, "  ")


def _object(found: ObjectUses, width: int | None) -> Iterator[Line]:
    yield [(found.id, "bold")]
    for owner in found.owners:
        name = f"{'the old ' * owner.old_copy}{owner.resource}"
        yield from paragraph(f"is {name} ({owner.type}) of {owner.stack}", width, "  ")
    if not found.owners:
        yield from paragraph("No stack that could be read owns it.", width, "  ", "yellow")
    yield from ("", [("Used by" if found.uses else "Nothing seems to use it.", "bold")])
    yield from _uses(found.uses, width, "  ", shows_outputs=True)


def _stack(step: StackUses, width: int | None) -> Iterator[Line]:
    remark = ": not deployed" if not step.deployed else "" if step.outputs else ": no outputs"
    yield [(step.id, "bold"), (remark, "dim")]
    for output in step.outputs:
        remark = ": secret, so not searched for" if output.secret and not output.uses else ""
        yield [
            "  ",
            (output.name, "cyan"),
            (": nobody seems to use it" if output.seems_unused else remark, "yellow"),
        ]
        yield from _uses(output.uses, width, "    ")
    if step.untraced:
        yield from paragraph("Secret or changed on the way, so made from any of these", width, "  ", "yellow")
        yield from _uses(step.untraced, width, "    ")
    using = {use.stack for uses in (step.untraced, *(each.uses for each in step.outputs)) for use in uses}
    if idle := [name for name in step.readers if name not in using]:
        yield from paragraph(f"Also read by {some(idle, 20)}, where no use shows.", width, "  ", "dim")


def _uses(
    uses: Sequence[Use], width: int | None, indent: str, *, shows_outputs: bool = False
) -> Iterator[Line]:
    for stack, alike in grouped((use.stack, use) for use in uses).items():
        yield [indent, (stack, "bold")]
        for use in alike:
            name = f"{'the old ' * use.old_copy}{use.resource}"
            what = (
                f"`{use.property}` of {name} ({use.type})" if use.resource else f"its output `{use.property}`"
            )
            through = (
                some(f"`{each.output}` of {each.stack}" for each in use.through) if shows_outputs else ""
            )
            yield from paragraph(f"{what}, through {through}" if through else what, width, f"{indent}  ")
