"""Reading a table of movies."""

import re
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.data.attributes import AttributeType
from starcast_core.data.catalogue import Movie
from starcast_core.data.limits import MAX_ATTRIBUTES, MOVIE_FIELDS
from starcast_core.errors import InputError
from starcast_core.features.matrix import is_tally
from starcast_core.options import ImportOptions
from starcast_training.ingest.reading import attributes, movie_columns
from starcast_training.ingest.reading.attributes import (
    TYPE_ADVICE,
    Cells,
    Described,
    FileEdits,
    Heading,
)
from starcast_training.ingest.reading.bad_rows import SKIP_ADVICE, BadRows
from starcast_training.ingest.reading.cells import LEFT_OUT
from starcast_training.ingest.reading.columns import ColumnFinder, Positions, listing
from starcast_training.ingest.reading.descriptions import movies_of
from starcast_training.ingest.reading.evidence import Known
from starcast_training.ingest.reading.ids import EncodedColumn, ids_of, matching
from starcast_training.ingest.reading.movie_columns import DESCRIPTION_OPTIONS, GENRE_FLAGS, Columns
from starcast_training.ingest.reading.roles import DESCRIPTIONS, GENRES, ID, TITLE, YEAR, plain
from starcast_training.ingest.reading.source import Source, open_table, options_for
from starcast_training.ingest.reading.table import SHOWN_ROWS, FileSummary, Table

_NOTHING = Known(frozenset(), frozenset())
_ENTITY = re.compile(r"&(amp|quot|apos|lt|gt|nbsp|[a-zA-Z](acute|grave|uml)|#\d+|#x[\da-fA-F]+);")
_HIDDEN = "hidden"
_ADVICE = (
    f"If a column is not what we took it for, use {DESCRIPTION_OPTIONS}. {TYPE_ADVICE} "
    f"{SKIP_ADVICE}"
)


class ReadMovies(NamedTuple):
    """The titles, years and genres of a table's movies, and all that it says of them."""

    movies: list[Movie]
    described: Described


def read_movies(
    source: Source,
    options: ImportOptions | None = None,
    *,
    ratings_file: FileSummary | None = None,
    known: Known = _NOTHING,
    stored_types: Mapping[str, AttributeType] | None = None,
    bad_rows_file: Path | None = None,
) -> ReadMovies:
    """Read a table of movies. Raises InputError if that takes a guess.

    Its id column is the one that matches the `known` ids, of `ratings_file` and of the store.
    Bad rows are refused, unless `bad_rows_file` names a file to write them to.
    """
    options, stored_types = options or ImportOptions(), stored_types or {}
    finder = ColumnFinder((ID, *DESCRIPTIONS), options)
    with open_table(source, options_for("movies", options), finder) as table:
        headings = attributes.headings_of(
            table, options, stored_types, MAX_ATTRIBUTES + len(MOVIE_FIELDS)
        )
        candidates = movie_columns.candidates(table, finder, ratings_file)
        columns, bad_rows = table.read(sorted({*candidates, *headings}))
    likely = {at: attributes.emptied(columns[at]) for at in candidates}
    at = movie_columns.find_id(table, finder, likely, ratings_file, known)
    taken = [own for own, heading in headings.items() if heading.name in stored_types]
    positions = {ID.name: at} | movie_columns.find_descriptions(table, finder, likely, at, taken)
    cells = {role: likely[at] for role, at in positions.items()}
    has_flags = movie_columns.has_genre_flags(table)
    if has_flags:
        headings = {
            own: headings[own] for own in headings if own < len(table.header) - len(GENRE_FLAGS) - 1
        }
        cells |= (
            {} if options.genres_column else {GENRES.name: movie_columns.genres_of_flags(likely)}
        )
    fields = _hidden(table, headings, columns, positions, bad_rows)
    headings = _attributes_among(headings, positions, cells)
    if len(positions) == 1 and not headings:
        raise InputError(
            f"{table.label} has nothing but ids: {listing(table)}. If its lines were split "
            "wrongly, add --movies-delimiter."
        )
    ids = ids_of(cells[ID.name], "movie", table, bad_rows)
    types, of_attributes = attributes.read_attributes(
        table, headings, columns, options.date_order, bad_rows
    )
    is_spaced = table.header[positions.get(GENRES.name, at)].endswith("_seq")
    movies = movies_of(table, ids, cells, bad_rows, is_spaced)
    written = {"movie_id": cells[ID.name]} | {
        own.name: cells[own.name] for own in DESCRIPTIONS if own.name in cells
    }
    written |= {_HIDDEN: attributes.emptied(columns[positions[_HIDDEN]])} if fields else {}
    bad_rows.refuse_or_write(
        bad_rows_file, written | attributes.as_written(headings, columns), _ADVICE
    )

    given = {role: columns[positions.get(role, at)] for role in cells if role != ID.name}
    edits = FileEdits.of(ids, bad_rows, fields | _descriptions(movies, ids, given) | of_attributes)
    first_rows = [
        {"id": movie.movie_id}
        | {own.name: getattr(movie, own.name) for own in DESCRIPTIONS if given}
        | (
            {"attributes": {name: edits[movie.movie_id].get(name) for name in types}}
            if types
            else {}
        )
        for movie in movies[:SHOWN_ROWS]
    ]
    notes = _notes(movies, types, int(bad_rows.good.sum()), known.rated if ratings_file else set())
    if not (
        TITLE.name in positions or known.stored or {"label", "text"}.isdisjoint(types.values())
    ):
        notes.append("No column is read as the title. To choose one, use --title-column.")
    summary = table.summary(positions, first_rows, bad_rows, notes)
    if has_flags and not options.genres_column:
        summary.columns[GENRES.name] = f"flags in the last {len(GENRE_FLAGS)} columns"
        del summary.ignored_columns[-len(GENRE_FLAGS) :]
    summary = attributes.with_attributes(summary, table, headings, types)
    return ReadMovies(movies, Described(edits, types, summary))


