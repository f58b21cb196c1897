"""Finds the rules' matches in a stream of text, in linear time and bounded memory."""

import re
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from pulumi_pipeline.leaks.findings import MASK
from pulumi_pipeline.leaks.policy import CONFIG_FILE, FLAGS, Policy
from pulumi_pipeline.leaks.rules import BUILT_IN_RULES, STATE_FOLDER, TWELVE_DIGITS, Rule
from pulumi_pipeline.model.errors import PipelineError

ALLOW_COMMENT = "leak-canary: allow"
# CPU seconds that a configured expression may take for one window.
PATTERN_SECONDS = 10.0

# Windows overlap by more than the longest match and its reach, so nothing is lost where one ends.
_OVERLAP = 8192
# How far along its line a match looks. Without a bound, one comment would exempt a whole minified file.
_REACH = 2048
_ANY_HINT = "|".join(sorted({hint for rule in (*BUILT_IN_RULES, STATE_FOLDER) for hint in rule.hints}))
_DIGITS_AS_ZEROS = bytes(ord("0") if chr(byte) in "0123456789" else ord(" ") for byte in range(256))


class Match(NamedTuple):
    rule: Rule
    line: int
    column: int
    value: str
    masked: str
    fingerprint: int  # equal for the same value on an equal line, wherever that line has moved


class _Hit(NamedTuple):
    start: int
    end: int
    rule: Rule
    found: re.Match[str]


class Matcher:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        rules = [rule for rule in policy.rules if rule.name not in policy.disabled]
        self._general_rules = [rule for rule in rules if not rule.only_in]
        self._path_rules = [rule for rule in rules if rule.only_in]
        self._masking_rules = [rule for rule in policy.rules if rule.in_names and not rule.only_in]
        self._name_rules = [
            rule for rule in (*self._masking_rules, STATE_FOLDER) if rule.name not in policy.disabled
        ]

    def in_text(self, blocks: Iterable[str], path: str) -> Iterator[Match]:
        """The matches in a file's content, in order."""
        rules = self._general_rules + [rule for rule in self._path_rules if re.search(rule.only_in, path)]
        line, column = 1, 1
        for text, first, last in _windows(blocks):
            at = first
            for hit in self._hits(text, rules):
                if first <= hit.start < last:
                    line, column = _advance(line, column, text, at, hit.start)
                    at = hit.start
                    context = _line_around(text, hit.start)
                    if not self._is_exempt(hit, context, path):
                        yield _match(hit, line, column, context.strip())
            if last < len(text):
                line, column = _advance(line, column, text, at, last)

    def in_name(self, path: str) -> list[Match]:
        hits = self._hits(path, _prefiltered(path, self._name_rules))
        return [_match(hit, 0, hit.start + 1, "") for hit in hits if not self._is_exempt(hit, "", "")]

    def mask(self, text: str) -> str:
        """A path without any value that a rule knows, even a disabled rule."""
        rules, hinted = _prefiltered(text, self._masking_rules), _HintedLines(text)
        spans = sorted(hit[:2] for rule in rules for hit in _hits_of(rule, text, hinted))
        shown, at = [], 0
        for start, end in spans:
            if start >= at:
                shown += [text[at:start], MASK]
            at = max(at, end)
        return "".join(shown) + text[at:]

    def _hits(self, text: str, rules: list[Rule]) -> list[_Hit]:
        hinted = _HintedLines(text)
        hits: dict[tuple[int, str], _Hit] = {}
        for rule in rules:
            if not rule.hints or any(map(hinted.__getitem__, rule.hints)):
                for hit in _hits_of(rule, text, hinted):
                    hits.setdefault((hit.start, rule.name if rule.custom else ""), hit)
        return [hits[key] for key in sorted(hits)]

    def _is_exempt(self, hit: _Hit, line: str, path: str) -> bool:
        if ALLOW_COMMENT in line:
            return True
        # A pattern has to be written down somewhere.
        if hit.rule.custom and path == CONFIG_FILE and _unescaped(hit.rule.pattern) in _unescaped(line):
            return True
        if not self._policy.allow:
            return False
        texts = (hit.found[0], hit.found.string[hit.start : hit.end])
        with _time_limit("allow"):
            return any(allowed.search(text) for allowed in self._policy.allow for text in texts)


