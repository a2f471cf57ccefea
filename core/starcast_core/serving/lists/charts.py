"""*Charts*: orders of the catalogue that are the same for everyone."""

import re
import time
from functools import cached_property
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.data.times import now
from starcast_core.ranking.selection import with_later_rows
from starcast_core.runs.run import Run
from starcast_core.serving.lists.conditions import column_named
from starcast_core.serving.live_activity import LiveActivity
from starcast_core.serving.live_catalogue import LiveCatalogue
from starcast_core.serving.rules import Source

_SHARE_OF_TIME, _BURST = 0.03, 3.0
"""Sorting `trending` again takes at most this share of a worker's time, over so many seconds."""

_OF_ARRIVAL = re.compile("releas|publi|launch|premier|add|arriv|creat|list", re.IGNORECASE)
"""The name of a date that says how new a movie is."""

_SECONDS_APART = 2.0**40
"""No two dates are so far apart."""


class Chart(NamedTuple):
    """The run's rows in `order`, as int32, with or without the added ones.

    The order is the same for as long as `version` is.
    """

    order: Ints
    version: int = 0


class Trending(NamedTuple):
    chart: Chart
    scores: Floats


class Charts:
    """Those of one run, each made when it is first asked for. Threads may share it."""

    def __init__(self, run: Run, activity: LiveActivity) -> None:
        self._run, self._activity = run, activity
        self._trending: Trending | None = None
        self._newest: Chart | None = None
        self._next_sort = 0.0

    def of(self, source: Source, catalogue: LiveCatalogue) -> Chart:
        """The order of a source. For `personal`, it is the one that decides ties."""
        match source:
            case "trending":
                return self.trending(catalogue).chart
            case "top":
                return self._top
            case "newest":
                return self._by_age(catalogue)
        return Chart(self._run.ranker.movies.order)

    def trending(self, catalogue: LiveCatalogue) -> Trending:
        """A movie's score is its recent users beyond the first, plus `Movies.trending`.

        So one user makes no trend, and on a quiet site the chart goes by what is popular.
        """
        last, size, version = self._trending, len(catalogue.hidden), self._activity.version
        started = time.monotonic()
        if (
            last
            and len(last.scores) == size
            and (last.chart.version == version or started < self._next_sort)
        ):
            return last
        movies = self._run.ranker.movies
        scores = np.maximum(self._activity.recent_users(catalogue) - 1, 0).astype(np.float32)
        scores[: catalogue.n_fitted] += movies.trending
        order = _sorted_anew(with_later_rows(movies.order, size), scores)
        last = self._trending = Trending(Chart(order, version), scores)
        pause = min((time.monotonic() - started) / _SHARE_OF_TIME, 1)
        self._next_sort = max(self._next_sort, started - _BURST) + pause
        return last

    @cached_property
    def _top(self) -> Chart:
        scores = top_scores(self._run).astype(np.float32)
        return Chart(np.argsort(-scores, kind="stable").astype(np.int32))

    def _by_age(self, catalogue: LiveCatalogue) -> Chart:
        """By year, then by date of arrival, then by first rating or event, and then as added.

        A movie with no year has that of its date. An added one with no date arrived just now.
        """
        attributes, size = catalogue.attributes, len(catalogue.hidden)
        names = [name for name, kind in attributes.kinds().items() if kind == "date"]
        dated = sorted(filter(_OF_ARRIVAL.search, names))
        of_years, *of_dates = (column_named(catalogue, name, "") for name in ("year", *dated))
        version = sum(column.version for column in (of_years, *of_dates))
        last = self._newest
        if last and (last.version, len(last.order)) == (version, size):
            return last
        dates = np.full(size, np.nan)
        dates[catalogue.n_fitted :] = now()
        for rows, numbers in (column.whole(size) for column in reversed(of_dates)):
            dates[rows] = numbers
        years = np.zeros(size)
        is_dated = ~np.isnan(dates)
        years[is_dated] = dates[is_dated].astype("M8[s]").astype("M8[Y]").astype(int) + 1970
        rows, numbers = of_years.whole(size)
        years[rows] = numbers
        newness = years * _SECONDS_APART + np.where(is_dated, dates, -_SECONDS_APART / 2)
        added = np.arange(size - 1, catalogue.n_fitted - 1, -1, dtype=np.int32)
        last = self._newest = Chart(
            _sorted_anew(np.append(added, self._by_debut), newness), version
        )
        return last

    @cached_property
    def _by_debut(self) -> Ints:
        """The run's rows by their years in it, and then by first rating or event: latest first."""
        return np.lexsort((-self._run.activity.debuts, -self._run.catalogue.years)).astype(np.int32)


def _sorted_anew(order: Ints, scores: Floats) -> Ints:
    """The rows by falling score, with ties as they are. It is quick if few have to move."""
    return order.take(np.argsort(-scores.take(order), kind="stable"))


def weighted_rating(sums: Floats, counts: Floats, mean: float, m: float) -> Floats:
    """`v/(v+m) * R + m/(v+m) * C`, for `v` ratings whose mean is `R`, and the overall mean `C`."""
    weighted: Floats = mean + (sums - counts * mean) / np.maximum(counts + m, 1e-9)
    return weighted


def top_scores(run: Run, m: float | None = None) -> Floats:
    """Each movie's `weighted_rating` or, with no ratings, its users. With none, it has -inf."""
    scores: Floats = run.counts.astype(np.float64)
    if run.n_raters:
        m = run.top_decile_count if m is None else m
        scores = weighted_rating(run.movie_sums, scores, run.mean, m)
    scores[run.counts == 0] = -np.inf
    return scores
