"""Finds the rules' matches in a stream of text, in linear time and bounded memory."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pulumi_pipeline.leaks.detectors import encoded
from pulumi_pipeline.leaks.detectors.keywords import Group, index_of
from pulumi_pipeline.leaks.findings import MASK
from pulumi_pipeline.leaks.policy import CONFIG_FILE, Policy
from pulumi_pipeline.leaks.rule import Rule
from pulumi_pipeline.leaks.rules import PATH_RULES
from pulumi_pipeline.leaks.text import Text, compiled
from pulumi_pipeline.model.errors import PipelineError

ALLOW_COMMENT = "leak-canary: allow"
# A team that comes from gitleaks or detect-secrets has judged these lines already.
_OTHER_ALLOW_COMMENTS = ("gitleaks:allow", "pragma: allowlist secret")
# CPU seconds that a configured expression may take for one window.
PATTERN_SECONDS = 10.0

# Windows overlap by more than the longest match and its reach, so nothing is lost where one ends.
_OVERLAP = 8192
# How far along its line a match looks. Without a bound, one comment would exempt a whole minified file.
_REACH = 2048
# A kubeconfig in a Secret holds its key in base64 twice over.
_DEEPEST_BASE64 = 3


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
    value: str
    whole: str  # all that the rule matched, which `allow` is searched for in
    shown: str = ""


class Matcher:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        # A disabled rule still runs, or a fallback rule would report its values.
        self._rules = (*policy.rules, *PATH_RULES)
        groups = (Group(rule.keywords, rule.shape) for rule in self._rules)
        self._index = index_of((*groups, Group(shape=encoded.OPENING_SHAPE)))
        self._everywhere: dict[int, list[int]] = {
            at: [] for at, rule in enumerate(self._rules) if not (rule.keywords or rule.shape)
        }
        rules = list(enumerate(policy.rules))
        self._in_content = {at for at, rule in rules if not (rule.custom and rule.name in policy.disabled)}
        self._in_base64 = {at for at, rule in rules if rule.is_credential and not rule.only_in}
        self._in_names = {at for at, rule in enumerate(self._rules) if rule.in_names and not rule.only_in}

    def in_text(self, blocks: Iterable[str], path: str) -> Iterator[Match]:
        """Yield the matches in a file's content, in order."""
        line, column = 1, 1
        for content, first, last in _windows(blocks):
            at = first
            for hit in self._distinct(self._hits(Text(content, path), self._in_content)):
                if first <= hit.start < last:
                    line, column = _advance(line, column, content, at, hit.start)
                    at = hit.start
                    context = _line_around(content, hit.start)
                    if not self._is_exempt(hit, context, path):
                        yield _match(hit, line, column, context.strip())
            if last < len(content):
                line, column = _advance(line, column, content, at, last)

    def in_name(self, path: str) -> list[Match]:
        hits = self._distinct(self._hits(Text(path), self._in_names, depth=0))
        return [_match(hit, 0, hit.start + 1, "") for hit in hits if not self._is_exempt(hit, "", "")]

    def mask(self, text: str) -> str:
        """Mask in a path every value that a rule knows, even a disabled rule."""
        shown, at = [], 0
        hits = self._hits(Text(text), self._in_names, depth=0)
        for start, end in sorted(hit[:2] for hit in hits if hit.rule not in PATH_RULES):
            if start >= at:
                shown += [text[at:start], MASK]
            at = max(at, end)
        return "".join(shown) + text[at:]

    def _hits(self, text: Text, chosen: set[int], depth: int = _DEEPEST_BASE64) -> list[_Hit]:
        """List the hits in a text and in its base64. Only the rules whose keywords it has are tried."""
        ends = self._everywhere | self._index.ends(text.content)
        hits: list[_Hit] = []
        for at in sorted(chosen.intersection(ends)):
            rule = self._rules[at]
            if not rule.only_in or compiled(rule.only_in).search(text.path):
                hits += _hits_of(rule, text, ends[at])
        openings = ends.get(len(self._rules))
        if not openings or not depth or text.is_lock_file:
            return hits
        for start, plain in encoded.base64_texts(text.content, openings):
            inner = self._hits(Text(plain, text.path), self._in_base64, depth - 1)
            for hit in self._distinct(inner):
                summary = f"{hit.rule.summary}, in base64" if depth == _DEEPEST_BASE64 else hit.rule.summary
                rule = hit.rule._replace(summary=summary, fallback=False)
                hits.append(
                    hit._replace(start=start + hit.start * 4 // 3, end=start + hit.end * 4 // 3, rule=rule)
                )
        return hits

    def _distinct(self, hits: list[_Hit]) -> list[_Hit]:
        """Keep one hit for each value, of the rules that are on, in the text's order."""
        if not hits:
            return hits
        kept: dict[tuple[int, str], _Hit] = {}
        taken = bytearray(max(hit.end for hit in hits))
        for hit in sorted(hits, key=lambda hit: hit.rule.fallback):
            start, end, rule = hit[:3]
            if rule.fallback and taken.find(1, start, end) >= 0:
                continue
            if not rule.custom:
                taken[start:end] = b"\1" * (end - start)
            if rule.name not in self._policy.disabled:
                kept.setdefault((start, rule.name if rule.custom else ""), hit)
        return [kept[key] for key in sorted(kept)]

    def _is_exempt(self, hit: _Hit, line: str, path: str) -> bool:
        if ALLOW_COMMENT in line:
            return True
        if hit.rule.is_credential and any(comment in line for comment in _OTHER_ALLOW_COMMENTS):
            return True
        # A pattern has to be written down somewhere.
        if hit.rule.custom and path == CONFIG_FILE and _unescaped(hit.rule.pattern) in _unescaped(line):
            return True
        if not self._policy.allow:
            return False
        with _time_limit("allow"):
            return any(
                allowed.search(text) for allowed in self._policy.allow for text in (hit.whole, hit.value)
            )


def _hits_of(rule: Rule, text: Text, keyword_ends: list[int]) -> Iterator[_Hit]:
    content = text.content
    if rule.custom:
        with _time_limit(f"patterns.{rule.name}"):
            hits = [
                _Hit(*found.span(), rule, found[0], found[0])
                for found in compiled(rule.pattern).finditer(content)
            ]
        yield from hits
    elif rule.find:
        for first, start, end in rule.find(text, keyword_ends):
            yield _Hit(start, end, rule, content[start:end], content[first:end])
    else:
        for start, end in _lines(rule, content, keyword_ends):
            for found in compiled(rule.pattern).finditer(
                content, start, _after_lines(content, end, rule.lines - 1)
            ):
                groups = found.groupdict("")
                if found.start() >= end or not rule.is_real(groups.get("body") or found["value"]):
                    continue
                if not rule.fits or rule.fits(text, *found.span("value")):
                    yield _Hit(*found.span("value"), rule, found["value"], found[0], groups.get("shown", ""))


def _lines(rule: Rule, content: str, keyword_ends: list[int]) -> Iterator[tuple[int, int]]:
    """Yield the spans of the lines that the rule's pattern is tried on."""
    if not keyword_ends:
        yield 0, len(content)
    then, end = compiled(rule.then).match, 0
    for at in keyword_ends:
        if at > end and then(content, at):
            end = _after_lines(content, at, 1)
            yield content.rfind("\n", 0, at) + 1, end


def _after_lines(text: str, at: int, lines: int) -> int:
    for _ in range(lines):
        at = text.find("\n", at) + 1 or len(text)
    return at


def _match(hit: _Hit, line: int, column: int, context: str) -> Match:
    # A key's lines may be indented anew, or get other line ends, and still be the same key.
    fingerprint = hash((hit.rule.name, "".join(hit.value.split()), context))
    return Match(hit.rule, line, column, hit.value, hit.shown + MASK, fingerprint)


def _windows(blocks: Iterable[str]) -> Iterator[tuple[str, int, int]]:
    """Yield overlapping stretches of the text, each with the span in which its own matches start."""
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