def _hidden(
    table: Table,
    headings: Mapping[int, Heading],
    columns: Columns,
    positions: Positions,
    bad_rows: BadRows,
) -> dict[str, Cells]:
    """The field `hidden`, if a column has it, which then joins `positions`. Empty is false."""
    for at, heading in headings.items():
        if plain(heading.name) in (_HIDDEN, "ishidden"):
            positions[_HIDDEN] = at
            if read := attributes.read_attribute(
                table, heading._replace(type="flag"), columns[at], None, bad_rows
            ):
                flags = read[1]
                return {_HIDDEN: lambda row: flags(row) or False}  # noqa: B023
    return {}


def _attributes_among(
    headings: Mapping[int, Heading], positions: Positions, cells: Mapping[str, pa.ChunkedArray]
) -> dict[int, Heading]:
    """The columns that play no role and, if it has whole dates, the one that gives the year."""
    used = set(positions.values())
    if (
        YEAR.name in positions
        and matching(cells[YEAR.name][:1000].combine_chunks(), r"\d[-/ ]\w+[-/, ]+\d").any()
    ):
        used.remove(positions[YEAR.name])
    return {
        at: heading
        for at, heading in headings.items()
        if at not in used and heading.name.lower() not in MOVIE_FIELDS
    }


def _descriptions(
    movies: Sequence[Movie], ids: EncodedColumn, given: Mapping[str, pa.ChunkedArray]
) -> dict[str, Cells]:
    """The title, genres and year of each good row, as far as the `given` cells or a title say."""
    by_id = {movie.movie_id: movie for movie in movies}
    of_rows = [by_id.get(id_) for id_ in ids.texts.take(ids.codes).to_pylist()]

    def cells(name: str) -> Cells:
        is_given = pc.not_equal(given[name], LEFT_OUT).to_pylist() if name in given else None

        def value(row: int) -> object:
            own = getattr(of_rows[row], name)
            return own if own or (is_given and is_given[row]) else LEFT_OUT

        return value

    return {role.name: cells(role.name) for role in DESCRIPTIONS if given}


def _notes(
    movies: Sequence[Movie], types: Mapping[str, AttributeType], rows: int, rated: Set[str]
) -> list[str]:
    """What a user should know of the movies of so many rows, though they were read."""
    notes = attributes.repeat_notes(rows, len(movies))
    texts = (text for movie in movies for text in (movie.title or "", *movie.genres))
    if example := next(filter(_ENTITY.search, texts), None):
        notes.append(f"Some text looks like HTML, such as {example[:60]!r}. It is kept as typed.")
    if rated and rated.isdisjoint(movie.movie_id for movie in movies):
        notes.append(f"None of these movies is among the rated ones, such as {min(rated)!r}.")
    if tallies := [name for name, kind in types.items() if is_tally(name, kind)]:
        notes.append(f"No model reads {', '.join(tallies)}, which may sum up held-out feedback.")
    return notes
