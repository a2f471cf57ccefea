"""Reading a table of movies."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.data.catalogue import Movie
from starcast_core.errors import InputError
from starcast_core.options import ImportOptions, ReadOptions
from starcast_training.ingest.reading import evidence
from starcast_training.ingest.reading.bad_rows import SKIP_ADVICE
from starcast_training.ingest.reading.columns import ColumnFinder, Positions, is_number, listing
from starcast_training.ingest.reading.descriptions import are_years, movies_of
from starcast_training.ingest.reading.ids import ids_of, mended
from starcast_training.ingest.reading.roles import (
    ANY_ID,
    DESCRIPTIONS,
    GENRES,
    ID,
    TITLE,
    YEAR,
    plain,
)
from starcast_training.ingest.reading.source import Source, open_table
from starcast_training.ingest.reading.table import HEAD_ROWS, SHOWN_ROWS, FileSummary, Table

_FLAGS = (
    *("Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary"),
    *("Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi"),
    *("Thriller", "War", "Western"),
)
"""The last columns of MovieLens 100K's `u.item`, which has 24."""

_ENTITY = re.compile(r"&(amp|quot|apos|lt|gt|nbsp|[a-zA-Z](acute|grave|uml)|#\d+|#x[\da-fA-F]+);")
_MOST_CANDIDATES = 50
_CHOOSE = "--title-column, --genres-column and --year-column"

Columns = Mapping[int, pa.ChunkedArray]


def read_movies(
    source: Source,
    options: ImportOptions | None = None,
    *,
    ratings_file: FileSummary | None = None,
    rated: Set[str] = frozenset(),
    stored: Set[str] = frozenset(),
    bad_rows_file: Path | None = None,
) -> tuple[list[Movie], FileSummary]:
    """The movies of a table, and how it was read. Raises InputError if that takes a guess.

    Its id column is the one that matches the ids `rated` in `ratings_file`, and those `stored`.
    Bad rows are refused, unless `bad_rows_file` names a file to write them to.
    """
    options = options or ImportOptions()
    key_name = plain(ratings_file.columns["movie"]) if ratings_file else ""
    finder = ColumnFinder((ID, *DESCRIPTIONS), options)
    own = {name: getattr(options, f"movies_{name}") for name in ("delimiter", "sheet", "query")}
    with open_table(source, ReadOptions(encoding=options.encoding, **own), finder) as table:
        columns, bad_rows = table.read(_candidates(table, finder, key_name))
    at = finder.one(ID, table) if finder.given[ID] else None
    if at is None:
        values = {at: _values(column, table.verbatim) for at, column in columns.items()}
        named = [at for at, name in enumerate(table.header) if plain(name) == key_name != ""]
        named = named or (finder.matches(ID, table.header) if any(table.header) else [0])
        at = evidence.choose_id(table, values, [at for at in named if at in values], rated, stored)
        if ratings_file:
            evidence.check_join(table, at, values[at], rated, ratings_file)
    positions = {ID.name: at} | _described_by(table, finder, columns, at)
    cells = {role: columns[at] for role, at in positions.items()}
    if _has_genre_flags(table) and not finder.given[GENRES]:
        cells[GENRES.name] = _genres_of_flags(columns)
    ids = ids_of(cells[ID.name], "movie", table, bad_rows)
    is_spaced = table.header[positions.get(GENRES.name, at)].endswith("_seq")
    movies = movies_of(table, ids, cells, bad_rows, is_spaced)
    empty = pa.chunked_array([pa.repeat("", len(ids.codes))])
    written = {"movie_id": cells[ID.name]}
    written |= {role.name: cells.get(role.name, empty) for role in DESCRIPTIONS}
    advice = f"If a column is not what we took it for, use {_CHOOSE}. {SKIP_ADVICE}"
    bad_rows.refuse_or_write(bad_rows_file, written, advice)
    first_rows = [
        {"id": movie.movie_id, "title": movie.title, "genres": movie.genres, "year": movie.year}
        for movie in movies[:SHOWN_ROWS]
    ]
    summary = table.summary(
        positions, first_rows, bad_rows, _notes(movies, int(bad_rows.good.sum()), rated)
    )
    if GENRES.name in cells.keys() - positions:
        summary.columns[GENRES.name] = f"flags in the last {len(_FLAGS)} columns"
        del summary.ignored_columns[-len(_FLAGS) :]
    return movies, summary


