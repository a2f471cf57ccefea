"""Holding out the ends of users' timelines, to see whether lists foretell them.

A *decision* is a rating, or an event of a kind that lists should lead to. A split cuts a timeline
at some decision, and holds out all that follows, so that no later view gives a purchase away.
"""

from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Ints, Mask, starts_of
from starcast_core.data.events import RATING_CODE
from starcast_core.data.history import NO_EVENTS, EventHistory, History
from starcast_core.data.times import NO_TIME, VISIT_GAP, Visit
from starcast_training.dataset.splits import GOLDEN_RATIO, pair_hashes
from starcast_training.dataset.timelines import Timelines, TimelineShard
from starcast_training.ranking.goals import Goal

N_HELD = 5
"""Decisions held out of each timeline, by the splits that take a fixed number."""


class HistorySplit(NamedTuple):
    """A way to hold out some of each history, and the kind of visit that it tests."""

    name: Literal["last_5", "next_visit", "random_5"]
    label: str
    visit: Visit


LAST_5 = HistorySplit("last_5", "Last 5", "same")
NEXT_VISIT = HistorySplit("next_visit", "Next visit", "new")
RANDOM_5 = HistorySplit("random_5", "Random 5", "new")


class HeldOutUser(NamedTuple):
    """One user as a fit saw them, and the held-out movies on which they reached the goal.

    `had` is what they had before. Those of the held-out movies are in `again`, and the rest in
    `liked`, where one that the fit never saw is UNKNOWN.
    """

    row: int
    history: History
    liked: Ints
    had: Ints
    events: EventHistory = NO_EVENTS
    again: Ints = NO_EVENTS.movies


class _Rule(NamedTuple):
    method: HistorySplit
    goal: Goal
    user_hashes: Array
    movie_hashes: Array
    seed: int


def split_histories(
    timelines: Timelines, goal: Goal, method: HistorySplit, most: int, seed: int
) -> tuple[Timelines, list[HeldOutUser]]:
    """Split the timelines of at most `most` users, drawn by the seed.

    Return the timelines that remain, and each of those users who went on to reach the goal.
    """
    rule = _Rule(method, goal, timelines.user_hashes, timelines.ratings.movie_hashes, seed)
    eligible = np.concatenate(list(timelines.users.map(_is_eligible, rule))).nonzero()[0]
    salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    lottery = (timelines.user_hashes[eligible] ^ salt) * np.uint64(GOLDEN_RATIO)
    is_chosen = np.zeros(len(timelines.user_hashes), np.bool_)
    is_chosen[eligible[lottery.argsort(kind="stable")[:most]]] = True
    kept = timelines.without(_is_held, rule, is_chosen)
    is_known = timelines.ratings.catalogue.is_described()
    for has_entries in kept.users.map(_has_entries):
        is_known |= has_entries
    of_shards = timelines.users.map(_held_out_users, rule, is_chosen, is_known)
    return kept, [user for some in of_shards for user in some]


def _cuts(shard: TimelineShard, rule: _Rule) -> tuple[Ints, Ints | None]:
    """For each user, how many entries stay. If that is 0, nothing of theirs can be held out.

    Also the order in which entries are counted, unless it is that of time.
    """
    order, kinds = None, shard.kinds
    if rule.method == RANDOM_5:
        hashes = pair_hashes(shard, rule.user_hashes, rule.movie_hashes, salt=-2 - rule.seed)
        order = np.lexsort((hashes, shard.rows()))
        kinds = kinds[order]
    decisions = (rule.goal.kinds.is_goal[kinds] | (kinds == RATING_CODE)).nonzero()[0]
    bounds, starts = decisions.searchsorted(shard.starts), shard.starts[:-1]
    has_any, decisions = bounds[1:] > bounds[:-1], np.append(decisions, 0)
    if rule.method == NEXT_VISIT:
        breaks = (np.diff(shard.times) > VISIT_GAP) & (shard.times[:-1] != NO_TIME)
        visits = np.append(0, breaks.nonzero()[0] + 1)
        cuts = visits[visits.searchsorted(decisions[bounds[1:] - 1], "right") - 1]
    else:
        cuts = decisions[np.maximum(bounds[1:] - N_HELD, bounds[:-1])]
    return np.maximum(cuts - starts, 0) * has_any, order


def _is_eligible(shard: TimelineShard, rule: _Rule) -> Mask:
    return _cuts(shard, rule)[0] > 0


def _is_held(shard: TimelineShard, rule: _Rule, is_chosen: Mask) -> Mask:
    """Whether each of the shard's entries is held out. Shape: (entries,)."""
    held = np.repeat(is_chosen[shard.span], shard.counts())
    chosen = shard.only(held)
    cuts, order = _cuts(chosen, rule)
    is_taken = np.arange(len(chosen.columns)) >= (chosen.starts[:-1] + cuts).repeat(chosen.counts())
    held[held] = is_taken if order is None else is_taken[order.argsort()]
    return held


def _has_entries(shard: TimelineShard) -> Mask:
    return np.bincount(shard.columns, minlength=shard.width) > 0


def _held_out_users(
    shard: TimelineShard, rule: _Rule, is_chosen: Mask, is_known: Mask
) -> list[HeldOutUser]:
    """The shard's chosen users who reach the goal among their held-out entries."""
    chosen = shard.only(np.repeat(is_chosen[shard.span], shard.counts()))
    is_held = _is_held(chosen, rule, is_chosen)
    kept, reached = chosen.only(~is_held), chosen.only(is_held & rule.goal.is_reached(chosen))
    is_rating, bars, users = kept.kinds == RATING_CODE, rule.goal.kinds.bars(), []
    ratings, events = kept.history(), kept.events()
    rating_starts = starts_of(is_rating)[kept.starts]
    spans = [
        *map(pairwise, (kept.starts, rating_starts, kept.starts - rating_starts, reached.starts))
    ]
    for row, bounds in enumerate(zip(*spans, strict=True), shard.first):
        if bounds[-1][0] < bounds[-1][1]:
            entries, rated, with_events, goals = (slice(*own) for own in bounds)
            had = kept.columns[entries][bars[kept.kinds[entries]]]
            movies = np.unique(reached.columns[goals])
            is_again = np.isin(movies, had)
            users.append(
                HeldOutUser(
                    row,
                    History._make(column[rated] for column in ratings),
                    np.where(is_known[movies], movies, UNKNOWN)[~is_again],
                    had,
                    EventHistory._make(column[with_events] for column in events),
                    movies[is_again],
                )
            )
    return users
