"""What lists are asked for, in the arrays that the compiled stages take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints, read_only
from starcast_core.data.history import EventHistory, History, end_to_end
from starcast_core.ranking.links import NO_LINKS, Links

CANDIDATES = 128
"""How many movies the network orders. It is a multiple of two vectors' lanes."""

QUERY = np.dtype(
    [
        ("first_rating", "i8"),
        ("rating_stop", "i8"),
        ("first_event", "i8"),
        ("event_stop", "i8"),
        ("use", "i8"),  # SAME_VISIT, NEW_VISIT or SIMILAR.
        ("repeats", "i8"),  # Whether the list may hold what the user already has.
        ("time", "i8"),  # When it is asked for.
    ]
)
"""One list to be made: from which stretch of the ratings and of the events, and for what."""

_NO_ATTRIBUTES = read_only(NO_LINKS)


class Queries(NamedTuple):
    """Some lists to be made. `table` has a QUERY for each, over `history` and `events`."""

    table: Array
    history: History
    events: EventHistory
    attributes: Links = _NO_ATTRIBUTES
    """From each query to the features of its user's attributes, if any has them."""

    @classmethod
    def of(
        cls, users: Sequence[tuple[History, EventHistory]], asked: Sequence[tuple[int, bool, int]]
    ) -> Queries:
        """From each user's ratings and events, and their list's `use`, `repeats` and `time`."""
        if len(users) == 1:
            history, events = users[0]
            table = np.array([(0, len(history.movies), 0, len(events.movies), *asked[0])], QUERY)
            return cls(table, history, events)
        table = np.array([(0, 0, 0, 0, *own) for own in asked], QUERY)
        rated, had = end_to_end(users)
        table["first_rating"], table["rating_stop"] = rated.starts[:-1], rated.starts[1:]
        table["first_event"], table["event_stop"] = had.starts[:-1], had.starts[1:]
        history = History(rated.movies, rated.ratings, rated.times)
        return cls(table, history, EventHistory(had.movies, had.kinds, had.times))


class Predictor(NamedTuple):
    """Predicted ratings, as `baseline[movie] + user_factors[query] . movie_factors[movie]`.

    Both arrays over movies end with a row for UNKNOWN. With no rating model, they are empty.
    All are contiguous, and of float32.
    """

    baseline: Floats
    movie_factors: Floats
    user_factors: Floats


NO_PREDICTOR = read_only(Predictor(np.zeros(0, np.float32), *np.zeros((2, 0, 0), np.float32)))

REASON = np.dtype([("movie", "i4"), ("kind", "i4"), ("rating", "f4"), ("contribution", "f4")])
"""One of a user's movies, what speaks for it, and its share of a listed movie's support."""

MAX_REASONS = 3


class Lists(NamedTuple):
    """A page for each query. Shapes: (queries, n), and (queries, n or 0, MAX_REASONS).

    Places past a list's end have the row UNKNOWN, and missing reasons a contribution of 0.
    """

    rows: Ints
    scores: Floats
    reasons: Array


def listed(rows: Ints) -> Ints:
    """One query's `Lists.rows`, less the places past the list's end."""
    return rows if rows.item(-1) != UNKNOWN else rows[rows != UNKNOWN]