def _candidates(table: Table, finder: ColumnFinder, key_name: str) -> list[int]:
    """The columns worth reading: the first two, and any that an option or its name suggests."""
    if not any(table.header):
        return list(range(len(table.header)))
    pattern = "|".join([ANY_ID, *(name for role in finder.roles for name in role.names)])
    names = [plain(name) for name in table.header]
    suggested = [at for at, name in enumerate(names) if at < 2 or re.fullmatch(pattern, name)]
    chosen = [at for role in finder.roles for at in finder.matches(role, table.header)[:2]]
    key = [names.index(key_name)] if key_name in names else []
    return sorted({*suggested[:_MOST_CANDIDATES], *chosen, *key})


def _values(column: pa.ChunkedArray, verbatim: bool) -> set[str]:
    """The column's distinct values, as they would be if they were ids."""
    texts = pc.unique(column)
    return set((texts if verbatim else mended(texts)).to_pylist())


def _described_by(table: Table, finder: ColumnFinder, columns: Columns, id_at: int) -> Positions:
    """The columns of the title, the genres and the year. Raises InputError if there is none."""
    heads = {at: column[:HEAD_ROWS].to_pylist() for at, column in columns.items()}
    header = list(table.header)
    for at, head in heads.items():  # A name that only hints at a year needs years under it.
        is_hint = re.fullmatch("|".join(YEAR.names[2:]), plain(header[at]))
        is_sure = finder.given[YEAR] or re.fullmatch("|".join(YEAR.names[:2]), plain(header[at]))
        if is_hint and not (is_sure or are_years(head)):
            header[at] = ""
    found = {
        role.name: finder.one(role, replace(table, header=header)) for role in finder.roles[1:]
    }
    positions = {name: at for name, at in found.items() if at is not None}
    if not any(table.header):
        free = {at: head for at, head in heads.items() if at not in (id_at, *positions.values())}
        positions |= _by_values(table, free, [name for name in found if name not in positions])
        _check_commas(table, free)
    if not positions:
        raise InputError(
            f"{table.label} has no title, genres or year among: {listing(table)}. Choose with "
            f"{_CHOOSE}. If its lines were split wrongly, add --movies-delimiter."
        )
    return positions


def _by_values(table: Table, free: Mapping[int, list[str]], roles: Sequence[str]) -> Positions:
    """The columns of these roles, in a table with no header, from the first cells of `free` ones.

    Text is the title and then the genres. Years are the year, wherever they stand.
    """
    if _has_genre_flags(table):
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
            f"Give a position, or 'none', to each of {_CHOOSE}."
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


def _has_genre_flags(table: Table) -> bool:
    return table.header == [""] * (6 + len(_FLAGS))


def _genres_of_flags(columns: Columns) -> pa.ChunkedArray:
    names = [
        pc.if_else(pc.equal(columns[at], "1"), genre, "") for at, genre in enumerate(_FLAGS, 6)
    ]
    return pc.binary_join_element_wise(*names, "|")


def _notes(movies: Sequence[Movie], rows: int, rated: Set[str]) -> list[str]:
    """What a user should know of the movies of so many rows, though they were read."""
    notes = []
    if rows > len(movies):
        notes.append(f"{rows - len(movies):,} rows repeat an id. The last row of each id is kept.")
    texts = (text for movie in movies for text in (movie.title or "", *movie.genres))
    if example := next(filter(_ENTITY.search, texts), None):
        notes.append(f"Some text looks like HTML, such as {example[:60]!r}. It is kept as typed.")
    if rated and rated.isdisjoint(movie.movie_id for movie in movies):
        notes.append(f"None of these movies is among the rated ones, such as {min(rated)!r}.")
    return notes
