"""The rows that cannot be read, and why."""

from collections.abc import Callable

from starcast_core.arrays import Ints
from starcast_core.errors import InputError

_SHOWN = 5
"""Bad rows that an error lists."""


class BadRows:
    """The faults found in one source. A row is known by its position among all the rows read."""

    def __init__(self, label: str, unit: str) -> None:
        self.label, self.unit = label, unit
        self._found: list[tuple[Ints, Callable[[int], str]]] = []

    def add(self, rows: Ints, explain: Callable[[int], str]) -> None:
        """Note a fault in these rows. `explain(row)` is called only if its message is needed."""
        if len(rows):
            self._found.append((rows, explain))

    def rows(self) -> list[Ints]:
        """The rows of each fault that was noted. A row may have several."""
        return [rows for rows, _ in self._found]

    def causes(self, most: int | None = None) -> dict[int, str]:
        """The first fault noted for each bad row, or for only the first `most` of those rows."""
        causes: dict[int, str] = {}
        for rows, explain in self._found:
            for row in rows[:most].tolist():
                causes.setdefault(row, explain(row))
        return dict(sorted(causes.items())[:most])

    def error(self, numbers: Ints, count: int, advice: str) -> InputError:
        """The error that lists the first few of `count` bad rows, by their line `numbers`."""
        lines = [
            f"  {self.unit} {numbers[row]}: {cause}" for row, cause in self.causes(_SHOWN).items()
        ]
        if count > len(lines):
            lines.append(f"  and {count - len(lines):,} more")
        rows = "a bad row" if count == 1 else f"{count:,} bad rows"
        return InputError("\n".join([f"{self.label} has {rows}:", *lines, advice]).strip())
