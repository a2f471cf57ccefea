"""Reading titles, genres and years."""

import re

import numpy as np
import pyarrow as pa

from starcast_core.data import limits
from starcast_core.data.catalogue import Movie
from starcast_core.errors import InputError
from starcast_core.options import ReadOptions
from starcast_training.ingest.reading import files
from starcast_training.ingest.reading.columns import MOVIE_ROLES
from starcast_training.ingest.reading.source import Source, open_table
from starcast_training.ingest.reading.values import EncodedColumn, ids_of
from starcast_training.ingest.writing import unescape

_FLAGS = (
    *("Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary"),
    *("Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi"),
    *("Thriller", "War", "Western"),
)
"""The last columns of MovieLens 100K's `u.item`, which has 24."""

_ABSENT = {"", "0", "0.0", "na", "n/a", "nan", "null", "none", "\\n", "(no genres listed)"}
_YEAR_IN_TITLE = re.compile(r"\((\d{4})(?:[-–]\d{0,4})?\)")
_YEAR = re.compile(r"^\d{1,4}(?=([.,]0+)?$)|(?<!\d)\d{4}(?!\d)")


def read_movies(source: Source) -> list[Movie]:
    """The movies of a table. If an id comes twice, the later row wins. A bad row is refused."""
    with open_table(source, MOVIE_ROLES, ReadOptions(), files.MOVIES_NAMES) as table:
        positions, header, _, width = table.layout
        if header is None and width == 6 + len(_FLAGS):
            del positions["genres"], positions["year"]
            positions |= {genre: 6 + at for at, genre in enumerate(_FLAGS)}
        blocks = list(table.rows())
    numbers = np.concatenate([np.empty(0, np.int64), *(block.numbers for block in blocks)])
    if not len(numbers):
        raise InputError(f"{table.label} has no rows.")
    if len(positions) == 1:
        raise InputError(f"{table.label} has no column named title, genres or year.")
    coded = EncodedColumn.join([block.columns["id"].dictionary_encode() for block in blocks])
    ids = ids_of(coded, "movie", table.raw.verbatim, table.bad_rows)
    names, movies, causes, row = ids.texts.take(ids.codes).to_pylist(), {}, {}, 0
    for block in blocks:
        texts = {k: v if table.raw.verbatim else unescape(v) for k, v in block.columns.items()}
        for at, cells in enumerate(pa.table(texts).to_pylist()):
            try:
                if at in block.ragged:
                    raise ValueError(block.ragged[at])
                movies[names[row]] = _movie(names[row], cells)
            except ValueError as error:
                causes[row] = str(error)
            row += 1
    table.bad_rows.add(np.array(list(causes), np.intp), causes.__getitem__)
    if bad := table.bad_rows.rows():
        raise table.bad_rows.error(numbers, len(np.unique(np.concatenate(bad))), "")
    return list(movies.values())


def _movie(movie_id: str, cells: dict[str, str]) -> Movie:
    """One row's movie, from its cells by role. Raises ValueError, with the cause, if it is bad."""
    title, listed, given = (cells.get(role, "") for role in ("title", "genres", "year"))
    if listed.startswith("[") and listed.endswith("]"):  # A list, as Python or JSON prints it.
        listed = re.sub(r"""^\[\s*['"]?|['"]?\s*\]$|['"](?=\s*,)|(?<=,)\s*['"]""", "", listed)
    names = [name.strip() for name in re.split(r"\|" if "|" in listed else "[,;]", listed)]
    names += [genre for genre in _FLAGS if cells.get(genre) == "1"]
    genres = tuple(dict.fromkeys(name for name in names if name.lower() not in _ABSENT))
    if given.lower() in _ABSENT:
        years = [int(year) for year in _YEAR_IN_TITLE.findall(title)]
        year = years[-1] if years and 0 < years[-1] <= limits.MAX_YEAR else None
    elif (found := _YEAR.search(given)) and 0 < int(found[0]) <= limits.MAX_YEAR:
        year = int(found[0])
    else:
        raise ValueError(f"{given[:40]!r} is not a year up to {limits.MAX_YEAR}")
    if "\0" in title + listed:
        raise ValueError("the title or a genre has a NUL character")
    if len(title) > limits.MAX_TITLE_LENGTH:
        raise ValueError(f"the title is over {limits.MAX_TITLE_LENGTH} characters long")
    if len(genres) > limits.MAX_GENRES or any(len(g) > limits.MAX_GENRE_LENGTH for g in genres):
        raise ValueError(
            f"the limit is {limits.MAX_GENRES} genres of {limits.MAX_GENRE_LENGTH} characters"
        )
    return Movie(movie_id, title or None, year, genres)
