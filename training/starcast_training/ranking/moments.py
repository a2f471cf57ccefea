"""*Moments*: points in users' timelines at which a list could have been made, and what followed."""

from typing import NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints, starts_of
from starcast_core.data.events import RATING_CODE
from starcast_core.data.times import DAY, NO_TIME, VISIT_GAP
from starcast_core.ranking.channels import NEW_VISIT, SAME_VISIT
from starcast_core.ranking.queries import QUERY, Queries
from starcast_training.dataset.timelines import TimelineShard
from starcast_training.ranking.goals import Goal

_NEXT_WEIGHTS = np.array([1, 0.3, 0.2, 0.15, 0.1], np.float32)
"""Of the goals among the next decisions, in the same visit."""

_MOST_TARGETS = 50
_HORIZON_DAYS = 28
"""On a new visit, a goal's weight falls to 0 over so many days."""

_SHORTEST_SHARE = 0.6
"""With no order, a moment comes after at least this share of the user's shuffled entries."""


class Plan(NamedTuple):
    """Which moments to take: for which `use`, and at most how many of each user."""

    goal: Goal
    is_ordered: bool
    use: int
    most: int
    repeats: float
    """The share of them whose lists may hold what the user has."""


class Moments(NamedTuple):
    """`targets` and `weights` have the shape (queries, most): the goals that each user went on to
    reach, and how much each counts. Spare places weigh 0. `users` has the row of each's user."""

    queries: Queries
    targets: Ints
    weights: Floats
    users: Ints

    def take(self, which: Array | slice) -> Moments:
        queries = self.queries._replace(table=self.queries.table[which])
        return Moments(queries, self.targets[which], self.weights[which], self.users[which])

    def gains(self, rows: Ints) -> Floats:
        """The weight of each of the movies that were proposed. Both shapes: (queries, movies)."""
        gains = np.zeros(rows.shape, np.float32)
        for targets, weights in zip(self.targets.T, self.weights.T, strict=True):
            at = weights.nonzero()[0]
            gains[at] = np.maximum(gains[at], (rows[at] == targets[at, None]) * weights[at, None])
        return gains


def count_moments(shard: TimelineShard, plan: Plan) -> Ints:
    """How many moments each of the shard's users has, with no limit."""
    return np.diff(_cuts(shard, plan).searchsorted(shard.starts))


def moments_of(shard: TimelineShard, plan: Plan) -> Moments:
    """Each user's latest moments or, with no order, some at random."""
    cuts, random = _cuts(shard, plan), np.random.default_rng([shard.first, plan.use])
    users = shard.starts.searchsorted(cuts, "right") - 1
    if not plan.is_ordered:
        cuts = cuts[np.lexsort((random.random(len(cuts)), users))]
    is_taken = users.searchsorted(users, "right") - np.arange(len(cuts)) <= plan.most
    cuts, users = cuts[is_taken], users[is_taken]
    ratings_before, firsts = starts_of(shard.kinds == RATING_CODE), shard.starts[users]
    table = np.zeros(len(cuts), QUERY)
    table["first_rating"], table["rating_stop"] = ratings_before[firsts], ratings_before[cuts]
    table["first_event"], table["event_stop"] = (
        firsts - ratings_before[firsts],
        cuts - ratings_before[cuts],
    )
    table["use"], table["time"] = plan.use, shard.times[cuts]
    table["repeats"] = random.random(len(cuts)) < plan.repeats
    queries = Queries(table, shard.history(), shard.events())
    return Moments(
        queries, *_targets(shard, plan, cuts, shard.starts[users + 1]), users + shard.first
    )


def _cuts(shard: TimelineShard, plan: Plan) -> Ints:
    """The position of the first entry after each moment, of those that a goal soon follows."""
    before = np.arange(len(shard.kinds)) - shard.starts[:-1].repeat(shard.counts())
    lengths = shard.counts().repeat(shard.counts())
    if not plan.is_ordered:
        is_cut = before >= np.floor(_SHORTEST_SHARE * lengths)
    elif plan.use == SAME_VISIT:
        is_cut = plan.goal.is_decision(shard.kinds)
    else:
        earlier = np.roll(shard.times, 1)
        is_cut = (shard.times - earlier > VISIT_GAP) & (earlier != NO_TIME)
    cuts = (is_cut & (before > 0)).nonzero()[0]
    goals = np.append(plan.goal.is_reached(shard).nonzero()[0], len(before))
    following = goals[goals.searchsorted(cuts)]
    is_followed = following - cuts < (lengths - before)[cuts]
    if plan.is_ordered and plan.use == NEW_VISIT:
        is_followed &= (
            shard.times.take(following, mode="clip") - shard.times[cuts] < _HORIZON_DAYS * DAY
        )
    return np.compress(is_followed, cuts)


def _targets(shard: TimelineShard, plan: Plan, cuts: Ints, stops: Ints) -> tuple[Ints, Floats]:
    """`Moments.targets` and `weights`, for moments in timelines that stop at these positions."""
    is_reached, is_next = plan.goal.is_reached(shard), plan.is_ordered and plan.use == SAME_VISIT
    marked = (plan.goal.is_decision(shard.kinds) if is_next else is_reached).nonzero()[0]
    numbers = marked.searchsorted(cuts)[:, None] + np.arange(
        len(_NEXT_WEIGHTS) if is_next else _MOST_TARGETS
    )
    later = np.append(marked, len(is_reached)).take(numbers, mode="clip")
    weights = ((later < stops[:, None]) & is_reached.take(later, mode="clip")).astype(np.float32)
    if is_next:
        weights *= _NEXT_WEIGHTS
    elif plan.is_ordered:
        waits = shard.times.take(later, mode="clip") - shard.times[cuts, None]
        weights *= np.where(
            waits <= VISIT_GAP, 1, 0.7 * (1 - waits / (_HORIZON_DAYS * DAY)).clip(0) ** 0.5
        )
    return np.where(weights > 0, shard.columns.take(later, mode="clip"), UNKNOWN), weights
