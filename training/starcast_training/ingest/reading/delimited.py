"""Delimited text: CSV and its relatives."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_training.ingest.reading import grid, layouts
from starcast_training.ingest.reading.columns import ColumnFinder, is_number
from starcast_training.ingest.reading.grid import Rows
from starcast_training.ingest.reading.table import HEAD_ROWS, Table
from starcast_training.ingest.reading.text import MAX_LINE, TextFile

_NAMED = {"tab": "\t", "\\t": "\t", "space": " "}
_COLONS = "\x1f"
"""Stands for `::`, since the sniffer takes only single characters."""

_YEAR_THEN_TITLE = re.compile(r"(\d+,(\d{4}|NULL|),(?=.*[^\d\s.,])([^,\n]|, |,000)+\n)+")
"""Lines of id, year and a title whose commas are not quoted, as the Netflix Prize has them."""

_SPACED_NUMBERS = r"^ *([-\d.]+[ \t]+){1,3}[-\d.]+ *$"

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


def read_delimited(text: TextFile, delimiter: str | None, finder: ColumnFinder) -> Table:
    """Open a file of delimited text. With no `delimiter`, find it."""
    lines = [line for line in text.beginning.split("\n") if line.strip()][:HEAD_ROWS]
    sample = "".join(f"{line}\n" for line in lines)
    layouts.refuse_by_text(text.label, sample)
    delimiter = _NAMED.get(delimiter or "", delimiter) or _sniff(sample)
    has_bare_title = ',"' not in text.beginning and _YEAR_THEN_TITLE.fullmatch(sample)
    splitter = _Splitter(text, delimiter, finder.required_count, 2 if has_bare_title else None)
    word = {"\t": "tabs", " ": "spaces"}.get(delimiter, repr(delimiter))
    form = f"{text.encoding} text, split at {word}"
    return grid.table_of(text.label, form, "line", splitter.rows(), finder, splitter.faults)


def _sniff(sample: str) -> str:
    """The delimiter of these lines, of those that end the first field of any."""
    import clevercsv

    outline = re.sub(rf'"[^"]*"|[^\t;|, \n{_COLONS}]+', "a", sample.replace("::", _COLONS))
    firsts = {line.lstrip("a ")[:1] or " " for line in outline.splitlines()}
    dialect = clevercsv.Detector().detect(outline, sorted(firsts), method="consistency")
    return ((dialect and dialect.delimiter) or ",").replace(_COLONS, "::")


class _Splitter:
    """Splits lines into cells, and notes in `faults` those that it cannot split.

    Arrow does it, which is quick. The csv module takes the chunks whose quotes mean something.
    A row should have `fewest` cells, and has at most one more than `max_splits`.
    """

    def __init__(self, text: TextFile, delimiter: str, fewest: int, max_splits: int | None) -> None:
        self._delimiter, self._fewest, self._max_splits = delimiter, fewest, max_splits
        self._dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
        self._chunks, self._chunk, self._line = text.chunks(), "", 1
        self.faults: dict[int, str] = {}

    def rows(self) -> Iterator[Rows]:
        """The rows, a chunk at a time."""
        ends = re.escape(self._delimiter) + r"\n"
        needless_quotes = rf'^(("[^"{ends}]+"|[^"{ends}]*)([{ends}]|$))*$'
        while chunk := self._next_chunk():
            if '"' not in chunk or len(self._delimiter) > 1 or self._max_splits:
                rows = self._plain(chunk)
            elif pc.match_substring_regex(chunk, needless_quotes).as_py():
                rows = self._plain(chunk.replace('"', ""))
            else:
                rows = Rows.of(*map(list, zip(*self._quoted(chunk), strict=True)))
            yield rows._replace(is_unfinished=not self._chunk.endswith("\n"))

    def _next_chunk(self) -> str:
        self._chunk = next(self._chunks, "")
        return self._chunk

    def _plain(self, chunk: str) -> Rows:
        lines = pc.split_pattern(pa.array([chunk.removesuffix("\n")]), "\n").values
        rows = pc.split_pattern(lines, self._delimiter, max_splits=self._max_splits)
        if self._delimiter == " ":
            rows = _at_whitespace(lines)
        elif self._delimiter == "\t" and self._fewest > 1 and " " in chunk:  # They may be mixed.
            is_short = pc.less(pc.list_value_length(rows), self._fewest)
            is_spaced = pc.or_(is_short, pc.match_substring_regex(lines, _SPACED_NUMBERS))
            rows = pc.if_else(is_spaced, _at_whitespace(lines), rows)
        self._line += len(lines)
        return Rows.of(np.arange(self._line - len(lines), self._line), rows)

    def _quoted(self, chunk: str) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and cells. A row may run on into the next chunk.

        When a quote proves to be broken, the lines that it took in are split one by one.
        """
        pending, taken = deque(io.StringIO(chunk)), list[str]()

        def lines() -> Iterator[str]:
            while True:
                if taken and not pending:
                    pending.extend(io.StringIO(self._next_chunk()))
                if not pending:
                    return
                taken.append(pending.popleft().rstrip(" \n") + "\n")
                yield taken[-1]

        while pending:
            with suppress(csv.Error):
                for row in csv.reader(lines(), strict=True, **self._dialect):
                    if len(taken) > 1 and self._are_alike(*taken[:2]):
                        break
                    yield self._line, row
                    self._line += len(taken)
                    taken.clear()
            if len(taken) > 1:
                pending.appendleft(taken.pop())  # It may begin a sound row of several lines.
            for line in taken:
                yield self._line, self._alone(line)
                self._line += 1
            taken.clear()

    def _are_alike(self, *lines: str) -> bool:
        """Whether the lines have numbers in the same columns, as two rows would."""
        one, other = ([is_number(c) for c in line[:-1].split(self._delimiter)] for line in lines)
        return one == other and any(one)

    def _alone(self, line: str) -> list[str]:
        """The cells of one line, whose quotes may be escaped by backslashes or, in TSV, be text."""
        for escape in None, "\\":
            with suppress(csv.Error):
                return next(csv.reader([line], strict=True, escapechar=escape, **self._dialect))
        cells = line.split(self._delimiter)
        if self._delimiter != "\t" or any(cell.count('"') % 2 for cell in cells):
            self.faults[self._line] = (
                f"a quote is not closed where its field ends, in {line[:-1][:200]!r}. Inside a "
                'quoted field, write a quote as ""'
            )
        return cells


def _at_whitespace(lines: pa.Array) -> pa.Array:
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
