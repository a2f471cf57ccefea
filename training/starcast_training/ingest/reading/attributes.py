"""The columns of a movies or users table that are kept as attributes."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa

from starcast_core.data import limits
from starcast_core.data.attributes import AttributeType, Value
from starcast_core.errors import InputError
from starcast_core.options import ImportOptions
from starcast_training.ingest.reading import roles
from starcast_training.ingest.reading.attribute_values import Spelling, infer_type, parser_of
from starcast_training.ingest.reading.bad_rows import BadRows
from starcast_training.ingest.reading.cells import LEFT_OUT, NESTED
from starcast_training.ingest.reading.described import Cells, Columns, emptied
from starcast_training.ingest.reading.ids import EncodedColumn, unwrapped
from starcast_training.ingest.reading.table import FileSummary, Table

TYPE_ADVICE = "To give an attribute another type, or none, use --column-type NAME=TYPE."

_TYPES: dict[str, AttributeType] = {kind: kind for kind in get_args(AttributeType)}
_SUFFIXES: dict[str, AttributeType] = {
    **_TYPES,
    "token": "label",
    "token_seq": "labels",
    "float_seq": "vector",
}
"""The types that a header such as `zip:label` can state. The last three are RecBole's."""

_MAX_COLUMN_BYTES = 2**31 - 1


class Heading(NamedTuple):
    """An attribute's name, and its type if the user states it or the store has it."""

    name: str
    type: AttributeType | None
    is_spaced: bool = False


class AttributeReader:
    """Reads a table's attributes. `headings` has, by position, the columns that may be any.

    `read` fills in `types` and `fields`, by name.
    """

    def __init__(
        self, table: Table, options: ImportOptions, stored: Mapping[str, AttributeType]
    ) -> None:
        self._table, self._date_order = table, options.date_order
        self.headings = _headings(table, _stated_types(options), stored)
        self.types: dict[str, AttributeType] = {}
        self.fields: dict[str, Cells] = {}
        self._doubts: list[str] = []

    def drop(self, positions: Collection[int], names: Collection[str]) -> None:
        """Leave out the columns that have one of these positions or names."""
        self.headings = {
            at: heading
            for at, heading in self.headings.items()
            if at not in positions and heading.name.lower() not in names
        }

    def read(self, columns: Columns, bad_rows: BadRows) -> None:
        """Read each attribute that has a type or any value. Cells that do not fit are noted."""
        for at, heading in self.headings.items():
            if found := self.read_column(heading, columns[at], bad_rows):
                self.types[heading.name], self.fields[heading.name] = found

    def read_column(
        self, heading: Heading, cells: pa.ChunkedArray, bad_rows: BadRows
    ) -> tuple[AttributeType, Cells] | None:
        """One column's type and values, or None if it has neither."""
        table, (name, kind, is_spaced) = self._table, heading
        if cells.nbytes > _MAX_COLUMN_BYTES:
            raise InputError(f"{table.label} has over 2 GB in the column {name!r}. Split it.")
        column = EncodedColumn.of(cells)
        texts = (column.texts if table.verbatim else unwrapped(column.texts)).to_pylist()
        given = [text for text in texts if text != LEFT_OUT]
        spelling = Spelling(f"{table.label}, column {name!r}", self._date_order, table.delimiter)
        if kind is None:
            kind, doubt = infer_type(name, given, len(cells), spelling)
            self._doubts += [f"{doubt} It is kept as text: see --column-type."] * bool(doubt)
        if kind is None:
            return None
        parse, codes, faults = parser_of(kind, given, spelling), column.codes.data, {}
        values: list[Value | None] = [LEFT_OUT] * len(texts)
        for at, text in enumerate(texts):
            try:
                if text != LEFT_OUT:
                    value = parse("|".join(text.split()) if is_spaced else text)
                    values[at] = None if kind == "vector" else value  # All would fill the memory.
            except ValueError as error:
                faults[at] = f"{name}, {text.lstrip(NESTED)[:40]!r}, {error}"
        is_faulty = np.isin(np.arange(len(texts)), list(faults))
        bad_rows.add(column.rows_with(is_faulty), lambda row: faults[codes[row]])
        if kind == "vector":
            return kind, lambda row: values[codes[row]] or parse(texts[codes[row]])
        return kind, lambda row: values[codes[row]]

    def as_written(self, columns: Columns) -> dict[str, pa.ChunkedArray]:
        """The attributes' cells by name, for a file of bad rows."""
        return {heading.name: emptied(columns[at]) for at, heading in self.headings.items()}

    def added_to(self, summary: FileSummary) -> FileSummary:
        """The table's summary, with these attributes shown as read."""
        read = {
            self._table.name_of(at) for at, own in self.headings.items() if own.name in self.types
        }
        return replace(
            summary,
            ignored_columns=[name for name in summary.ignored_columns if name not in read],
            attributes=dict(self.types),
            notes=[*summary.notes, *self._doubts],
        )


def _stated_types(options: ImportOptions) -> list[tuple[str, str]]:
    """Each pattern of `--column-type`, in lower case, and its type."""
    stated = []
    for given in options.column_type:
        pattern, _, kind = (part.strip().lower() for part in given.rpartition("="))
        if not pattern or kind not in (*_TYPES, "none"):
            raise InputError(
                f"--column-type takes NAME=TYPE, with one of: {', '.join(_TYPES)}, none."
            )
        stated.append((pattern.replace("[", "[[]"), kind))
    return stated


def _headings(
    table: Table, stated: list[tuple[str, str]], stored: Mapping[str, AttributeType]
) -> dict[int, Heading]:
    """By position, each column that is not left out. Raises InputError if there are too many."""
    known, headings, taken = {_folded(name): name for name in stored}, {}, set()
    for at, title in _titles(table).items():
        suffix = found[0] if (found := re.search(roles.TYPE_SUFFIX, title[-40:])) else ""
        name = re.sub(r"[\x00-\x1f\x7f]+", " ", title.removesuffix(suffix)).strip()
        name = name[: limits.MAX_NAME_LENGTH].strip() or f"column_{at + 1}"
        name = name if name in stored else known.get(_folded(name), name)
        name = f"{name[:50]}_{at + 1}" if name in taken else name
        chosen = [kind for pattern, kind in stated if fnmatchcase(name.lower(), pattern)][-1:]
        if chosen != ["none"]:
            marked = suffix.strip(": ")
            kind = _TYPES[chosen[0]] if chosen else _SUFFIXES.get(marked) or stored.get(name)
            headings[at] = Heading(name, kind, marked == "token_seq")
            taken.add(name)
        if len(headings) > limits.MAX_ATTRIBUTES + len(limits.MOVIE_FIELDS):
            raise InputError(
                f"{table.label} has {len(table.header):,} columns, over the limit of "
                f"{limits.MAX_ATTRIBUTES} attributes. Leave some out with --column-type "
                "'NAME*=none'. A vector goes in one column, as a list."
            )
    return headings


def _titles(table: Table) -> dict[int, str]:
    """The header by position, less a data frame's index and what a file of bad rows adds."""
    header = (
        table.header
        if table.verbatim
        else unwrapped(pa.array(table.header, pa.string())).to_pylist()
    )
    first = int(any(header) and header[0] in ("", "Unnamed: 0"))
    is_of_bad_rows = header[-2:] in (["line", "problem"], ["row", "problem"])
    return dict(list(enumerate(header))[first : -2 if is_of_bad_rows else None])


def _folded(name: str) -> str:
    """Names that differ only in case or in how their words are joined are one attribute."""
    return re.sub(r"[\s_-]", "", name).casefold()
