"""YAML scalars as Go reads them, and JSON as Go writes it. A stack's config passes through both."""

import json
import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

_ESCAPED = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_TIME = re.compile(r"\d{4}-\d\d?-\d\d?( \d+:\d+:\d+(\.\d+)?|[Tt]\d+:\d+:\d+(\.\d+)?(Z|[-+]\d\d:\d\d))?")


def go_scalar(text: str) -> Any:
    """Read an unquoted scalar as Go does.

    `0644` is 420, `1.10` is 1.1, `yes` is text, and a date gains a time and a zone.
    """
    if text in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return text.lower() == "true"
    if not re.fullmatch(r"[-+.0-9][ -~]*", text):
        return text
    with suppress(ValueError):
        if found := _TIME.fullmatch(text):
            moment = datetime.fromisoformat(re.sub(r"(?<![\d.])(\d)(?!\d)", r"0\1", text))
            zone = f"{moment:%z %z}" if moment.utcoffset() else "+0000 UTC"
            return f"{moment:%F %T}{(found[2] or found[3] or '').rstrip('0').rstrip('.')} {zone}"
    digits = text.replace("_", "")
    with suppress(ValueError):
        if -(2**63) <= (number := int(digits, 8 if re.fullmatch(r"[-+]?0\d+", digits) else 0)) < 2**64:
            return number
    return float(digits) if _FLOAT.fullmatch(digits) and abs(float(digits)) < float("inf") else text


def go_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{go_json(key)}:{go_json(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(go_json, value)) + "]"
    if isinstance(value, float):
        is_plain = not value or 1e-6 <= abs(value) < 1e21
        return format(Decimal(repr(value)).normalize(), "f" if is_plain else "e")
    return json.dumps(value, ensure_ascii=False).translate(_ESCAPED)
