"""Reading a table of movies."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.data.attributes import AttributeType
from starcast_core.data.catalogue import Movie
from starcast_core.data.limits import MOVIE_FIELDS
from starcast_core.features.matrix import is_tally
from starcast_core.options import ImportOptions
from starcast_training.ingest.reading import movie_columns
from starcast_training.ingest.reading.attributes import TYPE_ADVICE, AttributeReader, Heading
from starcast_training.ingest.reading.bad_rows import SKIP_ADVICE, BadRows
from starcast_training.ingest.reading.cells import LEFT_OUT
from starcast_training.ingest.reading.columns import ColumnFinder, Positions
from starcast_training.ingest.reading.described import (
    Cells,
    Columns,
    Described,
    FileEdits,
    emptied,
    filled_down,
    only_ids_error,
)
from starcast_training.ingest.reading.descriptions import movies_of
from starcast_training.ingest.reading.evidence import Known
from starcast_training.ingest.reading.ids import EncodedColumn, ids_of, matching
from starcast_training.ingest.reading.movie_columns import DESCRIPTION_OPTIONS, GENRE_FLAGS
from starcast_training.ingest.reading.roles import DESCRIPTIONS, GENRES, ID, TITLE, YEAR, plain
from starcast_training.ingest.reading.source import Source, open_table, options_for
from starcast_training.ingest.reading.table import SHOWN_ROWS, FileSummary, Table

_NOTHING = Known(frozenset(), frozenset())
_ENTITY = re.compile(r"&(amp|quot|apos|lt|gt|nbsp|[a-zA-Z](acute|grave|uml)|#\d+|#x[\da-fA-F]+);")
_WHOLE_DATE = r"\d[-/. ]\w+[-/., ]+\d"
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
        attributes = AttributeReader(table, options, stored_types)
        candidates = movie_columns.candidates(table, finder, ratings_file)
        read, bad_rows = table.read(sorted({*candidates, *attributes.headings}))

    likely = {at: emptied(read[at]) for at in candidates}
    id_at = movie_columns.find_id(table, finder, likely, ratings_file, known)
    taken = [at for at, heading in attributes.headings.items() if heading.name in stored_types]
    positions = {ID.name: id_at} | movie_columns.find_descriptions(
        table, finder, likely, id_at, taken
    )
    if hiding := [at for at, heading in attributes.headings.items() if _is_hidden(heading)]:
        positions[_HIDDEN] = hiding[0]
    attributes.drop(_only_for_roles(table, positions, likely), MOVIE_FIELDS)
    if len(positions) == 1 and not attributes.headings:
        raise only_ids_error(table, finder)

    ids = ids_of(likely[id_at], "movie", table, bad_rows)
    columns = filled_down(read, ids)
    cells = {role: columns[at] for role, at in positions.items() if role != ID.name}
    has_flags = movie_columns.has_genre_flags(table) and not options.genres_column
    if has_flags:
        cells[GENRES.name] = movie_columns.genres_of_flags(columns)
    attributes.read(columns, bad_rows)
    fields = _hidden(attributes, cells, bad_rows) | attributes.fields
    texts = {role: emptied(own) for role, own in cells.items()}
    is_spaced = table.header[positions.get(GENRES.name, id_at)].endswith("_seq")
    movies = movies_of(table, ids, texts, bad_rows, is_spaced)
    written = {"movie_id": likely[id_at]} | texts | attributes.as_written(columns)
    bad_rows.refuse_or_write(bad_rows_file, written, _ADVICE)

    edits = FileEdits.of(ids, bad_rows, _descriptions(movies, ids, cells) | fields)
    first_rows = [_shown(movie, cells, attributes, edits) for movie in movies[:SHOWN_ROWS]]
    notes = edits.notes(bad_rows) + _notes(movies, attributes.types, positions, known, ratings_file)
    summary = table.summary(positions, first_rows, bad_rows, notes)
    if has_flags:
        summary.columns[GENRES.name] = f"flags in the last {len(GENRE_FLAGS)} columns"
        del summary.ignored_columns[-len(GENRE_FLAGS) :]
    return ReadMovies(movies, Described(edits, attributes.types, attributes.added_to(summary)))


def _is_hidden(heading: Heading) -> bool:
    return plain(heading.name) in (_HIDDEN, "ishidden")


def _only_for_roles(table: Table, positions: Positions, columns: Columns) -> set[int]:
    """The columns that are no attributes. One that gives the year is too, if it has whole dates."""
    used = set(positions.values())
    if YEAR.name in positions:
        first_cells = columns[positions[YEAR.name]][:1000].combine_chunks()
        used -= {positions[YEAR.name]} if matching(first_cells, _WHOLE_DATE).any() else set()
    if movie_columns.has_genre_flags(table):  # They follow a flag for "unknown".
        used.update(range(len(table.header))[-len(GENRE_FLAGS) - 1 :])
    return used


def _hidden(
    attributes: AttributeReader, cells: Mapping[str, pa.ChunkedArray], bad_rows: BadRows
) -> dict[str, Cells]:
    """The field `hidden`, if there are cells for it. An empty one is false."""
    heading = Heading(_HIDDEN, "flag")
    read = attributes.read_column(heading, cells[_HIDDEN], bad_rows) if _HIDDEN in cells else None
    return {_HIDDEN: lambda row: read[1](row) or False} if read else {}


def _descriptions(
    movies: Sequence[Movie], ids: EncodedColumn, cells: Mapping[str, pa.ChunkedArray]
) -> dict[str, Cells]:
    """The title, genres and year of each good row, as far as it has cells for them.

    A title can give the year, too.
    """
    by_id = {movie.movie_id: movie for movie in movies}
    of_rows = [by_id.get(id_) for id_ in ids.texts.take(ids.codes).to_pylist()]

    def field(name: str) -> Cells:
        is_given = pc.not_equal(cells[name], LEFT_OUT).to_pylist() if name in cells else None

        def value(row: int) -> object:
            own = getattr(of_rows[row], name)
            return own if own or (is_given and is_given[row]) else LEFT_OUT

        return value

    return {role.name: field(role.name) for role in DESCRIPTIONS if cells}


def _shown(
    movie: Movie,
    cells: Mapping[str, pa.ChunkedArray],
    attributes: AttributeReader,
    edits: FileEdits,
) -> dict[str, Any]:
    """One of the summary's first rows."""
    row: dict[str, Any] = {"id": movie.movie_id}
    if cells.keys() - {_HIDDEN}:
        row |= {role.name: getattr(movie, role.name) for role in DESCRIPTIONS}
    if attributes.types:
        row["attributes"] = {name: edits[movie.movie_id].get(name) for name in attributes.types}
    return row


def _notes(
    movies: Sequence[Movie],
    types: Mapping[str, AttributeType],
    positions: Positions,
    known: Known,
    ratings_file: FileSummary | None,
) -> list[str]:
    """What a user should know of these movies, though they were read."""
    notes = []
    texts = (text for movie in movies for text in (movie.title or "", *movie.genres))
    if example := next(filter(_ENTITY.search, texts), None):
        notes.append(f"Some text looks like HTML, such as {example[:60]!r}. It is kept as typed.")
    if ratings_file and known.rated.isdisjoint(movie.movie_id for movie in movies):
        notes.append(f"None of these movies is among the rated ones, such as {min(known.rated)!r}.")
    if tallies := [name for name, kind in types.items() if is_tally(name, kind)]:
        notes.append(f"No model reads {', '.join(tallies)}, which may sum up held-out feedback.")
    if TITLE.name not in positions and not known.stored and {"label", "text"} & {*types.values()}:
        notes.append("No column is read as the title. To choose one, use --title-column.")
    return notes