class _HintedLines(dict[str, list[tuple[int, int]]]):
    """For each hint, the spans of the lines that have it. Searched once, when first asked for."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __missing__(self, hint: str) -> list[tuple[int, int]]:
        text, spans = self._text, []
        # Searching for a literal in a translated copy is ten times as quick as searching for digits.
        zeros = text.encode("ascii", "replace").translate(_DIGITS_AS_ZEROS) if hint == TWELVE_DIGITS else None
        end = 0
        while True:
            if zeros is None:
                found = _compiled(hint).search(text, end)
                at = found.start() if found else -1
            else:
                at = zeros.find(b"0" * 12, end)
            if at < 0:
                break
            end = text.find("\n", at) + 1 or len(text)
            spans.append((text.rfind("\n", 0, at) + 1, end))
        self[hint] = spans
        return spans


def _prefiltered(path: str, rules: list[Rule]) -> list[Rule]:
    """For text as short as a path, one search for every hint is quicker than a search for each."""
    return rules if _compiled(_ANY_HINT).search(path) else [rule for rule in rules if not rule.hints]


def _hits_of(rule: Rule, text: str, hinted: _HintedLines) -> list[_Hit]:
    if rule.custom:
        with _time_limit(f"patterns.{rule.name}"):
            return [_Hit(*found.span(), rule, found) for found in _compiled(rule.pattern).finditer(text)]
    spans = {span for hint in rule.hints for span in hinted[hint]} if rule.hints else {(0, len(text))}
    return [
        _Hit(*found.span("value"), rule, found)
        for start, end in spans
        for found in _compiled(rule.pattern).finditer(text, start, _after_lines(text, end, rule.lines - 1))
        if found.start() < end and rule.is_real(found["value"])
    ]


def _after_lines(text: str, at: int, lines: int) -> int:
    for _ in range(lines):
        at = text.find("\n", at) + 1 or len(text)
    return at


def _match(hit: _Hit, line: int, column: int, context: str) -> Match:
    value = hit.found.string[hit.start : hit.end]
    shown = "" if hit.rule.custom else hit.found.groupdict().get("shown") or ""
    # A key's lines may be indented anew, or get other line ends, and still be the same key.
    fingerprint = hash((hit.rule.name, "".join(value.split()), context))
    return Match(hit.rule, line, column, value, shown + MASK, fingerprint)


def _windows(blocks: Iterable[str]) -> Iterator[tuple[str, int, int]]:
    """Overlapping stretches of the text, each with the span in which its own matches start."""
    text, first = "", 0
    for block in blocks:
        if len(text) > first + 2 * _OVERLAP:
            last = len(text) - _OVERLAP
            yield text, first, last
            text, first = text[last - _OVERLAP :], _OVERLAP
        text += block
    yield text, first, len(text)


def _advance(line: int, column: int, text: str, start: int, end: int) -> tuple[int, int]:
    breaks = text.count("\n", start, end)
    return line + breaks, end - text.rfind("\n", start, end) if breaks else column + end - start


def _line_around(text: str, at: int) -> str:
    start = max(at - _REACH, 0)
    return text[start:at].rpartition("\n")[2] + text[at : at + _REACH].partition("\n")[0]


def _unescaped(text: str) -> str:
    return text.replace("\\", "")


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, FLAGS)


@contextmanager
def _time_limit(key: str) -> Iterator[None]:
    """Stops an expression that backtracks without end. Only the main thread can take the signal."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def give_up(*_: object) -> None:
        raise PipelineError(
            f"leak_canary.{key} in {CONFIG_FILE} took more than {PATTERN_SECONDS:g}s on a megabyte or less.",
            "Start it with a literal, and bound its repeats: [a-z]{1,63} instead of [a-z]+.",
        )

    previous = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, PATTERN_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
