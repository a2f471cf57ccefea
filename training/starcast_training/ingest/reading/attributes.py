"""The columns of a movies or users table that are kept as attributes."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.data import limits
from starcast_core.data.attributes import AttributeType, Value
from starcast_core.errors import InputError
from starcast_core.options import ImportOptions
from starcast_training.ingest.reading import roles
from starcast_training.ingest.reading.attribute_values import infer_type, parser_of
from starcast_training.ingest.reading.bad_rows import BadRows
from starcast_training.ingest.reading.cells import LEFT_OUT, NESTED
from starcast_training.ingest.reading.ids import EncodedColumn
from starcast_training.ingest.reading.table import FileSummary, Table
from starcast_training.ingest.writing import unescape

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

Cells = Callable[[int], Any]
"""Gives one field's value in a row, or LEFT_OUT."""


class Heading(NamedTuple):
    """An attribute's name, and its type if the user states it or the store has it."""

    name: str
    type: AttributeType | None
    is_spaced: bool


class FileEdits(Mapping[str, dict[str, Any]]):
    """A table's `Edits`. Each row's are put together when asked for, which spares memory."""

    def __init__(self, rows: dict[str, int], fields: Mapping[str, Cells]) -> None:
        self._rows, self._fields = rows, fields

    @classmethod
    def of(cls, ids: EncodedColumn, bad_rows: BadRows, fields: Mapping[str, Cells]) -> "FileEdits":
        """From the last good row of each id."""
        good = bad_rows.good.nonzero()[0]
        texts = ids.texts.take(ids.codes[good]).to_pylist()
        return cls(dict(zip(texts, good.tolist(), strict=True)), fields)

    def without(self, ids: Collection[str]) -> "FileEdits":
        return FileEdits({id_: self._rows[id_] for id_ in self if id_ not in ids}, self._fields)

    def __getitem__(self, id_: str) -> dict[str, Any]:
        row, fields = self._rows[id_], self._fields.items()
        return {name: own for name, cells in fields if (own := cells(row)) is not LEFT_OUT}

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)


@dataclass(frozen=True)
class Described:
    """What a table of movies or of users says: `edits`, and the `types` of its attributes."""

    edits: FileEdits
    types: dict[str, AttributeType]
    file: FileSummary


def headings_of(
    table: Table, options: ImportOptions, stored: Mapping[str, AttributeType], most: int
) -> dict[int, Heading]:
    """By position: each column's name as an attribute, unless it is left out. Raises InputError.

    A name that differs from a `stored` one only in case or punctuation is that one.
    """
    stated, known = _stated_types(options), {roles.plain(name): name for name in stored}
    headings: dict[int, Heading] = {}
    taken: set[str] = set()
    is_of_bad_rows = table.header[-2:] in (["line", "problem"], ["row", "problem"])
    titles = table.header[: -2 if is_of_bad_rows else None]
    for at, title in enumerate(
        titles if table.verbatim else unescape(pa.array(titles)).to_pylist()
    ):
        suffix = re.search(roles.TYPE_SUFFIX, title[-40:])
        name = re.sub(r"[\x00-\x1f\x7f]+", " ", title.removesuffix(suffix[0] if suffix else ""))
        name = name.strip()[: limits.MAX_NAME_LENGTH].strip() or f"column_{at + 1}"
        if name not in stored and roles.plain(name) and "(" not in name:
            name = known.get(roles.plain(name), name)
        if name in taken:
            name = f"{name[:50]}_{at + 1}"
        marked = suffix[0].strip(": ") if suffix else ""
        chosen = [kind for pattern, kind in stated if fnmatchcase(name.lower(), pattern)][-1:]
        if chosen != ["none"]:
            kind = _TYPES[chosen[0]] if chosen else _SUFFIXES.get(marked) or stored.get(name)
            headings[at] = Heading(name, kind, marked == "token_seq")
            taken.add(name)
        if len(headings) > most:
            raise InputError(
                f"{table.label} has {len(table.header):,} columns, over the limit of "
                f"{limits.MAX_ATTRIBUTES} attributes. Leave some out with --column-type "
                "'NAME*=none'. A vector goes in one column, as a list."
            )
    return headings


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


def read_attribute(
    table: Table, heading: Heading, cells: pa.ChunkedArray, order: str | None, bad_rows: BadRows
) -> tuple[AttributeType, Cells] | None:
    """A column's type and values, or None if it has neither. Cells that do not fit are noted."""
    if cells.nbytes > _MAX_COLUMN_BYTES:
        raise InputError(f"{table.label} has over 2 GB in the column {heading.name!r}. Split it.")
    column = EncodedColumn.of(cells)
    texts = (column.texts if table.verbatim else unescape(column.texts)).to_pylist()
    given = [text for text in texts if text != LEFT_OUT]
    kind = heading.type or infer_type(heading.name, given, len(cells), order)
    if kind is None:
        return None
    parse = parser_of(kind, given, order, f"{table.label}, column {heading.name!r}")
    values: list[Value | None] = [LEFT_OUT] * len(texts)
    faults = {}
    for at, text in enumerate(texts):
        try:
            if text != LEFT_OUT:
                value = parse("|".join(text.split()) if heading.is_spaced else text)
                values[at] = None if kind == "vector" else value  # Those take too much memory.
        except ValueError as error:
            faults[at] = f"{heading.name}, {text.lstrip(NESTED)[:40]!r}, {error}"
    codes = column.codes.data
    bad_rows.add(
        column.rows_with(np.isin(np.arange(len(texts)), list(faults))),
        lambda row: faults[codes[row]],
    )
    if kind == "vector":
        return kind, lambda row: values[codes[row]] or parse(texts[codes[row]])
    return kind, lambda row: values[codes[row]]


def read_attributes(
    table: Table,
    headings: Mapping[int, Heading],
    columns: Mapping[int, pa.ChunkedArray],
    order: str | None,
    bad_rows: BadRows,
) -> tuple[dict[str, AttributeType], dict[str, Cells]]:
    """`read_attribute` for each of these columns: the types, and the values, by name."""
    found = {
        heading.name: own
        for at, heading in headings.items()
        if (own := read_attribute(table, heading, columns[at], order, bad_rows))
    }
    return {name: own[0] for name, own in found.items()}, {
        name: own[1] for name, own in found.items()
    }


def emptied(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells, with those that are LEFT_OUT empty."""
    return pc.if_else(pc.equal(cells, LEFT_OUT), "", cells)


def as_written(
    headings: Mapping[int, Heading], columns: Mapping[int, pa.ChunkedArray]
) -> dict[str, pa.ChunkedArray]:
    """The attributes' cells by name, for a file of bad rows."""
    return {heading.name: emptied(columns[at]) for at, heading in headings.items()}


def with_attributes(
    summary: FileSummary,
    table: Table,
    headings: Mapping[int, Heading],
    types: Mapping[str, AttributeType],
) -> FileSummary:
    """The summary of a table, once it shows these attributes as read."""
    read = {table.name_of(at) for at, heading in headings.items() if heading.name in types}
    unread = [name for name in summary.ignored_columns if name not in read]
    return replace(summary, ignored_columns=unread, attributes=dict(types))


def repeat_notes(rows: int, ids: int) -> list[str]:
    """A note, if so many good rows have fewer distinct ids."""
    return [f"{rows - ids:,} rows repeat an id. The last row of each id is kept."] * (rows > ids)
