"""What the dashboard shows of the data. It is bounded in size, and tells of no one user."""

from typing import Any

import numpy as np
from scipy import sparse

from starcast_core.arrays import Array, Floats, Ints, most_frequent
from starcast_core.data.catalogue import NO_YEAR
from starcast_core.data.times import DAY, EARLIEST, LATEST, NO_TIME
from starcast_core.rating.linear import Linear
from starcast_core.rating.model import Model
from starcast_training.dataset.ratings import Ratings
from starcast_training.dataset.shards import Shard

Json = dict[str, Any]

PICTURED_MOVIES = 100
"""Columns in the picture of the rating matrix."""

TABLE_GENRES = 60
"""Genres in the table. Their flags must fit a uint64."""

LEADING = 4
"""The genres that are charted by year, and the SVD's factors whose ends are named."""

_END_MOVIES = 5
"""Movies named at each end of such a factor."""

_MAX_VALUES = 101
"""Ratings with more distinct values than a scale from 0 to 100 has are counted in bins."""

_BINS = 40
_FIRST_YEAR, _YEARS = 1900, 301
_DAYS = np.arange(EARLIEST // DAY, LATEST // DAY + 1).astype("datetime64[D]")
_YEAR_OF_DAY = _DAYS.astype("datetime64[Y]").astype(int) + (1970 - _FIRST_YEAR)
"""For each day from EARLIEST on, its year, counted from _FIRST_YEAR."""


def explore(ratings: Ratings, models: dict[str, Model]) -> Json:
    """The run's "exploration" report: the `data` of `GET /analysis`, which the dashboard draws."""
    catalogue, mean = ratings.catalogue, ratings.mean
    counts, sums, rated = ratings.movie_counts, ratings.movie_sums, ratings.movie_counts > 0
    movie_means = sums / np.maximum(counts, 1)
    user_means, user_residuals = np.hstack(list(ratings.map_users(_user_means, movie_means)))
    names, has_genre = _genres(ratings)
    has_leading = has_genre[:, :LEADING].toarray()
    by_year = ratings.sum_users(_by_year_rated, has_leading > 0)
    released = _by_year(catalogue.years, counts * (catalogue.years != NO_YEAR), sums)
    rated_in = _by_year(np.arange(_YEARS) + _FIRST_YEAR, *by_year[:2])
    genre_counts = counts @ has_genre
    genre_means = sums @ has_genre / np.maximum(genre_counts, 1)
    columns = (
        names,
        has_genre.sum(0),
        genre_counts,
        ratings.sum_users(_genre_users, has_genre),
        genre_means,
    )
    pictured = _pictured(ratings)
    svd = models["svd"].scorer if "svd" in models else None
    return {
        "summary": _summary(ratings, released["years"], rated_in["years"]),
        "values": _values(ratings),
        "per_movie": _log_histogram(counts[rated]),
        "per_user": _log_histogram(ratings.user_counts),
        "movie_means": _histogram(movie_means[rated]),
        "user_means": _histogram(user_means),
        "effects": {
            "movie": _histogram(movie_means[rated] - mean),
            "user": _histogram(user_means - mean),
            "user_after_movie": _histogram(user_residuals),
            "genre": _histogram(genre_means - mean),
            "release_year": _histogram(np.array(released["means"]) - mean),
            "year_rated": _histogram(np.array(rated_in["means"]) - mean),
        },
        "genres": [
            {"genre": name, "movies": int(m), "ratings": int(r), "users": int(u), "mean": float(a)}
            for name, m, r, u, a in zip(*columns, strict=True)
        ],
        "leading": [
            {
                "genre": name,
                "released": _by_year(
                    catalogue.years, counts * has * (catalogue.years != NO_YEAR), sums * has
                ),
                "rated": _by_year(np.arange(_YEARS) + _FIRST_YEAR, counts_by_year, None),
            }
            for name, has, counts_by_year in zip(names, has_leading.T, by_year[2:], strict=False)
        ],
        "pictured": pictured.tolist(),
        "svd": _svd(ratings, svd, pictured) if isinstance(svd, Linear) else None,
    }


def _summary(ratings: Ratings, released: list[int], rated_in: list[int]) -> Json:
    """The headline counts. `released` and `rated_in` are the years that occur, in order."""
    catalogue, rated = ratings.catalogue, ratings.movie_counts > 0
    return {
        "ratings": ratings.count,
        "users": ratings.n_users,
        "movies": int(rated.sum()),
        "unrated_movies": int((~rated).sum()),
        "genres": len(catalogue.genre_names),
        "density": ratings.count / ratings.n_users / int(rated.sum()),
        "scale": [ratings.scale.low, ratings.scale.high],
        "mean": ratings.mean,
        "deviation": ratings.deviation,
        "years_released": released[:1] + released[-1:],
        "years_rated": rated_in[:1] + rated_in[-1:],
        "missing": {
            "timestamps": ratings.count - ratings.dated,
            "titles": int((np.diff(catalogue.titles.starts)[rated] == 0).sum()),
            "years": int((catalogue.years[rated] == NO_YEAR).sum()),
            "genres": int((np.diff(catalogue.genre_starts)[rated] == 0).sum()),
        },
    }


def _values(ratings: Ratings) -> Json:
    """How many ratings have each value or, where there are very many values, fall in each bin."""
    of_shards = ratings.map_users(_count_values)
    values, counts = (np.concatenate(column) for column in zip(*of_shards, strict=True))
    distinct, at = np.unique(values, return_inverse=True)
    if len(distinct) <= _MAX_VALUES:
        shown, totals = distinct.astype(float), np.bincount(at, counts).astype(int)
    else:
        totals, edges = np.histogram(values, _BINS, weights=counts)
        shown = (edges[1:] + edges[:-1]).astype(float) / 2
    return {
        "values": shown.round(4).tolist(),
        "counts": totals.tolist(),
        "binned": len(distinct) > _MAX_VALUES,
    }


def _histogram(values: Array, edges: Array | None = None) -> Json | None:
    """The values' histogram, median, deviation and maximum. None if there are no values."""
    if not len(values):
        return None
    bins = min(_BINS, 4 + int(2 * len(values) ** 0.5)) if edges is None else edges
    counts, edges = np.histogram(np.round(values, 6), bins)
    return {
        "edges": edges.round(4).tolist(),
        "counts": counts.tolist(),
        "median": float(np.median(values)),
        "deviation": float(values.std()),
        "most": float(values.max()),
    }


def _log_histogram(counts: Ints) -> Json | None:
    """A `_histogram` of positive counts, with a bin for each doubling."""
    doublings = np.arange(int(counts.min()).bit_length() - 1, int(counts.max()).bit_length() + 1)
    return _histogram(counts, 2**doublings)


def _by_year(years: Ints, counts: Array, sums: Floats | None) -> Json:
    """Add up `counts` by their `years`. With `sums` of ratings, give each year's mean too."""
    totals = np.bincount(years, counts)
    seen = totals.nonzero()[0]
    group = {"years": seen.tolist(), "counts": totals[seen].astype(int).tolist()}
    if sums is not None:
        group["means"] = (np.bincount(years, sums)[seen] / totals[seen]).tolist()
    return group


def _genres(ratings: Ratings) -> tuple[list[str], Any]:
    """The most rated genres, and a sparse 0/1 array of who has each. Shape: (movies, genres)."""
    names = ratings.catalogue.commonest_genres(TABLE_GENRES, ratings.movie_counts)
    return names, sparse.csr_array(ratings.catalogue.genre_flags(names)[:, :-1], dtype=float)


def _pictured(ratings: Ratings) -> Ints:
    """The rows of the most rated movies, ordered by their first genre."""
    rows = most_frequent(ratings.movie_counts, PICTURED_MOVIES).tolist()
    return np.array(sorted(rows, key=lambda row: ratings.catalogue[row].genres[:1]))


def _svd(ratings: Ratings, svd: Linear, pictured: Ints) -> Json:
    """Each factor's share of the variance, its values for the pictured movies, and its ends."""

    def names(rows: Ints) -> list[str]:
        movies = (ratings.catalogue[row] for row in rows.tolist())
        return [movie.title or movie.movie_id for movie in movies]

    squares = np.square(svd.user_factors).sum(axis=0, dtype=np.float64)
    orders = np.argsort(svd.movie_factors[:-1, :LEADING], axis=0, kind="stable").T
    return {
        "variance": (squares / max(ratings.deviation**2 * ratings.count, 1e-12)).tolist(),
        "factors": svd.movie_factors[pictured].T.astype(float).round(4).tolist(),
        "ends": [
            {"low": names(rows[:_END_MOVIES]), "high": names(rows[::-1][:_END_MOVIES])}
            for rows in orders
        ],
    }


def _count_values(shard: Shard) -> tuple[Floats, Ints]:
    return np.unique(shard.values, return_counts=True)


def _user_means(shard: Shard, movie_means: Floats) -> Floats:
    """Each user's mean rating, and mean residual from the movies' means. Shape: (2, users)."""
    totals = shard.row_totals(shard.values)
    residuals = totals - shard.row_totals(movie_means[shard.columns])
    means: Floats = np.array([totals, residuals]) / shard.counts()
    return means


def _by_year_rated(shard: Shard, leading: Array) -> Array:
    """By year: the count of ratings, their sum, and the count in each of the `leading` genres.

    `leading` flags each movie's genres. Shape: (2 + genres, years).
    """
    dated = shard.times != NO_TIME
    years, movies = _YEAR_OF_DAY[(shard.times[dated] - EARLIEST) // DAY], shard.columns[dated]
    weights = [None, shard.values[dated], *(has[movies] for has in leading.T)]
    return np.array([np.bincount(years, weight, _YEARS) for weight in weights], float)


def _genre_users(shard: Shard, has_genre: Any) -> Ints:
    """How many of the shard's users rated a movie of each genre. Shape: (genres,)."""
    bits = np.zeros(shard.width, np.uint64)
    movies, genres = has_genre.nonzero()
    np.bitwise_or.at(bits, movies, np.uint64(1) << genres.astype(np.uint64))
    seen = np.bitwise_or.reduceat(bits[shard.columns], shard.starts[:-1])
    return np.array(
        [np.count_nonzero(seen >> np.uint64(at) & 1) for at in range(has_genre.shape[1])], int
    )
