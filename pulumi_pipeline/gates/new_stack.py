"""`new-stack`: the wrong login makes every stack look new."""

from collections.abc import Iterator

from pulumi_pipeline.gates.verdicts import Objection, warning


def objections(step: str, backend: str, protected: bool) -> Iterator[Objection]:
    seen = f"{step} is not in {backend}, and would be created there."
    if not protected:
        yield warning(seen)
    else:
        yield Objection(
            f"{seen} With the wrong login, that builds a second copy of a protected stack. Check with "
            "`pulumi whoami --verbose`. If it really is new, pass: --allow new-stack"
        )
