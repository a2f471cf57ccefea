"""Side information: what is known of users and movies, besides the values of their ratings."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints, with_unknown_row
from starcast_core.features.matrix import GENRES, YEAR, FeatureMatrix
from starcast_core.rating.bayesian import Bayesian, prior_features
from starcast_training.dataset.ratings import Ratings, Side
from starcast_training.models.bayesian.dense_blocks import DenseBlock, useful_blocks
from starcast_training.models.linear_algebra import leading_eigenvectors, multiply

_LEAST_ACTIVE = 0.1
"""A user or movie that is in no pair gets the mean features of this share, those in the fewest."""

_CONSTANT, _COUNT, _EMBEDDING, _FIRST_BLOCK = 0, 1, 2, 5
_EMBEDDING_GROUP_STARTS = (8, 32)
"""The groups of features. The embedding has three, since its first columns matter most."""

_ALWAYS = GENRES, YEAR
"""Fields of movies that need pass no test."""

_MEAN_SHRINKAGE = 5
"""In choosing blocks, a mean is taken with this many average ratings added to it."""


class Features(NamedTuple):
    """The features of one side. Those of one group share the precision of their weights."""

    values: Floats
    """The last row is for UNKNOWN. Shape: (rows + 1, features)."""
    groups: Ints
    """Shape: (features,)."""
    blocks: dict[str, DenseBlock]
    """Those of the feature matrix, whose columns are the last of `values`, in this order."""


class SideInformation(NamedTuple):
    """Both sides' features, and the two fields by which `Bayesian` makes those of a new user."""

    users: Features
    movies: Features
    movie_embeddings: Floats
    typical_count: float


def side_information(
    ratings: Ratings, width: int, steps: int, random: np.random.Generator
) -> SideInformation:
    """Each side's `prior_features`, and the useful blocks of its feature matrix.

    The embeddings are a truncated SVD, of rank `width`, by `steps` of Lanczos. It is of the 0/1
    matrix of who has seen what, over `user's count ** 1/2 * movie's count ** 1/4`, so that the
    busiest users and the most popular movies do not dominate.
    """
    seen_by_user, seen_by_movie = ratings.seen
    user_weights = (1 / seen_by_user.counts).astype(np.float32)[:, None]
    movie_weights = (np.maximum(seen_by_movie.counts, 1) ** -0.25).astype(np.float32)[:, None]

    def gram(block: Floats) -> Floats:
        by_user = multiply(seen_by_user, block * movie_weights) * user_weights
        return multiply(seen_by_movie, by_user) * movie_weights

    start = random.random((ratings.n_movies, width), np.float32) - np.float32(0.5)
    by_movie = leading_eigenvectors(gram, start, width, steps, tolerance=0)
    by_user = multiply(seen_by_user, by_movie * movie_weights)
    root_singular_values = np.maximum(user_weights[:, 0] @ by_user**2, 1e-12) ** 0.25
    users = _features_of_side(by_user / root_singular_values, seen_by_user.counts)
    movies = _features_of_side(by_movie * root_singular_values, seen_by_movie.counts)
    return SideInformation(
        _with_blocks(users, ratings.user_features, ratings.users, ratings, ()),
        _with_blocks(movies, ratings.movie_features, ratings.movies, ratings, _ALWAYS),
        with_unknown_row(by_movie * movie_weights / root_singular_values),
        _typical_count(seen_by_user.counts),
    )


def useful_movie_fields(ratings: Ratings, fit: Bayesian) -> list[str]:
    """The fields of movies that pass the prior's tests, given a fit on these ratings."""
    counts = ratings.seen[1].counts
    features = _features_of_side(fit.movie_embeddings[:-1], counts)
    return list(
        _with_blocks(features, ratings.movie_features, ratings.movies, ratings, _ALWAYS).blocks
    )


def _with_blocks(
    features: Floats, matrix: FeatureMatrix, side: Side, ratings: Ratings, always: Container[str]
) -> Features:
    """One side's `prior_features`, and the blocks that explain its means or its embeddings."""
    blocks = {}
    if matrix.blocks:
        ones = np.ones((ratings.n_users + ratings.n_movies - len(side.counts), 1), np.float32)
        means = multiply(side, ones, ratings.mean) / (side.counts + _MEAN_SHRINKAGE)[:, None]
        leading = features[:-1, _EMBEDDING:][:, : _EMBEDDING_GROUP_STARTS[0]]
        blocks = useful_blocks(matrix, [means, leading], side.counts > 0, always)
    thirds = np.searchsorted(_EMBEDDING_GROUP_STARTS, np.arange(features.shape[1] - 2), "right")
    groups = [_CONSTANT, _COUNT, *(_EMBEDDING + thirds)]
    for group, block in enumerate(blocks.values(), _FIRST_BLOCK):
        groups += [group] * block.values.shape[1]
    values = np.hstack([features, *(block.values for block in blocks.values())], dtype=np.float32)
    return Features(values, np.array(groups), blocks)


def _typical_count(counts: Ints) -> float:
    """The geometric mean of the counts that are not zero."""
    return float(np.exp(np.log(counts[counts > 0]).mean()))


def _features_of_side(embeddings: Floats, counts: Ints) -> Floats:
    """`prior_features` of each row, and then of UNKNOWN. Shape: (rows + 1, 2 + width)."""
    counts = np.append(counts, 0)
    features = prior_features(with_unknown_row(embeddings), counts, _typical_count(counts))
    fewest = (counts > 0) & (counts <= np.quantile(counts[counts > 0], _LEAST_ACTIVE))
    features[counts == 0] = features[fewest].mean(axis=0)
    return features
