"""Holding out the ends of users' timelines, to see whether lists foretell them.

A *decision* is a rating, or an event of a kind that lists should lead to. A split cuts a timeline
at some decision, and holds out all that follows, so that no later view gives a purchase away.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Ints, Mask, starts_of
from starcast_core.data.events import RATING_CODE
from starcast_core.data.history import EventHistory, History
from starcast_core.data.times import NO_TIME, VISIT_GAP, Visit
from starcast_training.dataset.splits import lottery, pair_hashes
from starcast_training.dataset.timelines import Timelines, TimelineShard
from starcast_training.ranking.goals import Goal

N_HELD = 5
"""Decisions held out of each timeline, by the splits that take a fixed number."""


class HistorySplit(NamedTuple):
    """A way to hold out some of each history, and the kind of visit that it tests."""

    name: str
    label: str
    visit: Visit


LAST_5 = HistorySplit("last_5", "Last 5", "same")
NEXT_VISIT = HistorySplit("next_visit", "Next visit", "new")
RANDOM_5 = HistorySplit("random_5", "Random 5", "new")


class HeldOutUser(NamedTuple):
    """One user as a fit saw them, and what they `had` by then.

    `liked` has the other movies on which they went on to reach the goal, with UNKNOWN for one that
    the fit never saw. `time` is that of their first held-out entry.
    """

    row: int
    history: History
    events: EventHistory
    had: Ints
    liked: Ints
    time: int


class HoldOut(NamedTuple):
    """`is_held(shard)` marks the held-out entries of a shard of the whole timelines."""

    method: HistorySplit
    is_held: Callable[[TimelineShard], Mask]
    users: list[HeldOutUser]
    """Those who reach the goal among them."""


class _Rule(NamedTuple):
    method: HistorySplit
    goal: Goal
    user_hashes: Array
    movie_hashes: Array
    seed: int


def split_histories(
    timelines: Timelines, goal: Goal, method: HistorySplit, most: int, seed: int
) -> HoldOut:
    """Split the timelines of at most `most` users, drawn by the seed."""
    rule = _Rule(method, goal, timelines.user_hashes, timelines.ratings.movie_hashes, seed)
    eligible = np.concatenate(list(timelines.users.map(_is_eligible, rule))).nonzero()[0]
    draws = lottery(timelines.user_hashes[eligible], seed)
    is_chosen = np.zeros(len(timelines.user_hashes), np.bool_)
    is_chosen[eligible[draws.argsort(kind="stable")[:most]]] = True
    is_held = partial(_is_held, rule=rule, is_chosen=is_chosen)
    is_known = known_movies(timelines, is_held)
    of_shards = timelines.users.map(_held_out_users, rule, is_chosen, is_known)
    return HoldOut(method, is_held, [user for some in of_shards for user in some])


def without_all(timelines: Timelines, hold_outs: Sequence[HoldOut]) -> Timelines:
    """The timelines, less what any of these hold-outs of them holds."""
    return timelines.without(_is_held_by_any, [own.is_held for own in hold_outs])


def known_movies(timelines: Timelines, is_held: Callable[[TimelineShard], Mask]) -> Mask:
    """Whether each movie is described, or has an entry that is not held out."""
    is_known = timelines.ratings.catalogue.is_described()
    for has_entries in timelines.users.map(_has_entries, is_held):
        is_known |= has_entries
    return is_known


def held_out_users(
    kept: TimelineShard, held: TimelineShard, goal: Goal, is_known: Mask
) -> list[HeldOutUser]:
    """Those of a shard's users who reach the goal among their `held` entries."""
    reached, is_known = held.only(goal.is_reached(held)), np.append(is_known, False)
    ratings, events, bars, users = kept.history(), kept.events(), goal.kinds.bars(), []
    rating_starts = starts_of(kept.kinds == RATING_CODE)[kept.starts]
    all_starts = kept.starts, rating_starts, kept.starts - rating_starts, reached.starts
    for at in reached.counts().nonzero()[0].tolist():
        entries, rated, with_events, goals = (slice(*own[at : at + 2]) for own in all_starts)
        had = kept.columns[entries][bars[kept.kinds[entries]]]
        movies = np.setdiff1d(reached.columns[goals], had)
        users.append(
            HeldOutUser(
                kept.first + at,
                History._make(column[rated] for column in ratings),
                EventHistory._make(column[with_events] for column in events),
                had,
                np.where(is_known.take(movies, mode="clip"), movies, UNKNOWN),
                held.times.item(held.starts[at]),
            )
        )
    return users


def _cuts(shard: TimelineShard, rule: _Rule) -> tuple[Ints, Ints | None]:
    """For each user, how many entries stay. If that is 0, nothing of theirs can be held out.

    Also the order in which entries are counted, unless it is that of time.
    """
    order, kinds = None, shard.kinds
    if rule.method == RANDOM_5:
        hashes = pair_hashes(shard, rule.user_hashes, rule.movie_hashes, salt=-2 - rule.seed)
        order = np.lexsort((hashes, shard.rows()))
        kinds = kinds[order]
    decisions = rule.goal.is_decision(kinds).nonzero()[0]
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


def _is_held_by_any(shard: TimelineShard, each: list[Callable[[TimelineShard], Mask]]) -> Mask:
    return np.asarray(np.any([is_held(shard) for is_held in each], axis=0))


def _has_entries(shard: TimelineShard, is_held: Callable[[TimelineShard], Mask]) -> Mask:
    return np.bincount(shard.columns[~is_held(shard)], minlength=shard.width) > 0


def _held_out_users(
    shard: TimelineShard, rule: _Rule, is_chosen: Mask, is_known: Mask
) -> list[HeldOutUser]:
    chosen = shard.only(np.repeat(is_chosen[shard.span], shard.counts()))
    is_held = _is_held(chosen, rule, is_chosen)
    return held_out_users(chosen.only(~is_held), chosen.only(is_held), rule.goal, is_known)
