"""The rows that cannot be read, and why."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import Ints
from starcast_core.errors import InputError
from starcast_training.ingest.reading.cells import NESTED
from starcast_training.ingest.writing import write_table

SKIP_ADVICE = "Mend the file, or add --skip-bad-rows."

_SHOWN = 5
"""Bad rows that an error lists."""


class BadRows:
    """The faults found in one source. A row is known by its position among all the rows read.

    `numbers` are the rows' line numbers, and `faults` the causes known so far, by those numbers.
    """

    def __init__(self, label: str, unit: str, numbers: Ints, faults: Mapping[int, str]) -> None:
        self.label, self._unit, self._numbers = label, unit, numbers
        self._found: list[tuple[Ints, Callable[[int], str]]] = []
        self.good = np.ones(len(numbers), np.bool_)
        """Whether each row has no fault, of those found so far."""
        self.written_to: str | None = None
        faulty = np.isin(numbers, list(faults)).nonzero()[0]
        self.add(faulty, lambda row: faults[int(numbers[row])])

    def add(self, rows: Ints, explain: Callable[[int], str]) -> None:
        """Note a fault in these rows. `explain(row)` is called only if its message is needed."""
        self._found.append((rows, explain))
        self.good[rows] = False

    def refuse_or_write(
        self, file: Path | None, columns: Mapping[str, pa.ChunkedArray], advice: str
    ) -> None:
        """Write the bad rows' `columns` and causes to a file that can be mended and imported.

        With no file, or no good row, raise an InputError that lists a few and ends with `advice`.
        """
        count = int((~self.good).sum())
        if count and file and self.good.any():
            causes = self._causes(count)
            cells = {k: v.filter(~self.good).cast(pa.string()) for k, v in columns.items()}
            cells = {k: pc.utf8_ltrim(v, NESTED) for k, v in cells.items()}
            where = {self._unit: self._numbers[~self.good], "problem": list(causes.values())}
            write_table(file, [pa.table(cells | where)])
            self.written_to = str(file)
        elif count:
            lines = [f"{self.label} has {'a bad row' if count == 1 else f'{count:,} bad rows'}:"]
            for row, cause in self._causes(_SHOWN).items():
                lines.append(f"  {self._unit} {self._numbers[row]}: {cause}")
            if count > _SHOWN:
                lines.append(f"  and {count - _SHOWN:,} more")
            if not self.good.any():
                advice = advice.removesuffix(SKIP_ADVICE) + "No row is good."
            raise InputError("\n".join([*lines, advice]).strip())

    def _causes(self, most: int) -> dict[int, str]:
        """The first fault noted for each of the first `most` bad rows."""
        causes: dict[int, str] = {}
        for rows, explain in self._found:
            for row in rows[:most].tolist():
                causes.setdefault(row, explain(row))
        return dict(sorted(causes.items())[:most])
