"""Which ratings are held out. A choice depends on ids and times, never on the order of rows."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import UNKNOWN, Array, Ints, Mask
from starcast_core.errors import InputError
from starcast_core.history import History
from starcast_core.options import TrainOptions
from starcast_core.times import EARLIEST, LATEST, NO_TIME
from starcast_training.loading import Loaded, Part
from starcast_training.ratings import Division, HeldOut, Ratings
from starcast_training.shards import Shard

TEST_SHARE = 0.1
VALIDATION_SHARE = 0.2
MAX_VALIDATION = 200_000
"""More validation ratings than this would sharpen no choice."""


def pair_hashes(shard: Shard, user_keys: Array, movie_keys: Array, salt: int) -> Array:
    """A uniform 64-bit number for each entry of a shard of users (SplitMix64's finalizer)."""
    golden = 0x9E3779B97F4A7C15
    mixed: Array = np.repeat(user_keys[shard.span] * np.uint64(golden), shard.counts())
    mixed += movie_keys[shard.columns]
    mixed += np.uint64((salt + 1) * golden % 2**64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def chronological(shard: Shard, user_keys: Array, movie_keys: Array) -> Ints:
    """The order that puts each user's entries oldest first, with equal times shuffled."""
    ties = pair_hashes(shard, user_keys, movie_keys, salt=-1) >> np.uint64(40)
    keys = (shard.times - NO_TIME).astype(np.uint64) << np.uint64(23) ^ ties >> np.uint64(1)
    order = np.empty(len(keys), np.int64)
    starts = shard.starts.tolist()
    for start, stop in pairwise(starts):
        order[start:stop] = start + keys[start:stop].argsort(kind="stable")
    return order


def in_order(shard: Shard, user_keys: Array, movie_keys: Array) -> History:
    """The shard's entries, user by user, each user's oldest first."""
    order = chronological(shard, user_keys, movie_keys)
    return History(shard.columns[order], shard.values[order], shard.times[order])


def split_test(ratings: Ratings, options: TrainOptions) -> Division:
    return _split(ratings, options, TEST_SHARE, salt=2 * options.seed)


def look_up(loaded: Loaded, table: pa.Table) -> HeldOut:
    """A table of ratings with the rows that its ids have in `loaded`, or UNKNOWN."""
    user_ids, movie_ids, (groups, columns, values, times) = Part.of(table)
    users = pc.index_in(user_ids, pa.array(loaded.user_ids)).fill_null(UNKNOWN).to_numpy()
    movies = loaded.ratings.catalogue.vocabulary.rows(movie_ids.to_pylist())
    return HeldOut(users[groups], movies[columns], values, times, groups)


def split_given(loaded: Loaded, test: pa.Table) -> Division:
    """Hold out this table of ratings. Its pairs leave the rest, where they are there too."""
    ratings, given = loaded.ratings, look_up(loaded, test)
    cells = given.users.astype(np.int64) * ratings.n_movies + given.movies
    known = (given.users != UNKNOWN) & (given.movies != UNKNOWN)
    division = ratings.split(_listed, np.sort(cells[known]))
    if not division.kept.count:
        raise InputError("Every stored rating is in the test file, which leaves none to fit on.")
    return division._replace(held_out=division.renumber(given))


def split_validation(ratings: Ratings, options: TrainOptions) -> Division:
    share = min(VALIDATION_SHARE, MAX_VALIDATION / ratings.count)
    return _split(ratings, options, share, salt=2 * options.seed + 1)


def _split(ratings: Ratings, options: TrainOptions, share: float, salt: int) -> Division:
    if options.split == "time":
        return ratings.split(_after, cutoff(ratings, share))
    drawn = ratings.split(_drawn, ratings.user_keys, ratings.movie_keys, salt, share)
    return drawn if drawn.kept.count else ratings.split(_after, LATEST)  # Too few to spare any.


def cutoff(ratings: Ratings, share: float) -> int:
    """The earliest time after which at most this share of the dated ratings fall."""
    if not ratings.dated:
        raise InputError("--split time needs timestamps, and these ratings have none.")
    low, high = EARLIEST, LATEST
    while low < high:
        edges = np.unique(np.linspace(low, high, 4096).astype(np.int64))
        later = ratings.sum_users(_count_later, edges)
        first = int(np.argmax(later <= share * ratings.dated))
        low, high = (int(edges[first - 1]) + 1 if first else low), int(edges[first])
    return low


def _count_later(shard: Shard, edges: Ints) -> Ints:
    return len(shard.times) - np.searchsorted(np.sort(shard.times), edges, side="right")


def _after(shard: Shard, time: int) -> Mask:
    return shard.times > time


def _listed(shard: Shard, cells: Ints) -> Mask:
    own = shard.rows().astype(np.int64) * shard.width + shard.columns
    listed: Mask = np.append(cells, -1)[cells.searchsorted(own)] == own
    return listed


def _drawn(shard: Shard, user_keys: Array, movie_keys: Array, salt: int, share: float) -> Mask:
    return pair_hashes(shard, user_keys, movie_keys, salt) < np.uint64(share * 2**64)
