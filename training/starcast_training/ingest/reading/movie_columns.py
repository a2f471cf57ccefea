"""Which column of a movies table plays which role. Its values decide, with its name."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.errors import InputError
from starcast_training.ingest.reading import evidence
from starcast_training.ingest.reading.columns import ColumnFinder, Positions, is_number, listing
from starcast_training.ingest.reading.described import Columns
from starcast_training.ingest.reading.descriptions import are_years
from starcast_training.ingest.reading.evidence import Known
from starcast_training.ingest.reading.ids import mended
from starcast_training.ingest.reading.roles import (
    ANY_ID,
    DESCRIPTIONS,
    GENRES,
    ID,
    MOVIE,
    TITLE,
    YEAR,
    YEAR_HINTS,
    YEAR_NAMES,
    plain,
)
from starcast_training.ingest.reading.table import HEAD_ROWS, FileSummary, Table

GENRE_FLAGS = (
    *("Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary"),
    *("Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi"),
    *("Thriller", "War", "Western"),
)
"""The last columns of MovieLens 100K's `u.item`, which has 24."""

DESCRIPTION_OPTIONS = "--title-column, --genres-column and --year-column"

_MOST_CANDIDATES = 50
"""Columns that may play a role by their names alone. JSON may have thousands of keys."""


def candidates(table: Table, finder: ColumnFinder, ratings: FileSummary | None) -> list[int]:
    """The columns that may play a role: the first two, and those that options or names suggest."""
    if not any(table.header):
        return list(range(len(table.header)))
    pattern = "|".join([ANY_ID, *(name for role in finder.roles for name in role.names)])
    names = [plain(name) for name in table.header]
    suggested = [at for at, name in enumerate(names) if at < 2 or re.fullmatch(pattern, name)]
    chosen = [at for role in finder.roles for at in finder.matches(role, table.header)[:2]]
    return sorted({*suggested[:_MOST_CANDIDATES], *chosen, *_like_the_ratings(table, ratings)})


def find_id(
    table: Table, finder: ColumnFinder, columns: Columns, ratings: FileSummary | None, known: Known
) -> int:
    """The position of the id: by its option, or else by the `known` ids. Raises InputError."""
    if finder.given[ID] and (chosen := finder.one(ID, table)) is not None:
        return chosen
    values = {at: _values(column, table.verbatim) for at, column in columns.items()}
    named = _like_the_ratings(table, ratings) or finder.matches(ID, table.header)
    named = [at for at in named if at in values] if any(table.header) else [0]
    at = evidence.choose_id(table, values, named, known)
    if ratings:
        evidence.check_join(table, at, values[at], known.rated - known.stored, ratings)
    return at


def _like_the_ratings(table: Table, ratings: FileSummary | None) -> list[int]:
    """The position of the column that has the name of the ratings' movie column, if any."""
    name = plain(ratings.columns[MOVIE.name]) if ratings else None
    return [at for at, own in enumerate(table.header) if own and plain(own) == name][:1]


def _values(column: pa.ChunkedArray, verbatim: bool) -> set[str]:
    """The column's distinct values, as they would be if they were ids."""
    texts = pc.unique(column)
    return set((texts if verbatim else mended(texts)).to_pylist())


def find_descriptions(
    table: Table, finder: ColumnFinder, columns: Columns, id_at: int, taken: Container[int]
) -> Positions:
    """The columns of the title, the genres and the year, as far as there are any.

    A column that is `taken`, as an attribute in the store, is neither title nor genres by its name.
    """
    heads = {at: column[:HEAD_ROWS].to_pylist() for at, column in columns.items()}
    header = list(table.header)
    for at, head in heads.items():  # A name that only hints at a year needs years under it.
        is_hint = re.fullmatch("|".join(YEAR_HINTS), plain(header[at]))
        is_sure = finder.given[YEAR] or re.fullmatch("|".join(YEAR_NAMES), plain(header[at]))
        if is_hint and not (is_sure or are_years(head)):
            header[at] = ""
        is_chosen = any(
            finder.given[own] and at in finder.matches(own, header) for own in DESCRIPTIONS
        )
        if at in taken and not is_chosen and not (is_hint or is_sure):
            header[at] = ""
    named = replace(table, header=header)
    found = {role.name: finder.one(role, named) for role in finder.roles if role is not ID}
    positions = {name: at for name, at in found.items() if at is not None}
    if not any(table.header):
        free = {at: head for at, head in heads.items() if at not in (id_at, *positions.values())}
        positions |= _by_values(table, free, [name for name in found if name not in positions])
        _check_commas(table, free)
    return positions


def _by_values(table: Table, free: Mapping[int, list[str]], roles: Sequence[str]) -> Positions:
    """The columns of these roles, in a table with no header, from the first cells of `free` ones.

    Text is the title and then the genres. Years are the year, wherever they stand.
    """
    if has_genre_flags(table):
        return {TITLE.name: 1} if TITLE.name in roles else {}
    filled = {at: [cell for cell in head if cell] for at, head in free.items()}
    years = [at for at in free if are_years(filled[at])]
    texts = [at for at in free if at not in years and any(map(_is_text, filled[at]))]
    lists = [at for at in texts if 2 * sum("|" in cell for cell in filled[at]) > len(filled[at])]
    if texts == lists == [2] and 1 in free:  # The title is a number, such as 1917.
        texts, years = [1, 2], [at for at in years if at != 1]
    wanted = [role for role in (TITLE.name, GENRES.name) if role in roles]
    found = dict(zip(wanted, sorted(texts, key=lists.__contains__), strict=False))
    found |= {YEAR.name: years[0]} if years and YEAR.name in roles else {}
    if (wanted and len(texts) > 2) or (YEAR.name in found and years[1:]):
        raise InputError(
            f"{table.label} has no header, and we cannot tell its columns apart: {listing(table)}. "
            f"Give a position, or 'none', to each of {DESCRIPTION_OPTIONS}."
        )
    return found


def _check_commas(table: Table, free: Mapping[int, list[str]]) -> None:
    """Raise InputError if the last column, which only some rows have, may be part of a title."""
    last = free.get(len(table.header) - 1, [])
    is_prose = any(map(_is_text, last)) and not any("|" in cell for cell in last)
    if table.delimiter == "," and table.is_uneven and is_prose:
        raise InputError(
            f"{table.label} has no header, and some rows have more fields than others. If titles "
            f"have commas, put them in quotes. If those are genres, add --genres-column "
            f"{len(table.header)}."
        )


def _is_text(cell: str) -> bool:
    return bool(cell) and not is_number(cell) and "://" not in cell


def has_genre_flags(table: Table) -> bool:
    """Whether the table is laid out as `u.item`."""
    return table.header == [""] * (6 + len(GENRE_FLAGS))


def genres_of_flags(columns: Columns) -> pa.ChunkedArray:
    """Each row's genres between bars, from the GENRE_FLAGS."""
    names = [
        pc.if_else(pc.equal(columns[at], "1"), genre, "") for at, genre in enumerate(GENRE_FLAGS, 6)
    ]
    return pc.binary_join_element_wise(*names, "|")
