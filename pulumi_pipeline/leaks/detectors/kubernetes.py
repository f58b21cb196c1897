"""Finds the secret values of a Kubernetes Secret, in YAML or JSON.

It goes by indentation, because Helm's templates and the manifests inside other files don't parse.
"""

import re
from collections.abc import Iterator

from pulumi_pipeline.leaks import placeholders
from pulumi_pipeline.leaks.detectors.assignments import kind_of
from pulumi_pipeline.leaks.detectors.encoded import decode_base64
from pulumi_pipeline.leaks.text import Found, Text, compiled

KEYWORDS = tuple(f"kind{colon}Secret" for colon in (": ", ': "', ": '", '": "', '":"'))
_KIND = r"""\bkind"?: ?["']?Secret\Z"""
_ENTRY = (
    r"""(?P<key>[\w.-]{1,253}+)["']?:(?:[ \t]++|(?<=":))["']?"""
    r"""(?P<value>[^\s"',{}]{4,2048}+)(?=["']|[ \t]*+(?:[#,}]|\r?$))"""
)
_JSON_DATA = r'"(?P<field>data|stringData)":\s*+\{(?P<entries>[^{}]*+)'
# Past this, a Secret holds files, which the other rules read.
_REACH = 8000


def secret_values(text: Text, keyword_ends: list[int]) -> Iterator[Found]:
    content = text.content
    ends = [end for end in keyword_ends if not content[end : end + 1].isalnum()]
    kinds = [kind for end in ends if (kind := compiled(_KIND).search(content, max(end - 16, 0), end))]
    for at, kind in enumerate(kinds):
        first = max(kinds[at - 1].end() if at else 0, kind.start() - _REACH)
        last = min(kinds[at + 1].start() if at + 1 < len(kinds) else len(content), kind.end() + _REACH)
        find = _json_data if content[kind.start() - 1 : kind.start()] == '"' else _yaml_data
        for data in find(content, first, kind.start(), last):
            for entry in compiled(_ENTRY).finditer(content, *data.span("entries")):
                value = entry["value"]
                if _is_secret(entry["key"], value, data["field"] == "data", text.is_sample):
                    yield entry.start(), *entry.span("value")


def _is_secret(key: str, value: str, is_encoded: bool, is_sample: bool) -> bool:
    plain = ((decode_base64(value) if is_encoded else None) or value).strip()
    if key.endswith((".crt", ".pub")) or len(plain.split()) != 1:
        return False
    if kind_of(key):
        return placeholders.is_generated(plain, 8) if is_sample else placeholders.is_chosen(plain)
    return not compiled(r"(?i)id$|name$|user|host|public").search(key) and placeholders.is_generated_key(
        plain
    )


def _json_data(content: str, first: int, kind: int, last: int) -> Iterator[re.Match[str]]:
    start = max(content.rfind('"apiVersion"', first, kind), content.rfind('"kind"', first, kind), first)
    following = compiled(r'"kind"|\}\s*,\s*\{').search(content, kind, last)
    return compiled(_JSON_DATA).finditer(content, start, following.start() if following else last)


def _yaml_data(content: str, first: int, kind: int, last: int) -> Iterator[re.Match[str]]:
    line = content.rfind("\n", first, kind) + 1
    if line < first or content[line:kind].strip(" -") or kind - line > 40:
        return
    indent = kind - line
    # The object ends with its document, or at a line that is indented less.
    edge = r"^---" + (rf"|^ {{0,{indent - 1}}}[^\s#{{]" if indent else "")
    start = max((found.start() for found in compiled(edge).finditer(content, first, kind)), default=first)
    following = compiled(edge).search(content, kind, last)
    data = (
        rf"^[ -]{{{indent}}}(?P<field>data|stringData):"
        rf"(?P<entries>[^\n]*+(?:\n(?: {{{indent + 1}}}|[ \t]*+(?=[#{{\r\n]))[^\n]*+)*+)"
    )
    yield from compiled(data).finditer(content, start, following.start() if following else last)
