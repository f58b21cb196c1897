"""Judges files, changes and messages, and keeps the tally."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from pulumi_pipeline.leaks.decoding import decode
from pulumi_pipeline.leaks.findings import MASK, MESSAGE_PATH, MOST_FINDINGS_PER_FILE, Finding, LeakReport
from pulumi_pipeline.leaks.fixes import Place, fixes_for, may_be_pulumi
from pulumi_pipeline.leaks.matching import Match, Matcher
from pulumi_pipeline.leaks.policy import Policy
from pulumi_pipeline.model.errors import PipelineError

# Bounds memory. Past it, an old finding counts as new.
_MOST_OLD_FINDINGS = 250_000


class Source(NamedTuple):
    path: str
    read: Callable[[], Iterator[bytes]] | None  # a submodule has only a name


class _Listed(NamedTuple):
    matches: list[Match]
    # By rule and value: the repeats that have no match of their own above.
    only_counted: Counter[tuple[str, str]]
    is_cut_short: bool


class Scanner:
    def __init__(self, policy: Policy) -> None:
        self._excludes = policy.excludes
        self._matcher = Matcher(policy)
        self._findings: list[Finding] = []
        self._truncated: list[str] = []
        self._counts: Counter[str] = Counter()

    def scan_file(self, file: Source, before: Sequence[Source] = (), commit: str | None = None) -> None:
        """Record what the file's name and content have that its earlier versions didn't.

        Comparing findings, instead of reading git's diff, needs no help from git to see what is text, and
        gives a rule the lines around an added one.
        """
        if self._excludes(file.path):
            self._counts["excluded"] += 1
            return
        before = [version for version in before if not self._excludes(version.path)]
        try:
            old_names = (match for version in before for match in self._matcher.in_name(version.path))
            found = _added(self._matcher.in_name(file.path), old_names)
            content = self._content(file)
            if content is not None:
                old_content = (match for version in before for match in self._content(version) or ())
                found = chain(found, _added(content, old_content))
            listed = _listed(found)
            fixes = self._fixes(file, listed.matches) if listed.matches else {}
        except OSError as error:
            raise PipelineError(
                f"{self.mask(file.path)} can't be read: {error.strerror}.",
                "Check its path and permissions, or list it under leak_canary.exclude.",
            ) from None
        except PipelineError as error:
            raise PipelineError(f"{self.mask(file.path)}: {error.message}", error.hint) from None
        if file.read:
            self._counts["binary" if content is None else "scanned"] += 1
        if listed.matches:
            self._record(self._masked(file.path, listed.matches), listed, "content", commit, fixes)

    def scan_message(self, message: bytes, commit: str) -> None:
        self._counts["commits"] += 1
        matches = self._matcher.in_text([message.decode(errors="replace")], MESSAGE_PATH)
        self._record(MESSAGE_PATH, _listed(matches), "message", commit, {})

    def add(self, report: LeakReport) -> None:
        """Add what another scanner found in files."""
        self._findings += report.findings
        self._truncated += report.truncated
        self._counts.update(scanned=report.scanned, binary=report.skipped_binary, excluded=report.excluded)

    def mask(self, text: str) -> str:
        return self._matcher.mask(text)

    def report(self) -> LeakReport:
        counts = (self._counts[name] for name in ("scanned", "binary", "excluded", "commits"))
        scanned, binary, excluded, commits = counts
        return LeakReport(tuple(self._findings), scanned, binary, excluded, commits, tuple(self._truncated))

    def _content(self, file: Source) -> Iterator[Match] | None:
        text = decode(file.read()) if file.read else None
        return None if text is None else self._matcher.in_text(text, file.path)

    def _fixes(self, file: Source, matches: list[Match]) -> dict[Place, str]:
        fixable = (each for each in matches if each.rule.is_credential and each.rule.fits_in_config)
        places = [(each.line, each.column) for each in fixable if each.line]
        text = decode(file.read()) if places and file.read and may_be_pulumi(file.path) else None
        fixes = fixes_for(file.path, next(text), places) if text else {}
        masked = {fix: self._masked(fix, matches) for fix in set(fixes.values())}
        return {place: masked[fix] for place, fix in fixes.items()}

    def _masked(self, text: str, matches: list[Match]) -> str:
        text = self.mask(text)
        # A password has no shape of its own, but the content may have told what it is.
        for match in matches:
            if match.line and len(match.value) >= 8:
                text = text.replace(match.value, MASK)
        return text

    def _record(
        self, path: str, listed: _Listed, where: str, commit: str | None, fixes: dict[Place, str]
    ) -> None:
        if listed.is_cut_short:
            self._truncated.append(path)
        for rule, line, column, value, masked, _ in listed.matches:
            place, fix = where if line else "name", fixes.get((line, column))
            finding = Finding(path, line, column, rule.name, rule.summary, masked, place, commit, fix)
            times = 1 + listed.only_counted.pop((rule.name, value), 0)
            self._findings.append(finding._replace(times=times, value_id=hash(value)))


def _listed(matches: Iterable[Match]) -> _Listed:
    """Keep a file's matches. Past the limit, a repeated value is only counted, so that it hides no other."""
    kept: list[Match] = []
    values: set[tuple[str, str]] = set()
    only_counted: Counter[tuple[str, str]] = Counter()
    for match in matches:
        value = match.rule.name, match.value
        if value not in values and len(values) == MOST_FINDINGS_PER_FILE:
            return _Listed(kept, only_counted, is_cut_short=True)
        if value in values and len(kept) >= MOST_FINDINGS_PER_FILE:
            only_counted[value] += 1
        else:
            kept.append(match)
            values.add(value)
    return _Listed(kept, only_counted, is_cut_short=False)


def _added(matches: Iterable[Match], old_matches: Iterator[Match]) -> Iterator[Match]:
    """Yield the matches that the old versions didn't have. Those are only scanned once there is a match."""
    old: Counter[int] | None = None
    for match in matches:
        if old is None:
            old = Counter(earlier.fingerprint for earlier in islice(old_matches, _MOST_OLD_FINDINGS))
        if old[match.fingerprint]:
            old[match.fingerprint] -= 1
        else:
            yield match
