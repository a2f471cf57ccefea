"""Lists to learn from, for users whom the channels have not seen.

Else the network would learn to trust the channels' memory. So users are dealt into *folds*, and
each fold's lists come from channels that were fitted without it.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.data.events import RATING_CODE
from starcast_core.ranking.channels import NEW_VISIT, SAME_VISIT
from starcast_core.ranking.lister import Lister
from starcast_core.ranking.ranker import Ranker
from starcast_training.dataset.splits import lottery
from starcast_training.dataset.timelines import Timelines, TimelineShard
from starcast_training.ranking.examples import Examples, Wanted, examples_of, quality_of_lists
from starcast_training.ranking.fitting import Fitter
from starcast_training.ranking.goals import Goal
from starcast_training.ranking.moments import Plan, count_moments, moments_of

Adjust = Callable[[Ranker], Ranker]
"""Gives a fold's ranker the settings to try."""

_FOLD_SHARE, _LEAST_SHARE = 0.2, 0.02
"""Of all users: those in one fold, and the fewest in all folds together."""

_MOST_PER_USER = 40

_COMMON_REPEATS, _REPEATING_MOMENTS = 0.02, 0.6
"""If so many of the goals are reached again, so many moments ask for lists with repeats."""


class Folds:
    """At most `most` folds: as few as give about so many `moments` for each kind of visit."""

    def __init__(
        self,
        timelines: Timelines,
        fitter: Fitter,
        worths: Floats,
        most: int,
        moments: int,
        seed: int,
    ) -> None:
        self._timelines = timelines
        self._draws = lottery(timelines.user_hashes, [seed, 1]) / 2**64
        goals, again = np.sum(list(timelines.users.map(_count_goals, fitter.goal)), axis=0)
        repeats = _REPEATING_MOMENTS * (again > _COMMON_REPEATS * goals)
        self._plans = {
            use: Plan(fitter.goal, fitter.is_ordered, use, _MOST_PER_USER, repeats)
            for use in ((SAME_VISIT, NEW_VISIT) if fitter.is_ordered else (NEW_VISIT,))
        }
        self.moment_counts = {
            use: np.concatenate(list(timelines.users.map(count_moments, plan))).clip(
                max=_MOST_PER_USER
            )
            for use, plan in self._plans.items()
        }
        """By use: how many moments of each user may be taken."""
        plenty = max(own.clip(max=_MOST_PER_USER // 2).sum() for own in self.moment_counts.values())
        share = np.clip(moments / max(plenty, 1), _LEAST_SHARE, most * _FOLD_SHARE)
        self.is_used = self._draws < share
        numbers = self._draws // _FOLD_SHARE
        masks = [
            self.is_used & (numbers == number)
            for number in range(int(np.ceil(share / _FOLD_SHARE - 1e-9)))
        ]
        self._masks = [mask & timelines.users.counts[~mask].any() for mask in masks]
        self.rankers = [fitter.fit(timelines.without(_is_of, mask), worths) for mask in self._masks]

    def some_users(self, share: float) -> Mask:
        """About this share of the users, of all folds alike."""
        chosen: Mask = self._draws * 101 % 1 < share
        return chosen

    def examples(
        self, adjust: Adjust, use: int, most: int, wanted: Wanted, among: Mask | bool = True
    ) -> Examples:
        """From at most so many moments of these users."""
        return Examples.joined(list(self._map(examples_of, adjust, use, most, among, wanted)))

    def quality_of_lists(self, adjust: Adjust, use: int, most: int) -> tuple[Floats, Ints]:
        """That of the list at each of at most so many moments, and each one's user."""
        qualities, users = zip(*self._map(quality_of_lists, adjust, use, most, True), strict=True)
        return np.concatenate(qualities), np.concatenate(users)

    def _map[T](
        self,
        function: Callable[..., T],
        adjust: Adjust,
        use: int,
        most: int,
        among: Mask | bool,
        *args: Any,
    ) -> Iterator[T]:
        """`function(lister, moments, *args)` for each fold and shard. Users give equally many."""
        counts = self.moment_counts[use] * (self.is_used & among)
        each = max(1, sum(counts.clip(max=n + 1).sum() <= most for n in range(_MOST_PER_USER)))
        order = (self._draws * 997 % 1).argsort()
        is_taken = (counts > 0) & (counts.clip(max=each)[order].cumsum() <= most)[order.argsort()]
        plan = self._plans[use]._replace(most=each)
        for ranker, mask in zip(self.rankers, self._masks, strict=True):
            given = function, adjust(ranker), mask & is_taken, plan, args
            yield from self._timelines.users.map(_call_at_moments, *given)


def _is_of(shard: TimelineShard, is_among: Mask) -> Mask:
    """Whether each entry is of one of these users."""
    return is_among[shard.span].repeat(shard.counts())


def _count_goals(shard: TimelineShard, goal: Goal) -> tuple[int, int]:
    """How many entries reach the goal, and how many of those are not a pair's first event to."""
    is_reached = goal.is_reached(shard)
    pairs = shard.pairs()[is_reached & (shard.kinds != RATING_CODE)]
    return int(is_reached.sum()), len(pairs) - len(np.unique(pairs))


def _call_at_moments[T](
    shard: TimelineShard,
    function: Callable[..., T],
    ranker: Ranker,
    is_among: Mask,
    plan: Plan,
    args: tuple[Any, ...],
) -> T:
    return function(Lister(ranker), moments_of(shard.only(_is_of(shard, is_among)), plan), *args)
