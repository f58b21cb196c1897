"""Drops the traceback that Python prints when newer releases interrupt a program after a resource fails."""

_START = "Traceback (most recent call last):"
_BETWEEN = "During handling of the above exception"


class WithoutInterrupts:
    """Filters a program's stderr, and delays each traceback until its last line shows its cause."""

    def __init__(self) -> None:
        self._delayed: list[str] = []
        self._just_dropped = False

    def passing(self, line: str) -> list[str]:
        """Take one line, and return the lines that may be shown now."""
        if self._just_dropped and line.startswith(_BETWEEN):
            return []
        if line == _START or (self._delayed and line.startswith(" ")):
            self._delayed.append(line)
            return []
        self._just_dropped = bool(self._delayed) and line == "KeyboardInterrupt"
        delayed = self.rest()
        return [] if self._just_dropped else [*delayed, line]

    def rest(self) -> list[str]:
        """Return the lines that are still delayed, and forget them."""
        delayed, self._delayed = self._delayed, []
        return delayed
