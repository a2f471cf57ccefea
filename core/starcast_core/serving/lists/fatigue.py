"""What a viewer was shown again and again, and ignored, sinks for a while."""

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.data.impressions import MAX_AGE
from starcast_core.data.times import DAY
from starcast_core.serving.lists.viewer import Viewer

_HALF_LIFE = 7 * DAY

_FREE_SHOWINGS, _FACTOR, _MOST_SHOWINGS = 2, 3.0, 50
"""Each showing past the free ones multiplies a movie's place in the list by this factor."""


def rested(rows: Ints, places: Floats, viewer: Viewer) -> Ints:
    """These distinct rows, sorted by their `places` once the tired ones have sunk."""
    if len(viewer.impressions.movies) and len(rows):
        beyond = (_ignored_showings(rows, viewer) - _FREE_SHOWINGS).clip(0, _MOST_SHOWINGS)
        places = places * _FACTOR**beyond
    return rows.take(places.argsort(kind="stable"))


def _ignored_showings(rows: Ints, viewer: Viewer) -> Floats:
    """Of each movie, since the viewer's latest rating or event on it. They fade with age."""
    by_row, oldest = rows.argsort(), viewer.moment - MAX_AGE
    ascending = rows[by_row]

    def positions(movies: Ints) -> Ints:
        """In `rows`, or one past its end."""
        at = by_row.take(ascending.searchsorted(movies), mode="clip")
        return np.where(rows[at] == movies, at, len(rows))

    heeded = np.full(len(rows) + 1, oldest)
    for movies, _, times in viewer.history, viewer.events:
        if (first := times.searchsorted(oldest)) < len(times):
            np.maximum.at(heeded, positions(movies[first:]), times[first:])
    movies, times, showings = viewer.impressions
    at, ages = positions(movies), np.maximum(viewer.moment - times, 0)
    weights = showings * np.exp2(ages / -_HALF_LIFE) * (times > heeded[at])
    return np.bincount(at, weights, len(rows) + 1)[:-1]
