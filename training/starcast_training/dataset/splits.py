"""Which ratings are held out. A choice depends on ids and times, never on the order of rows."""

from functools import reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints, Mask
from starcast_core.data.times import EARLIEST, LATEST, NO_TIME
from starcast_core.errors import InputError
from starcast_core.options import TEST_SHARE, TrainOptions
from starcast_training.dataset.loading import Dataset, Partition
from starcast_training.dataset.ratings import HeldOutRatings, Ratings, Side, Split
from starcast_training.dataset.shards import Shard

GOLDEN_RATIO = 0x9E3779B97F4A7C15
"""2**64 over the golden ratio. Multiplying by it mixes a number's bits."""

VALIDATION_SHARE = 0.2
MAX_VALIDATION = 200_000
"""More validation ratings than this would sharpen no choice."""

_TIE_BITS = 23
"""Of a sort key in `chronological`. The other 41 hold any timestamp, counted from NO_TIME."""

_SEARCH_POINTS = 4096
"""Times that `time_cutoff` tries in one pass over the ratings. Three passes find the second."""


def pair_hashes(shard: Shard, user_hashes: Array, movie_hashes: Array, salt: int) -> Array:
    """A uniform uint64 for each entry of a shard of users, from its ids' keys and the salt.

    Each use has its own salts, so that choices are independent: even ones for test splits, odd ones
    for validation, -1 for ties in time, and lower ones for `RANDOM_5`. The constants are those of
    SplitMix64's finalizer. Shape: (entries,).
    """
    mixed: Array = np.repeat(user_hashes[shard.span] * np.uint64(GOLDEN_RATIO), shard.counts())
    mixed += movie_hashes[shard.columns]
    mixed += np.uint64((salt + 1) * GOLDEN_RATIO % 2**64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def pair_draws(shard: Shard, user_hashes: Array, movie_hashes: Array, salt: int) -> Floats:
    """`pair_hashes`, as numbers from 0 to under 1."""
    return (pair_hashes(shard, user_hashes, movie_hashes, salt) >> np.uint64(11)) / 2**53


def is_drawn(
    shard: Shard, user_hashes: Array, movie_hashes: Array, salt: int, start: float, stop: float
) -> Mask:
    """Whether each entry's `pair_draws` is from `start` to under `stop`."""
    draws = pair_draws(shard, user_hashes, movie_hashes, salt)
    return (start <= draws) & (draws < stop)


def lottery(user_hashes: Array, seed: int | list[int]) -> Array:
    """A uniform uint64 for each user, from their id's hash and the seed."""
    salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    draws: Array = (user_hashes ^ salt) * np.uint64(GOLDEN_RATIO)
    return draws


def chronological(shard: Shard, user_hashes: Array, movie_hashes: Array) -> Ints:
    """The positions of a shard's entries: user by user, oldest first, equal times shuffled."""
    ties = pair_hashes(shard, user_hashes, movie_hashes, salt=-1) >> np.uint64(64 - _TIE_BITS)
    keys = (shard.times - NO_TIME).astype(np.uint64) << np.uint64(_TIE_BITS) ^ ties
    order = np.empty(len(keys), np.int64)
    starts = shard.starts.tolist()
    for start, stop in pairwise(starts):
        order[start:stop] = start + keys[start:stop].argsort(kind="stable")
    return order


def check_split(ratings: Ratings, options: TrainOptions) -> None:
    """Raise InputError if there are ratings, and they cannot be split as the options say."""
    if options.split == "time" and ratings.count and not ratings.dated:
        raise InputError("--split time needs timestamps, and these ratings have none.")


def split_test(ratings: Ratings, options: TrainOptions) -> Split:
    """Hold out TEST_SHARE of the ratings: at random, or the latest, as `options.split` says."""
    return _split_off(ratings, options, TEST_SHARE, salt=2 * options.seed)


def look_up(dataset: Dataset, table: pa.Table) -> HeldOutRatings:
    """A table of SCHEMA as held-out ratings, with the rows that its ids have in the dataset."""
    user_ids, movie_ids, (groups, columns, values, times), _ = Partition.of(table)
    rater_ids = pa.array(dataset.user_ids[: dataset.ratings.n_users])
    users = pc.index_in(user_ids, rater_ids).fill_null(UNKNOWN).to_numpy()
    movies = dataset.ratings.catalogue.vocabulary.rows(movie_ids.to_pylist())
    return HeldOutRatings(users[groups], movies[columns], values, times, groups)


def split_cells(ratings: Ratings, cells: Ints) -> Split:
    """Hold out the ratings in these cells, each of which is `user * n_movies + movie`."""
    return ratings.split(_is_listed, np.sort(cells))


def split_given(dataset: Dataset, test: pa.Table) -> Split:
    """Hold out this table of ratings. Any of its pairs that the dataset has are not kept."""
    ratings, given = dataset.ratings, look_up(dataset, test)
    cells = given.users.astype(np.int64) * ratings.n_movies + given.movies
    known = (given.users != UNKNOWN) & (given.movies != UNKNOWN)
    split = split_cells(ratings, cells[known])
    if not split.kept.count:
        raise InputError("Every stored rating is in the test file, which leaves none to fit on.")
    return split._replace(held_out=split.renumber(given), held_movies=given.movies)


def split_validation(ratings: Ratings, options: TrainOptions) -> Split:
    """Hold out validation ratings from training ones, in the same way as `split_test`."""
    share = min(VALIDATION_SHARE, MAX_VALIDATION / ratings.count)
    return _split_off(ratings, options, share, salt=2 * options.seed + 1)


def _split_off(ratings: Ratings, options: TrainOptions, share: float, salt: int) -> Split:
    if options.split == "time":
        check_split(ratings, options)
        cutoff = time_cutoff(ratings.users, share * ratings.dated)
        return ratings.split(_is_after, cutoff, until=cutoff)
    drawn = ratings.split(is_drawn, ratings.user_hashes, ratings.movie_hashes, salt, 0, share)
    return drawn if drawn.kept.count else ratings.split(_is_after, LATEST)  # Too few to spare any.


def time_cutoff(side: Side, most: float) -> int:
    """The earliest time after which at most so many of the side's entries fall."""
    low, high = EARLIEST, LATEST
    while low < high:
        edges = np.unique(np.linspace(low, high, _SEARCH_POINTS).astype(np.int64))
        first = int(np.argmax(sum(side.map(_count_later, edges)) <= most))
        low, high = (int(edges[first - 1]) + 1 if first else low), int(edges[first])
    return low


def shares_before_debut(ratings: Ratings) -> Floats:
    """For each movie, the share of all ratings that came before its first. Shape: (movies,).

    Those of the same time count half, so with no timestamps every share is a half.
    """
    debuts = reduce(np.minimum, ratings.map_users(_first_times))
    later = ratings.sum_users(_count_later, np.array([debuts - 1, debuts]))
    shares: Floats = 1 - later.mean(axis=0) / ratings.count
    return shares


def _first_times(shard: Shard) -> Ints:
    """Of each movie. It is LATEST if the shard has no rating of it."""
    firsts = np.full(shard.width, LATEST)
    np.minimum.at(firsts, shard.columns, shard.times)
    return firsts


def _count_later(shard: Shard, edges: Ints) -> Ints:
    return len(shard.times) - np.searchsorted(np.sort(shard.times), edges, side="right")


def _is_after(shard: Shard, time: int) -> Mask:
    return shard.times > time


def _is_listed(shard: Shard, cells: Ints) -> Mask:
    """Whether each entry is among the sorted `cells`, which are `row * width + column`."""
    entry_cells = shard.rows().astype(np.int64) * shard.width + shard.columns
    listed: Mask = np.append(cells, -1)[cells.searchsorted(entry_cells)] == entry_cells
    return listed
