"""Side information: what is known of users and movies without looking at any rating's value."""

from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints, with_unknown_row
from starcast_core.data.catalogue import NO_YEAR, Catalogue
from starcast_core.rating.bayesian import prior_features
from starcast_training.dataset.ratings import Ratings
from starcast_training.models.linear_algebra import leading_eigenvectors, multiply

_MAX_GENRES = 32
"""Only the commonest genres get a feature, since each feature slows every draw of a prior."""

_ERAS = 10
"""How many features stand for a movie's year."""

_LEAST_ACTIVE = 0.1
"""A user or movie with no ratings gets the mean features of this share, those with the fewest."""

_CONSTANT, _COUNT, _EMBEDDING, _GENRE, _ERA = 0, 1, 2, 5, 6
_EMBEDDING_GROUP_STARTS = (8, 32)
"""The groups of features. The embedding has three, since its first columns matter most."""


class Features(NamedTuple):
    """The features of one side. Those of one group share the precision of their weights."""

    values: Floats
    """The last row is for UNKNOWN. Shape: (rows + 1, features)."""
    groups: Ints
    """Shape: (features,)."""


class SideInformation(NamedTuple):
    """Both sides' features, and the two fields by which `Bayesian` makes those of a new user."""

    users: Features
    movies: Features
    movie_embeddings: Floats
    typical_count: float


def side_information(
    ratings: Ratings, width: int, steps: int, random: np.random.Generator
) -> SideInformation:
    """Each side's `prior_features`, and for movies their genres and year too.

    The embeddings are a truncated SVD, of rank `width`, by `steps` of Lanczos. It is of the 0/1
    matrix of who rated what, over `user's count ** 1/2 * movie's count ** 1/4`, so that the
    busiest users and the most popular movies do not dominate.
    """
    user_weights = (1 / ratings.user_counts).astype(np.float32)[:, None]
    movie_weights = (np.maximum(ratings.movie_counts, 1) ** -0.25).astype(np.float32)[:, None]

    def gram(block: Floats) -> Floats:
        by_user = multiply(ratings.users, block * movie_weights) * user_weights
        return multiply(ratings.movies, by_user) * movie_weights

    start = random.random((ratings.n_movies, width), np.float32) - np.float32(0.5)
    by_movie = leading_eigenvectors(gram, start, width, steps, tolerance=0)
    by_user = multiply(ratings.users, by_movie * movie_weights)
    root_singular_values = np.maximum(user_weights[:, 0] @ by_user**2, 1e-12) ** 0.25
    users = _features_of_side(by_user / root_singular_values, ratings.user_counts)
    movies = _features_of_side(by_movie * root_singular_values, ratings.movie_counts)
    genres, eras = _genre_features(ratings.catalogue), _era_features(ratings.catalogue)

    thirds = np.searchsorted(_EMBEDDING_GROUP_STARTS, np.arange(by_movie.shape[1]), "right")
    groups = [_CONSTANT, _COUNT, *(_EMBEDDING + thirds)]
    movie_groups = groups + [_GENRE] * genres.shape[1] + [_ERA] * eras.shape[1]
    return SideInformation(
        Features(users, np.array(groups)),
        Features(np.hstack([movies, genres, eras], dtype=np.float32), np.array(movie_groups)),
        with_unknown_row(by_movie * movie_weights / root_singular_values),
        _typical_count(ratings.user_counts),
    )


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


def _genre_features(catalogue: Catalogue) -> Floats:
    """Each movie's genre flags, over the root of their count. Shape: (movies + 1, genres)."""
    flags = catalogue.genre_flags(catalogue.commonest_genres(_MAX_GENRES))
    ones = with_unknown_row(flags).astype(np.float32)
    features: Floats = ones[:, :-1] / np.sqrt(np.maximum(ones.sum(axis=1, keepdims=True), 1))
    return features


def _era_features(catalogue: Catalogue) -> Floats:
    """Radial basis functions of the year's rank, so that near years have similar features.

    They are centred, and zero for a movie with no year. Shape: (movies + 1, eras).
    """
    years = np.append(catalogue.years, NO_YEAR)
    known = np.sort(years[years != NO_YEAR])
    if not len(known):
        return np.empty((len(years), 0))
    ranks = (known.searchsorted(years) + known.searchsorted(years, "right")) / (2 * len(known))
    bases = np.exp(-0.5 * (ranks[:, None] * (_ERAS - 1) - np.arange(_ERAS)) ** 2)
    features: Floats = (bases - bases[years != NO_YEAR].mean(axis=0)) * (years != NO_YEAR)[:, None]
    return features
