"""Scores that are the same for everyone, for a user of whom nothing is known."""

import numpy as np

from starcast_core.arrays import Array, Floats
from starcast_core.data.times import NO_TIME
from starcast_training.dataset.ratings import Ratings
from starcast_training.dataset.shards import Shard
from starcast_training.dataset.splits import time_cutoff

_RECENT_SHARE = 0.1
"""The latest tenth of the ratings count as recent."""

_LIKE_WEIGHT, _RATING_WEIGHT = 0.05, 0.001
"""Of any like and of any rating, beside a recent like. They order movies that have none."""

_MEAN_SHRINKAGE = 5
"""A movie's mean is taken with this many average ratings added to its own."""


def trending(ratings: Ratings) -> Floats:
    """How popular and well liked each movie is now, `normalized`. Shape: (movies,).

    It is mostly the count of recent likes, times the square of the mean's place on the scale.
    """
    since = time_cutoff(ratings, _RECENT_SHARE) if ratings.is_mostly_dated else NO_TIME
    likes, recent_likes = ratings.sum_users(_count_likes, ratings.scale_in_use.liked, since)
    counts = ratings.movie_counts
    means = (ratings.movie_sums + _MEAN_SHRINKAGE * ratings.mean) / (counts + _MEAN_SHRINKAGE)
    quality = (means - ratings.scale.low) / ratings.scale.width
    return normalized((recent_likes + _LIKE_WEIGHT * likes + _RATING_WEIGHT * counts) * quality**2)


def normalized(values: Array) -> Floats:
    """The vector in float32, scaled to a length of 1 unless it is all zeros."""
    return (values / max(float(np.linalg.norm(values)), 1e-12)).astype(np.float32)


def _count_likes(shard: Shard, liked: float, since: int) -> Array:
    """Each movie's ratings of `liked` or more: all, and those after `since`. Shape: (2, movies)."""
    is_liked = shard.values >= liked
    lists = shard.columns[is_liked], shard.columns[is_liked & (shard.times > since)]
    return np.array([np.bincount(movies, minlength=shard.width) for movies in lists])
