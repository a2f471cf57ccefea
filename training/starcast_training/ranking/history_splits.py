"""Holding out the ends of users' histories, to see whether lists foretell them."""

from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Ints, Mask, starts_of
from starcast_core.data.history import History
from starcast_core.data.times import NO_TIME, VISIT_GAP, Visit
from starcast_training.dataset.ratings import Ratings, Split
from starcast_training.dataset.shards import Shard
from starcast_training.dataset.splits import GOLDEN_RATIO, chronological, in_order, pair_hashes

N_HELD = 5
"""Ratings held out of each history, by the splits that take a fixed number."""


class HistorySplit(NamedTuple):
    """A way to hold out some of each history, and the kind of visit that it tests."""

    name: Literal["last_5", "next_visit", "random_5"]
    label: str
    visit: Visit


LAST_5 = HistorySplit("last_5", "Last 5", "same")
NEXT_VISIT = HistorySplit("next_visit", "Next visit", "new")
RANDOM_5 = HistorySplit("random_5", "Random 5", "new")


class HeldOutUser(NamedTuple):
    """One user's row and history as a fit saw them, and the held-out movies that they liked.

    A liked movie that the fit never saw is UNKNOWN.
    """

    row: int
    history: History
    liked: Ints


def split_histories(
    ratings: Ratings, method: HistorySplit, most: int, seed: int
) -> tuple[Ratings, list[HeldOutUser]]:
    """Split the histories of at most `most` users, drawn by the seed.

    Return the ratings that remain, and each of those users who liked a held-out movie.
    """
    eligible = np.concatenate(list(ratings.map_users(_is_eligible, method))).nonzero()[0]
    salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    lottery = (ratings.user_hashes[eligible] ^ salt) * np.uint64(GOLDEN_RATIO)
    is_chosen = np.zeros(ratings.n_users, np.bool_)
    is_chosen[eligible[lottery.argsort(kind="stable")[:most]]] = True
    split = ratings.split(
        _is_held, method, is_chosen, ratings.user_hashes, ratings.movie_hashes, seed
    )
    return split.kept, _held_out_users(split, is_chosen)


def _is_eligible(shard: Shard, method: HistorySplit) -> Mask:
    """Whether each user has ratings to hold out, and would have some left. Shape: (users,)."""
    if method != NEXT_VISIT:
        return shard.counts() > N_HELD
    spans = pairwise(shard.starts.tolist())
    return np.array([_last_visit(shard.times[a:b]).any() for a, b in spans], np.bool_)


def _last_visit(times: Ints) -> Mask:
    """Which of one user's times follow their last break. With no break, none does."""
    dated = np.sort(times[times != NO_TIME])
    before = dated[:-1][dated[1:] - dated[:-1] > VISIT_GAP]
    return times > before[-1] if len(before) else np.zeros(len(times), np.bool_)


def _only_chosen(shard: Shard, is_chosen: Mask) -> tuple[Shard, Mask]:
    """The shard with the other users' rows emptied, and a mask of the entries that remain."""
    counts = shard.counts()
    kept = np.repeat(is_chosen[shard.span], counts)
    starts = starts_of(counts * is_chosen[shard.span])
    entries = shard.columns[kept], shard.values[kept], shard.times[kept]
    return Shard(shard.first, shard.width, starts, *entries), kept


def _is_held(
    shard: Shard,
    method: HistorySplit,
    is_chosen: Mask,
    user_hashes: Array,
    movie_hashes: Array,
    seed: int,
) -> Mask:
    """Whether each of the shard's entries is held out. Shape: (entries,)."""
    chosen, held = _only_chosen(shard, is_chosen)
    is_taken = np.zeros(len(chosen.columns), np.bool_)
    spans = [(a, b) for a, b in pairwise(chosen.starts.tolist()) if a < b]
    if method == NEXT_VISIT:
        for a, b in spans:
            is_taken[a:b] = _last_visit(chosen.times[a:b])
    else:
        if method == LAST_5:
            order = chronological(chosen, user_hashes, movie_hashes)
        else:
            hashes = pair_hashes(chosen, user_hashes, movie_hashes, salt=-2 - seed)
            order = np.lexsort((hashes, chosen.rows()))
        for _, b in spans:
            is_taken[order[b - N_HELD : b]] = True
    held[held] = is_taken
    return held


def _held_out_users(split: Split, is_chosen: Mask) -> list[HeldOutUser]:
    """The chosen users who have a liked movie among their held-out ones, in order of row."""
    kept, out = split.kept, split.held_out
    liked_at = np.flatnonzero(is_chosen[out.user_groups] & (out.values >= kept.scale_in_use.liked))
    liked_at = liked_at[out.users[liked_at] != UNKNOWN]
    rows, firsts = np.unique(out.users[liked_at], return_index=True)
    wanted = np.zeros(kept.n_users, np.bool_)
    wanted[rows] = True
    of_shards = kept.map_users(_histories, wanted, kept.user_hashes, kept.movie_hashes)
    histories = [history for some in of_shards for history in some]
    return [
        HeldOutUser(row, history, out.movies[of_user])
        for row, history, of_user in zip(
            rows.tolist(), histories, np.split(liked_at, firsts)[1:], strict=True
        )
    ]


def _histories(
    shard: Shard, is_chosen: Mask, user_hashes: Array, movie_hashes: Array
) -> list[History]:
    """The history of each chosen user of the shard."""
    chosen, _ = _only_chosen(shard, is_chosen)
    movies, values, times = in_order(chosen, user_hashes, movie_hashes)
    spans = pairwise(chosen.starts.tolist())
    return [History(movies[a:b], values[a:b], times[a:b]) for a, b in spans if a < b]
