"""The one step that every list passes through: from a request to the movies that it allows."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints, Mask
from starcast_core.data.catalogue import NO_YEAR, Catalogue
from starcast_core.ranking.queries import Selection
from starcast_core.ranking.top_n import top_n
from starcast_core.serving.fields import CommaSeparated
from starcast_core.serving.live_catalogue import LiveCatalogue
from starcast_core.serving.requests import Filter


def _has_any_genre(movies: Catalogue, genres: Iterable[str]) -> Mask:
    wanted = {genre.casefold() for genre in genres}
    flags = movies.genre_flags([name for name in movies.genre_names if name.casefold() in wanted])
    return np.asarray(flags[:, :-1].any(axis=1))


def _released_from(movies: Catalogue, year: int) -> Mask:
    return (movies.years > NO_YEAR) & (movies.years >= year)


def _released_up_to(movies: Catalogue, year: int) -> Mask:
    return (movies.years > NO_YEAR) & (movies.years <= year)


MOVIE_FILTERS: dict[str, Callable[[Catalogue, Any], Mask]] = {
    "genre": _has_any_genre,
    "year_from": _released_from,
    "year_to": _released_up_to,
}
"""For a field of `Filter`: the predicate that says which movies pass, given the field's value.

It runs only if the field differs from its default, and its result is cached by that value.
"""

_DEFAULTS = {name: Filter.model_fields[name].default for name in MOVIE_FILTERS}


def selection_of(catalogue: LiveCatalogue, request: Filter) -> Selection:
    """The movies that the request allows. Hidden ones never pass."""
    conditions = [
        (predicate, value)
        for name, predicate in MOVIE_FILTERS.items()
        if (value := getattr(request, name)) != _DEFAULTS[name]
    ]
    selection = catalogue.selection(tuple(conditions))
    if request.include is not None:
        selection = selection.only(
            _rows_of(catalogue, request.include), catalogue.run.ranker.movies.places
        )
    if request.exclude:
        selection = selection._replace(excluded=_rows_of(catalogue, request.exclude))
    return selection


def select(catalogue: LiveCatalogue, scores: Floats, request: Filter) -> Ints:
    """The rows of the requested page. `scores` has one for each row, and is overwritten."""
    passes, order, excluded = selection_of(catalogue, request)
    if len(order) < len(passes):
        scores[~passes] = -np.inf
    scores[excluded] = -np.inf
    return top_n(scores, request.offset + request.n)[request.offset :]


def _rows_of(catalogue: LiveCatalogue, ids: Iterable[str]) -> Ints:
    """The rows of the known ids. CommaSeparated text is split, unless it is one movie's id."""
    rows: list[int] = []
    for id_ in ids:
        row = catalogue.row(id_)
        if row == UNKNOWN and isinstance(id_, CommaSeparated):
            rows += map(catalogue.row, id_.split_ids())
        else:
            rows.append(row)
    return np.array([row for row in rows if row != UNKNOWN], np.int32)
