"""Calling the kernel of `stacked`, with arrays of exactly the types that it reads."""

import threading
from collections.abc import Sequence

import numpy as np

from starcast_core.arrays import Array, Floats, Rows, read_only
from starcast_core.data.history import (
    EventHistories,
    EventHistory,
    Histories,
    History,
    end_to_end,
)
from starcast_core.data.scale import Scale
from starcast_core.kernels.compiling import for_types_of
from starcast_core.rating.scorer import Forecast, Raters
from starcast_core.rating.stacked import Stacked
from starcast_core.rating.stacked_features import (
    FIFTHS,
    OF_MOVIE,
    OUTPUTS,
    Fitted,
    Pasts,
    Workspace,
    forecast_pairs,
)

_PAST_TYPES = np.int64, np.int32, np.float32, np.int64, np.int32, np.uint8


def ends_of_fifths(scale: Scale) -> Floats:
    """A rating is in the first fifth of the scale whose end it is under. Shape: (FIFTHS,)."""
    ends = np.linspace(scale.low, scale.high, FIFTHS + 1, dtype=np.float32)[1:]
    ends[-1] = np.finfo(np.float32).max
    return ends


class Forecaster:
    """Threads may share it."""

    def __init__(self, scorer: Stacked) -> None:
        units = scorer.unit, scorer.unit * scorer.error_ratio
        levels = scorer.mean, *units, scorer.average_noise, *ends_of_fifths(scorer.scale)
        of_movies = scorer.movie_noise, scorer.movie_uncertainty, scorer.movie_statistics
        self._fitted = Fitted._make(
            [
                *scorer.linear_part(),
                *(
                    np.ascontiguousarray(own, np.float32)
                    for own in (*of_movies, scorer.feature_ranges)
                ),
                scorer.neighbours,
                scorer.network,
                np.array(levels, np.float32),
            ]
        )
        self._pasts = _pasts_of(scorer.histories, scorer.events)
        self._width = OF_MOVIE + scorer.movie_statistics.shape[1]
        self._of_thread = threading.local()
        table, rows = np.zeros((0, 0), np.float32), np.zeros(0, np.int64)
        given = read_only(self._fitted), read_only(self._pasts), table, rows, rows
        self._kernel = for_types_of(forecast_pairs, *given, self._workspace(), table)

    def forecast(self, raters: Raters, movies: Rows) -> Forecast:
        """See `Scorer.forecast`. Shapes: (pairs,), even for one pair."""
        found = self._fill(raters, movies, OUTPUTS)
        return Forecast(found[0], found[1], found[2])

    def features(self, raters: Raters, movies: Rows) -> Floats:
        """What the network reads of each pair. Shape: (pairs, features)."""
        return self._fill(raters, movies, self._width).T

    def _fill(self, raters: Raters, movies: Rows, height: int) -> Floats:
        pasts, owners = self._pasts, raters.rows
        if raters.timelines is not None:
            pasts, owners = _live_pasts(raters.timelines), raters.owners
        factors = np.array(raters.factors, np.float32, copy=None, order="C", ndmin=2)
        owners = np.array(owners, np.int64, copy=None, order="C", ndmin=1)
        movies = np.array(movies, np.int64, copy=None, order="C", ndmin=1)
        out = np.empty((height, len(movies) if len(owners) == 1 else len(owners)), np.float32)
        self._kernel(self._fitted, pasts, factors, owners, movies, self._workspace(), out)
        return out

    def _workspace(self) -> Workspace:
        try:
            work: Workspace = self._of_thread.work
        except AttributeError:
            work = self._of_thread.work = Workspace.of(self._width, self._fitted.network)
        return work


def _pasts_of(rated: Histories, had: EventHistories) -> Pasts:
    return _typed(rated.starts, rated.movies, rated.ratings, had.starts, had.movies, had.kinds)


def _live_pasts(timelines: Sequence[tuple[History, EventHistory]]) -> Pasts:
    if len(timelines) != 1:
        return _pasts_of(*end_to_end(timelines))
    ((rated, ratings, _), (movies, kinds, _)) = timelines[0]  # One user's need not be copied.
    return _typed((0, len(rated)), rated, ratings, (0, len(movies)), movies, kinds)


def _typed(*columns: Array | tuple[int, int]) -> Pasts:
    return Pasts._make(map(np.ascontiguousarray, columns, _PAST_TYPES, strict=True))
