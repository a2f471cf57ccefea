"""A movie's title, genres and year, from the text of their cells."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from starcast_core.data import limits
from starcast_core.data.catalogue import Movie
from starcast_training.ingest.reading import json_records
from starcast_training.ingest.reading.bad_rows import BadRows
from starcast_training.ingest.reading.cells import MISSING, NESTED
from starcast_training.ingest.reading.ids import EncodedColumn, matching
from starcast_training.ingest.reading.table import Table
from starcast_training.ingest.reading.text import UNDECODED, UNDECODED_CAUSE
from starcast_training.ingest.writing import ERROR_CELL, unescape

_ABSENT = {*map(str.lower, MISSING), "0", "0.0", "(no genres listed)"}
_NO_YEAR = re.compile(r"(?i)-\d+([.,]0+)?|unknown|tba|tbd|\?+")
"""A year that is not known, or is before the first that we keep."""

_YEAR = re.compile(r"^\d{1,4}(?=([.,]0+)?$)|(?<!\d)\d{4}(?!\d)")
_LIKELY_YEAR = re.compile(r"(\d\d?\W+\w+\W+|\w{3,9} \d\d?, )?(1[5-9]|2[01])\d\d([-–/.,][\d\W]*)?")
_YEAR_IN_TITLE = re.compile(r"\((\d{4})(?:[-–]\d{0,4})?\)")
_NAME_KEYS = "name", "label", "title", "description", "genre"


def are_years(cells: Sequence[str]) -> bool:
    """Whether most of the cells that have a value hold a year or a date."""
    filled = [cell for cell in cells if not _is_no_year(cell)]
    return 2 * sum(bool(_LIKELY_YEAR.fullmatch(cell)) for cell in filled) > len(filled)


def movies_of(
    table: Table,
    ids: EncodedColumn,
    cells: Mapping[str, pa.ChunkedArray],
    bad_rows: BadRows,
    is_spaced: bool = False,
) -> list[Movie]:
    """The movies of the good rows, from their `cells` by role. The later row of an id wins.

    Genres are separated by spaces if the column `is_spaced`, as in RecBole's `class:token_seq`.
    """
    texts = pa.table({"id": ids.texts.take(ids.codes)})
    for role in "title", "genres", "year":
        column = cells.get(role, pa.repeat("", len(texts)))
        if not table.verbatim and role != "year":
            errors = matching(column, f"^{ERROR_CELL}").nonzero()[0]
            bad_rows.add(errors, lambda _: "the title or the genres are a spreadsheet's error")
            column = unescape(column)
        texts = texts.append_column(role, column)
    movies, causes = {}, {}
    rows = zip(*(column.to_pylist() for column in texts.columns), strict=True)
    for row, (movie_id, title, genres, year) in enumerate(rows):
        try:
            movie = Movie(movie_id, _title(title), _year(year, title), _genres(genres, is_spaced))
        except ValueError as error:
            causes[row] = str(error)
        else:
            if bad_rows.good[row]:
                movies[movie_id] = movie
    bad_rows.add(np.array(list(causes), np.intp), causes.__getitem__)
    return list(movies.values())


def _check(text: str, what: str, most: int) -> None:
    """Raise ValueError, with the cause, if the text cannot be a title or a genre."""
    if len(text) > most:
        raise ValueError(f"{what}, {text[:40]!r}, is over the limit of {most:,} characters")
    if "\0" in text:
        raise ValueError(f"{what} has a NUL character")
    if UNDECODED in text:
        raise ValueError(f"{what} {UNDECODED_CAUSE}")
    if text.startswith(NESTED):
        raise ValueError(f"{what} is a list or an object")


def _title(text: str) -> str | None:
    _check(text, "the title", limits.MAX_TITLE_LENGTH)
    return text or None


def _is_no_year(text: str) -> bool:
    return text.lower() in _ABSENT or bool(_NO_YEAR.fullmatch(text))


def _year(text: str, title: str) -> int | None:
    if _is_no_year(text):
        years = [int(year) for year in _YEAR_IN_TITLE.findall(title)]
        return years[-1] if years and 0 < years[-1] <= limits.MAX_YEAR else None
    if (found := _YEAR.search(text)) and 0 < int(found[0]) <= limits.MAX_YEAR:
        return int(found[0])
    raise ValueError(f"{text[:40]!r} is not a year up to {limits.MAX_YEAR}")


@lru_cache(4096)
def _genres(text: str, is_spaced: bool) -> tuple[str, ...]:
    try:
        names = [name.strip() for name in listed(text, is_spaced)]
    except ValueError as error:
        raise ValueError(f"the list of genres, {text[:40]!r}, {error}") from None
    genres = tuple(dict.fromkeys(name for name in names if name.lower() not in _ABSENT))
    if len(genres) > limits.MAX_GENRES:
        raise ValueError(f"it has over the limit of {limits.MAX_GENRES} genres")
    for genre in genres:
        _check(genre, "a genre", limits.MAX_GENRE_LENGTH)
    return genres


def listed(text: str, is_spaced: bool) -> list[str]:
    """The names in a list as JSON, Python or PostgreSQL prints it, or between separators."""
    text = text.removeprefix(NESTED)
    if is_spaced and text.startswith("'"):
        text = f"[{text}]"
    if re.match(r"""[\[{(]+\s*['"]|\[[\[{]""", text):
        with suppress(ValueError):
            with_commas = re.sub(r"""(?<=\w['"])\s+(?=['"]\w)""", ", ", text)  # NumPy prints none.
            if isinstance(value := json_records.parse(with_commas), list | tuple | set | dict):
                return sorted(_names(value)) if isinstance(value, set) else list(_names(value))
        if re.match(r"""\[[\[{]|\{['"][^'"]*['"]\s*:""", text):
            raise ValueError("is not a whole list of names")
    if bare := re.fullmatch(r"\[([^|]*)\]|\{([^|]*)\}", text):
        return [name.strip("'\" ") for name in bare[0][1:-1].split(",")]
    separators = r"\|" if "|" in text else r"[,;]|\s" if is_spaced and "," not in text else "[,;]"
    return re.split(separators, text)


def _names(value: Any) -> Iterator[str]:
    """The names in nested lists. An object gives its `name`, or else its values that are text."""
    if isinstance(value, dict) and value:
        named = [value[key] for key in value if str(key).lower() in _NAME_KEYS][:1]
        value = named or [own for key, own in value.items() if key != "id" and type(own) is str]
        if not value:
            raise ValueError("an object has no name")
    if isinstance(value, list | tuple | set | dict):
        for item in value:
            yield from _names(item)
    elif value is not None:
        yield str(value)
