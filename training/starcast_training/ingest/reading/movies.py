"""Reading a table of movies."""

import re
from collections.abc import Sequence, Set
from pathlib import Path

import pyarrow as pa

from starcast_core.data.catalogue import Movie
from starcast_core.options import ImportOptions, ReadOptions
from starcast_training.ingest.reading import movie_columns
from starcast_training.ingest.reading.bad_rows import SKIP_ADVICE
from starcast_training.ingest.reading.columns import ColumnFinder
from starcast_training.ingest.reading.descriptions import movies_of
from starcast_training.ingest.reading.evidence import Known
from starcast_training.ingest.reading.ids import ids_of
from starcast_training.ingest.reading.movie_columns import DESCRIPTION_OPTIONS, GENRE_FLAGS
from starcast_training.ingest.reading.roles import DESCRIPTIONS, GENRES, ID
from starcast_training.ingest.reading.source import Source, open_table
from starcast_training.ingest.reading.table import SHOWN_ROWS, FileSummary

_NOTHING = Known(frozenset(), frozenset())
_ENTITY = re.compile(r"&(amp|quot|apos|lt|gt|nbsp|[a-zA-Z](acute|grave|uml)|#\d+|#x[\da-fA-F]+);")


def read_movies(
    source: Source,
    options: ImportOptions | None = None,
    *,
    ratings_file: FileSummary | None = None,
    known: Known = _NOTHING,
    bad_rows_file: Path | None = None,
) -> tuple[list[Movie], FileSummary]:
    """The movies of a table, and how it was read. Raises InputError if that takes a guess.

    Its id column is the one that matches the `known` ids, of `ratings_file` and of the store.
    Bad rows are refused, unless `bad_rows_file` names a file to write them to.
    """
    options = options or ImportOptions()
    finder = ColumnFinder((ID, *DESCRIPTIONS), options)
    own = {name: getattr(options, f"movies_{name}") for name in ("delimiter", "sheet", "query")}
    with open_table(source, ReadOptions(encoding=options.encoding, **own), finder) as table:
        columns, bad_rows = table.read(movie_columns.candidates(table, finder, ratings_file))
    at = movie_columns.find_id(table, finder, columns, ratings_file, known)
    positions = {ID.name: at} | movie_columns.find_descriptions(table, finder, columns, at)
    cells = {role: columns[at] for role, at in positions.items()}
    has_flags = movie_columns.has_genre_flags(table) and not finder.given[GENRES]
    if has_flags:
        cells[GENRES.name] = movie_columns.genres_of_flags(columns)
    ids = ids_of(cells[ID.name], "movie", table, bad_rows)
    is_spaced = table.header[positions.get(GENRES.name, at)].endswith("_seq")
    movies = movies_of(table, ids, cells, bad_rows, is_spaced)
    empty = pa.chunked_array([pa.repeat("", len(ids.codes))])
    written = {"movie_id": cells[ID.name]}
    written |= {role.name: cells.get(role.name, empty) for role in DESCRIPTIONS}
    advice = f"If a column is not what we took it for, use {DESCRIPTION_OPTIONS}. {SKIP_ADVICE}"
    bad_rows.refuse_or_write(bad_rows_file, written, advice)
    first_rows = [
        {"id": movie.movie_id, "title": movie.title, "genres": movie.genres, "year": movie.year}
        for movie in movies[:SHOWN_ROWS]
    ]
    notes = _notes(movies, int(bad_rows.good.sum()), known.rated)
    summary = table.summary(positions, first_rows, bad_rows, notes)
    if has_flags:
        summary.columns[GENRES.name] = f"flags in the last {len(GENRE_FLAGS)} columns"
        del summary.ignored_columns[-len(GENRE_FLAGS) :]
    return movies, summary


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
