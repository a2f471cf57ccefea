"""What is known of each movie whoever asks: how popular it is and was, and who has it."""

from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from starcast_core.arrays import Array, Floats, Ints
from starcast_core.data.catalogue import NO_YEAR
from starcast_core.data.events import RATING_CODE
from starcast_core.data.times import NO_TIME, VISIT_GAP
from starcast_core.ranking.kinds import LOVED
from starcast_core.ranking.links import Links
from starcast_core.ranking.ranker import Movies, Trends
from starcast_core.ranking.top_n import top_n
from starcast_training.dataset.ratings import Side
from starcast_training.dataset.timelines import Timelines, TimelineShard
from starcast_training.ranking.sequences import Coding, Sequences

_MAX_PERIODS, _MAX_CELLS = 128, 8_000_000
"""There are fewer periods if there would be more cells of period and movie than this."""

_MEMORIES, _OF_GOALS = (0.015, 0.1, 0.3), (False, False, True)
"""Each trend's count falls to 1 / e over this share of all entries. It is of likes, or of goals."""

_TIMES_SAMPLED = 20_000
"""Of a shard, to find the periods."""

_PERIOD_LINKS = 200

_LIKE_WEIGHT, _USER_WEIGHT = 0.05, 0.001
"""Of any like and of any user, beside a recent like. They order movies that have none."""

_SHRINKAGE = 5
"""A movie's means are taken with this many average entries added to its own."""


def measure(
    timelines: Timelines, sequences: Side, coding: Coding, described: Movies, is_ordered: bool
) -> tuple[Movies, Trends, Links]:
    """`Ranker.movies` and `trends`, and links from each period to what was liked just before."""
    size = len(described.counts)
    counts, likes, *sums = reduce(np.add, sequences.map(_sums, size))
    means = [
        (own + _SHRINKAGE * own.sum() / max(counts.sum(), 1)) / (counts + _SHRINKAGE)
        for own in sums
    ]
    trends, of_periods, recent = Trends.none(), top_links([likes], _PERIOD_LINKS), likes
    if is_ordered:
        trends, of_periods, recent = _trends(timelines, coding, likes)
    trending = (recent + _LIKE_WEIGHT * likes + _USER_WEIGHT * counts) * means[0] ** 2
    years = timelines.ratings.catalogue.years
    known = years[years != NO_YEAR]
    ages = np.log1p(
        known.max(initial=0)
        - np.where(years == NO_YEAR, np.median(known) if len(known) else 0, years)
    )
    popularity = np.log1p(counts)
    statistics = np.column_stack([popularity, *means, ages])
    movies = described.with_popularity(counts, trending, statistics)
    return movies, trends, of_periods


def _sums(sequences: Sequences, size: int) -> Floats:
    """Each movie's users and likes; then the sums over its users of its level, its place in their
    history, the log of that, their history's log length, and whether they had returned."""
    lengths = sequences.per_entry(sequences.lengths()).astype(np.float32)
    places = lengths - sequences.ages()
    levels = np.where(sequences.kinds == RATING_CODE, sequences.levels, LOVED - 1) / LOVED
    of_entries = (
        None,
        sequences.targets(),
        levels,
        places / lengths,
        np.log(places),
        np.log(lengths),
        sequences.is_returning,
    )
    return np.array([np.bincount(sequences.movies, own, size) for own in of_entries], float)


def _trends(timelines: Timelines, coding: Coding, likes: Floats) -> tuple[Trends, Links, Floats]:
    """The trends, the links from each period, and each movie's recent likes at the data's end."""
    size = len(likes)
    times, absences = map(np.concatenate, zip(*timelines.users.map(_sampled_times), strict=True))
    times = times if len(times) else np.zeros(1, np.int64)
    periods = int(np.clip(_MAX_CELLS // size, 2, _MAX_PERIODS))
    starts = np.unique(np.quantile(times, np.linspace(0, 1, periods)[1:], method="lower")) + 1
    by_period: dict[bool, Any] = {
        of_goals: sum(timelines.users.map(_by_period, coding, starts, of_goals))
        for of_goals in set(_OF_GOALS)
    }
    decays = np.exp(-1 / (len(starts) * np.array(_MEMORIES)))
    levels = np.zeros((len(starts) + 1, size, len(decays)), np.uint8)
    recent, liked = np.zeros((size, len(decays))), [likes]
    for period in range(len(starts)):
        recent = (
            recent * decays + np.vstack([by_period[own][[period]].toarray() for own in _OF_GOALS]).T
        )
        levels[period + 1] = np.minimum(np.log1p(4 * recent) * 16, 255)
        liked.append(recent @ ((1 - decays) * np.logical_not(_OF_GOALS)))
    absence = int(np.quantile(absences, 0.9)) if len(absences) else 0
    return Trends(starts, levels, absence), top_links(liked, _PERIOD_LINKS), recent[:, 1]


def _sampled_times(shard: TimelineShard) -> tuple[Ints, Ints]:
    """Some of its entries' times, among them the latest, and some of the gaps between visits."""
    is_dated, gaps = shard.times != NO_TIME, np.diff(shard.times)
    gaps = gaps[(gaps > VISIT_GAP) & is_dated[:-1] & (np.diff(shard.rows()) == 0)]
    times, gaps = (
        np.sort(own)[::-1][:: len(own) // _TIMES_SAMPLED + 1]
        for own in (shard.times[is_dated], gaps)
    )
    return times, gaps


def _by_period(shard: TimelineShard, coding: Coding, starts: Ints, of_goals: bool) -> Array:
    """A sparse matrix of goals, or of likes, in which an event counts by its worth.

    Shape: (periods, movies).
    """
    of_ratings = np.where(shard.values >= coding.goal.liked, 1, 0.3)
    worths = np.where(shard.kinds == RATING_CODE, of_ratings, coding.worths.clip(0)[shard.kinds])
    worths = coding.goal.is_reached(shard).astype(float) if of_goals else worths
    cells = starts.searchsorted(shard.times, "right"), shard.columns
    matrix: Array = sparse.csr_array((worths, cells), shape=(len(starts) + 1, shard.width))
    return matrix


def top_links(scores: list[Floats], most: int) -> Links:
    """Links from each of these rows of scores to its highest positive ones, with a length of 1."""
    parts = []
    for source, own in enumerate(scores):
        best = top_n(np.where(own > 0, own, -np.inf), most)
        length = max(float(np.linalg.norm(own[best])), 1e-12)
        parts.append((np.full(len(best), source), best, own[best] / length))
    return Links.of_parts(parts, len(scores))
