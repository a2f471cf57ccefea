"""Each movie's nearest movies, and how similar it is to each, in five ways.

They are made of five cosines. `seen` is of who rated the two or had an event on them. `deviation`
is of their ratings less both means, and `residual` of what `bayesian` leaves of those ratings.
`factors` is of its factors, and `content` the mean over the movies' useful fields.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from starcast_core.arrays import Floats, Ints, starts_of
from starcast_core.data.history import EventHistories, Histories
from starcast_core.rating.bayesian import NOISE, Bayesian
from starcast_core.rating.stacked import (
    MAX_HISTORY,
    NO_NEIGHBOUR,
    ROOT_OF_ONE,
    SIMILARITIES,
    Neighbours,
)
from starcast_training.compute.kernels import similarities as kernel
from starcast_training.compute.kernels.rows import padded, products
from starcast_training.dataset.ratings import Ratings
from starcast_training.dataset.splits import lottery
from starcast_training.models.alternating import rating_unit

NEIGHBOURS = 200

_MAX_MOVIES = 20_000
"""Only so many have neighbours, or are one: those with the most ratings."""

_MAX_ENTRIES, _MAX_PRODUCTS = 10_000_000, 3_000_000_000
"""Users are sampled, until their entries and the pairs of those are no more than this."""

_ADDED_SQUARES = np.array([5, 10, 10], np.float32)
"""Added to a movie's sum of squares, so that a few shared users make only a small cosine."""

_COMMON, _MAX_WEIGHT = 0.25, 4
"""A field weighs 1 if its usual cosine is this high, as that of genres is, and at most so much."""

_BLOCK = 256
"""Movies whose neighbours a thread finds in one call."""

_SHRINKAGE_SHARE = 0.3

BY_CONTENT = SIMILARITIES - 1


def _roots(cosines: Floats) -> list[Floats]:
    """The fourth root of each similarity. High powers let a few near neighbours outweigh the rest.

    They are `deviation^2 factors^4`, `factors^5`, `seen^6`, `residual^2` and `content^3`.
    """
    seen, deviation, residual, content, factors = np.moveaxis(cosines.clip(0, 1), -1, 0)
    roots = [np.sqrt(deviation) * factors, factors**1.25, seen**1.5, np.sqrt(residual)]
    return [*roots, content**0.75]


def shrinkage_for(totals: Floats, default: float) -> float:
    """The weight at which a mean over neighbours counts half, from some usual total weights."""
    return _SHRINKAGE_SHARE * float(np.median(totals)) if len(totals) else default


class _Cells(NamedTuple):
    """Of a matrix whose columns are movies, with a value for each of the first four cosines.

    A row is a user, or a feature of content.
    """

    rows: Ints
    columns: Ints
    values: Floats


def find_neighbours(
    ratings: Ratings,
    base: Bayesian,
    pasts: tuple[Histories, EventHistories],
    fields: Sequence[str],
) -> Neighbours:
    """`base` is fitted on the ratings, and `pasts` are their `histories_of`. Shrinkages are 1."""
    counts = ratings.movie_counts
    sources = np.argsort(-counts, kind="stable")[:_MAX_MOVIES]
    targets = sources[counts[sources] > 0]
    lists = np.full(ratings.n_movies + 1, len(sources), np.int32)
    lists[sources] = np.arange(len(sources))
    parts = [_of_users(ratings, base, *pasts), *_of_content(ratings, fields)]
    matrix = _both_ways(parts, lists, len(sources), len(targets))
    factors = base.movie_factors[sources, : NOISE - 1]
    factors = factors - np.average(factors, 0, counts[sources]).astype(np.float32)
    factors /= np.linalg.norm(factors, axis=1, keepdims=True) + np.float32(1e-12)
    of_targets, most = factors[: len(targets)].T.copy(), min(NEIGHBOURS, len(targets) + 3)
    movies = np.full((len(sources) + 1, most), NO_NEIGHBOUR, np.int32)
    roots = np.zeros((*movies.shape, SIMILARITIES), np.int8)

    def fill(first: int) -> None:
        block = slice(first, min(first + _BLOCK, len(sources)))
        found = movies[block]
        cosines = np.zeros((*found.shape, kernel.FACTORS + 1), np.float32)
        totals = np.zeros((len(targets), kernel.FACTORS), np.float32)
        work = totals, np.empty(len(targets), np.float32), np.empty(most, np.int64)
        kernel.find_nearest(*matrix, first, factors[block] @ of_targets, *work, found, cosines)
        found[found >= 0] = targets[found[found >= 0]]
        roots[block] = np.rint(ROOT_OF_ONE * np.stack(_roots(cosines), axis=-1))

    ratings.cluster.local.keep(fill, range(0, len(sources), _BLOCK))
    return Neighbours(lists, movies, roots, np.ones(SIMILARITIES, np.float32))


