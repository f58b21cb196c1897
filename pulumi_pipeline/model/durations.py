"""Reads and writes durations as people do: `90s`, `1h30m`."""

import re

from pulumi_pipeline.model.errors import PipelineError

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"([0-9]{1,6}(?:\.[0-9]{1,6})?)(ms|s|m|h|d)"


def parse_duration(text: str) -> float:
    """Return the duration in seconds.

    A bare number other than 0 is refused, since its unit would be a guess.
    """
    if text == "0":
        return 0
    if not re.fullmatch(f"(?:{_PART}){{1,5}}", text):
        raise PipelineError(f"{text!r} is not a duration.", "Write it like 90s, 30m, 1h30m or 2d.")
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_PART, text))


def format_duration(seconds: float) -> str:
    """Write a duration in its two largest units: `42s`, `3m05s`, `2h10m`, `4d02h`."""
    whole = max(0, int(seconds))
    for large, small in (("d", "h"), ("h", "m"), ("m", "s")):
        count, rest = divmod(whole, int(_SECONDS[large]))
        if count:
            remainder = rest // int(_SECONDS[small])
            return f"{count}{large}{remainder:02d}{small}" if remainder else f"{count}{large}"
    return f"{whole}s"
