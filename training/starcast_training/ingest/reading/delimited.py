"""Delimited text: CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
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

_YEAR_THEN_TITLE = re.compile(r"(\d+,(\d{4}|NULL|),([^,\n]|, |,000)+\n)+")
"""Lines of id, year and a title whose commas are not quoted, as the Netflix Prize has them."""

_SPACED_NUMBERS = r"^([-\d.]+[ \t]+){0,2}[-\d.]+ +[-\d.]+([ \t]+[-\d.]+){0,2} *$"
"""A line of a few numbers, two of which have only spaces between them."""

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


def read_delimited(text: TextFile, delimiter: str | None, finder: ColumnFinder) -> Table:
    """Open a file of delimited text. With no `delimiter`, find it."""
    lines = [line for line in text.beginning.split("\n") if line.strip()][:HEAD_ROWS]
    sample = "".join(f"{line}\n" for line in lines)
    layouts.refuse_by_text(text.label, sample)
    delimiter = _NAMED.get(delimiter or "", delimiter) or _sniff(sample)
    delimiter = "," if delimiter == " " and finder.may_be_one_column else delimiter
    has_words = ',"' not in text.beginning and re.search(r"[^\d\s.,]", sample)
    has_bare_title = has_words and _YEAR_THEN_TITLE.fullmatch(sample)
    splitter = _Splitter(text, delimiter, finder.required_count, 2 if has_bare_title else None)
    word = {"\t": "tabs", " ": "spaces"}.get(delimiter, repr(delimiter))
    form = f"{text.encoding} text, split at {word}"
    table = grid.table_of(text.label, form, "line", splitter.rows(), finder, splitter.faults)
    return replace(table, delimiter=delimiter, is_unfinished=text.is_unfinished())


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
        for chunk in self._chunks:
            self._chunk = chunk
            if '"' not in chunk or len(self._delimiter) > 1 or self._max_splits:
                rows = self._plain(chunk)
            elif pc.match_substring_regex(chunk, needless_quotes).as_py():
                rows = self._plain(chunk.replace('"', ""))
            else:
                rows = self._quoted(chunk)
            yield rows._replace(is_unfinished=not self._chunk.endswith("\n"))

    def _plain(self, chunk: str) -> Rows:
        lines = pc.split_pattern(pa.array([chunk.removesuffix("\n")]), "\n").values
        if self._delimiter == " ":
            rows = _at_whitespace(lines)
        else:
            rows = pc.split_pattern(lines, self._delimiter, max_splits=self._max_splits)
        if self._delimiter == "\t" and self._fewest > 1 and " " in chunk:  # They may be mixed.
            is_short = np.isin(pc.list_value_length(rows), range(2, self._fewest))
            is_spaced = pc.or_(is_short, pc.match_substring_regex(lines, _SPACED_NUMBERS))
            if pc.any(is_spaced).as_py():
                rows = pc.if_else(is_spaced, _at_whitespace(lines), rows)
        self._line += len(lines)
        return Rows.of(np.arange(self._line - len(lines), self._line), rows)

    def _quoted(self, chunk: str) -> Rows:
        """The chunk's rows, and the next one's if a row runs on into it.

        When a quote proves to be broken, the lines that it took in are split one by one.
        """
        lines, numbers, rows, at = _lines(chunk), list[int](), [], 0
        while (start := at) < len(lines):
            rest = map(lines.__getitem__, range(start, len(lines)))
            reader = csv.reader(rest, strict=True, **self._dialect)
            with suppress(csv.Error):
                for row in reader:
                    end = start + reader.line_num
                    if end > at + 1 and self._are_alike(lines[at], lines[at + 1]):
                        break
                    numbers.append(at)
                    rows.append(row)
                    at = end
            end = start + reader.line_num
            may_run_on = at < end == len(lines) and sum(map(len, lines[at:])) < MAX_LINE
            if may_run_on and (more := next(self._chunks, "")):
                lines, self._chunk = lines + _lines(more), more
                continue
            for _ in range(end - at - (end > at + 1)):  # The last of several may begin a sound row.
                numbers.append(at)
                rows.append(self._alone(lines[at], self._line + at))
                at += 1
        self._line += len(lines)
        return Rows.of(np.array(numbers) + self._line - len(lines), rows)

    def _are_alike(self, one: str, other: str) -> bool:
        """Whether two lines have numbers in the same columns, as two rows would."""
        if one.count(self._delimiter) != other.count(self._delimiter):
            return False
        numbers = [[*map(is_number, line[:-1].split(self._delimiter))] for line in (one, other)]
        return numbers[0] == numbers[1] and any(numbers[0])

    def _alone(self, line: str, number: int) -> list[str]:
        """The cells of one line, whose quotes may be escaped by backslashes or, in TSV, be text."""
        for escape in None, "\\":
            with suppress(csv.Error):
                return next(csv.reader([line], strict=True, escapechar=escape, **self._dialect))
        if self._delimiter != "\t":
            self.faults[number] = (
                f"a quote is not closed where its field ends, in {line[:-1][:200]!r}. Inside a "
                'quoted field, write a quote as ""'
            )
        return line.split(self._delimiter)


def _lines(chunk: str) -> list[str]:
    return [line.rstrip(" \n") + "\n" for line in io.StringIO(chunk)]


def _at_whitespace(lines: pa.Array) -> pa.Array:
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