def _of_users(
    ratings: Ratings, base: Bayesian, histories: Histories, events: EventHistories
) -> _Cells:
    """The cells of the sampled users' ratings, and of the other movies on which they had events."""
    starts = [histories.starts, events.starts][: 1 + bool(len(events.movies))]
    lengths = np.minimum(np.diff(starts), MAX_HISTORY)
    users = lottery(ratings.user_hashes, 0).argsort(kind="stable")
    sizes = lengths.sum(axis=0)[users]
    users = np.sort(
        users[(sizes.cumsum() <= _MAX_ENTRIES) & ((sizes**2).cumsum() <= _MAX_PRODUCTS)]
    )
    latest = [
        _latest(own, users, length[users]) for own, length in zip(starts, lengths, strict=True)
    ]
    (rows, at), counts = latest[0], lengths[0, users]
    movies, given = np.array(histories.movies[at]), histories.ratings[at]
    deviations = (given - base.baseline[movies]) / rating_unit(ratings)
    factors = padded(base.user_factors[users]), padded(base.movie_factors)
    values = np.zeros((len(rows), kernel.FACTORS), np.float32)
    values[:, kernel.SEEN] = 1
    values[:, kernel.DEVIATION] = deviations - (np.bincount(rows, deviations) / (counts + 2))[rows]
    fitted = products(starts_of(counts), movies, *factors)
    values[:, kernel.RESIDUAL] = deviations - fitted / rating_unit(ratings)
    for owners, at in latest[1:]:
        width = np.int64(ratings.n_movies)
        pairs = np.setdiff1d(owners * width + events.movies[at], rows * width + movies)
        rows, movies = np.append(rows, pairs // width), np.append(movies, pairs % width)
        values = np.vstack([values, _only(kernel.SEEN, np.ones(len(pairs)))])
    return _Cells(rows, movies, values)


def _latest(starts: Ints, users: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """The last `lengths` entries of these users: each one's position in `users`, and its own."""
    owners = np.repeat(np.arange(len(users), dtype=np.int32), lengths)
    return owners, np.arange(len(owners)) + (starts[users + 1] - lengths.cumsum())[owners]


def _of_content(ratings: Ratings, fields: Sequence[str]) -> list[_Cells]:
    """Cells whose products are a weighted mean of the fields' cosines.

    A field weighs more the less alike movies usually are in it, as in their words.
    """
    blocks = [ratings.movie_features.blocks[name].cells for name in fields]
    usual = [
        np.square(np.bincount(own.columns, own.values)).sum()
        / max(len(np.unique(own.rows)), 1) ** 2
        for own in blocks
    ]
    weights = np.sqrt(_COMMON / np.clip(usual, _COMMON / _MAX_WEIGHT**2, _COMMON))
    return [
        _Cells(own.columns, own.rows, _only(kernel.CONTENT, own.values * share**0.5))
        for own, share in zip(blocks, weights / weights.sum(), strict=True)
    ]


def _only(cosine: int, values: Floats) -> Floats:
    """The values of cells that count in only this cosine."""
    table = np.zeros((len(values), kernel.FACTORS), np.float32)
    table[:, cosine] = values
    return table


def _both_ways(
    parts: list[_Cells], lists: Ints, n_sources: int, n_targets: int
) -> tuple[Ints, Ints, Floats, Ints, Ints, Floats]:
    """The parts, one under another, as `find_nearest` takes them. `lists` has movies' columns."""
    firsts = starts_of([part.rows.max(initial=0) + 1 for part in parts])
    rows = np.concatenate([part.rows + first for part, first in zip(parts, firsts, strict=False)])
    columns = lists[np.concatenate([part.columns for part in parts])]
    values = np.concatenate([part.values for part in parts])
    of_users = values[:, : kernel.CONTENT]
    squares = np.column_stack([np.bincount(columns, own**2, n_sources + 1) for own in of_users.T])
    of_users *= ((squares + _ADDED_SQUARES) ** -0.5).astype(np.float32)[columns]

    def arranged(width: int, form: str) -> tuple[Ints, Ints, Floats]:
        cells = (columns < width).nonzero()[0]
        own = sparse.coo_array((cells, (rows[cells], columns[cells])), (firsts[-1], width))
        own = own.asformat(form)
        return own.indptr.astype(np.int64), own.indices.astype(np.int32), values[own.data]

    return *arranged(n_sources, "csc"), *arranged(n_targets, "csr")
