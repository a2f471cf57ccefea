"""*Charts*: orders of the catalogue that are the same for everyone."""

import re
import time
from functools import cached_property
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.data.times import LATEST
from starcast_core.runs.run import Run
from starcast_core.serving.live_activity import LiveActivity
from starcast_core.serving.live_attributes import LiveColumn
from starcast_core.serving.live_catalogue import LiveCatalogue
from starcast_core.serving.rules import Source

_LARGE_CATALOGUE, _LAG = 50_000, 1.0
"""With more movies than this, `trending` is sorted again only after so many seconds."""

_OF_ARRIVAL = re.compile("releas|publi|launch|premier|add|arriv|creat|list", re.IGNORECASE)
"""The name of a date that says how new a movie is."""


class Chart(NamedTuple):
    """Every row of the catalogue in `order`, as int32. It is the same while `version` is."""

    order: Ints
    version: int = 0


class Trending(NamedTuple):
    chart: Chart
    scores: Floats
    made: float


class Charts:
    """Those of one catalogue, each made when it is first asked for. Threads may share it."""

    def __init__(self, catalogue: LiveCatalogue, activity: LiveActivity) -> None:
        self._catalogue, self._activity = catalogue, activity
        self._trending: Trending | None = None
        self._newest: Chart | None = None

    def of(self, source: Source) -> Chart:
        """The order of a source. For `personal`, it is the one that decides ties."""
        match source:
            case "trending":
                return self.trending().chart
            case "top":
                return self._top
            case "newest":
                return self._by_age()
        return self._usual

    def trending(self) -> Trending:
        """A movie's score is its recent users beyond the first, plus `Movies.trending`.

        So one user makes no trend, and on a quiet site the chart goes by what is popular.
        """
        last, catalogue, version = self._trending, self._catalogue, self._activity.version
        if last is None or (
            last.chart.version != version
            and (len(last.scores) <= _LARGE_CATALOGUE or time.monotonic() > last.made + _LAG)
        ):
            scores = np.maximum(self._activity.recent_users(catalogue) - 1, 0).astype(np.float32)
            scores[: catalogue.n_fitted] += catalogue.run.ranker.movies.trending
            usual = self._usual.order
            order = usual.take(np.argsort(-scores.take(usual), kind="stable"))
            last = self._trending = Trending(Chart(order, version), scores, time.monotonic())
        return last

    @cached_property
    def _usual(self) -> Chart:
        catalogue = self._catalogue
        order, added = catalogue.run.ranker.movies.order, [*catalogue.added.values()]
        return Chart(np.concatenate([order, np.array(added, np.int32)]) if added else order)

    @cached_property
    def _top(self) -> Chart:
        scores = self._catalogue.extend(top_scores(self._catalogue.run), -np.inf)
        return Chart(np.argsort(-scores, kind="stable").astype(np.int32))

    def _by_age(self) -> Chart:
        """By year, then by date of arrival, then by first rating or event, and then as added.

        A movie with no year has that of its date or, if it was added since the run, this one.
        """
        catalogue = self._catalogue
        attributes, size = catalogue.attributes, len(catalogue.hidden)
        dated = [
            attributes.column(name)
            for name, kind in sorted(attributes.kinds().items())
            if kind == "date" and _OF_ARRIVAL.search(name)
        ]
        version = sum(column.version for column in dated if column)
        if self._newest is None or self._newest.version != version:
            dates = np.full(size, np.nan)
            for column in dated:
                dates = np.where(np.isnan(dates), _by_row(column, size), dates)
            is_added = np.arange(size) >= catalogue.n_fitted
            dates[is_added & np.isnan(dates)] = time.time()
            years = _by_row(attributes.column("year"), size)
            is_told = np.isnan(years) & ~np.isnan(dates)
            years[is_told] = dates[is_told].astype("M8[s]").astype("M8[Y]").astype(int) + 1970
            debuts = np.append(catalogue.run.activity.debuts, LATEST + is_added.nonzero()[0])
            order = np.lexsort((-debuts, -dates, -years))
            self._newest = Chart(order.astype(np.int32), version)
        return self._newest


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


def _by_row(column: LiveColumn | None, size: int) -> Floats:
    """The number of each of so many movies, or NaN."""
    numbers = np.full(size, np.nan)
    if column:
        rows, own = column.whole(size)
        numbers[rows] = own
    return numbers
