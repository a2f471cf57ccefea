"""Scores that are the same for everyone, for a user of whom nothing is known."""

import numpy as np

from starcast_core.arrays import Array, Floats
from starcast_core.data.times import NO_TIME
from starcast_training.dataset.ratings import Ratings
from starcast_training.dataset.splits import time_cutoff
from starcast_training.dataset.timelines import Timelines
from starcast_training.ranking.statistics import Statistics

_RECENT_SHARE = 0.1
"""The latest tenth of the ratings and events count as recent."""

_LIKE_WEIGHT, _USER_WEIGHT = 0.05, 0.001
"""Of any like and of any user, beside a recent like. They order movies that have none."""

_MEAN_SHRINKAGE = 5
"""A movie's mean is taken with this many average ratings added to its own."""


def start_of_recent(timelines: Timelines) -> int:
    """The time after which ratings and events count as recent."""
    if not timelines.is_mostly_dated:
        return NO_TIME
    return time_cutoff(timelines.users, _RECENT_SHARE * timelines.dated)


def trending(statistics: Statistics, ratings: Ratings) -> Floats:
    """How popular and well liked each movie is now, `normalized`. Shape: (movies,).

    It is mostly the count of recent likes, times the square of the mean's place on the scale. An
    event counts as a like by its worth.
    """
    likes, recent_likes = statistics.likes()
    scores = recent_likes + _LIKE_WEIGHT * likes + _USER_WEIGHT * statistics.movie_counts
    if ratings.count:
        sums = ratings.movie_sums + _MEAN_SHRINKAGE * ratings.mean
        means = sums / (ratings.movie_counts + _MEAN_SHRINKAGE)
        scores *= ((means - ratings.scale.low) / ratings.scale.width) ** 2
    return normalized(scores)


def normalized(values: Array) -> Floats:
    """The vector in float32, scaled to a length of 1 unless it is all zeros."""
    return (values / max(float(np.linalg.norm(values)), 1e-12)).astype(np.float32)
