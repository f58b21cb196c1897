"""Newer releases interrupt a program once one of its resources fails. Python then prints a traceback."""

_START = "Traceback (most recent call last):"
_BETWEEN = "During handling of the above exception"


class WithoutInterrupts:
    """Takes a program's stderr a line at a time, and holds each traceback back until its cause is known."""

    def __init__(self) -> None:
        self._held: list[str] = []
        self._just_dropped = False

    def passing(self, line: str) -> list[str]:
        if self._just_dropped and line.startswith(_BETWEEN):
            return []
        if line == _START or (self._held and line.startswith(" ")):
            self._held.append(line)
            return []
        self._just_dropped = bool(self._held) and line == "KeyboardInterrupt"
        held = self.rest()
        return [] if self._just_dropped else [*held, line]

    def rest(self) -> list[str]:
        held, self._held = self._held, []
        return held
