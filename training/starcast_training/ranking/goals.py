"""What lists should lead to, and a first estimate of what each kind of event is worth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.data.events import (
    DISLIKE,
    DISLIKE_CODE,
    IMPRESSION,
    LIKED,
    OTHER_CODE,
    PURCHASE_CODE,
    RATING_CODE,
)
from starcast_core.errors import InputError
from starcast_core.ranking.kinds import DEFAULT_WORTHS, Kinds
from starcast_training.dataset.timelines import Timelines, TimelineShard

_LEAST_WORTH = 0.1
"""Of a first estimate. Even an event that never leads to the goal may say something of taste."""


class Goal(NamedTuple):
    """The run's kinds, and the rating from which one counts as liked."""

    kinds: Kinds
    liked: float

    def is_reached(self, shard: TimelineShard) -> Mask:
        """Whether each entry is what lists should lead to."""
        is_liked = (shard.kinds != RATING_CODE) | (shard.values >= self.liked)
        reached: Mask = self.kinds.is_goal[shard.kinds] & is_liked
        return reached

    def is_decision(self, kinds: Ints) -> Mask:
        """Whether each of these codes is that of a rating, or of a kind that lists lead to."""
        is_decision: Mask = self.kinds.is_goal[kinds] | (kinds == RATING_CODE)
        return is_decision

    def names(self, counts: Ints) -> list[str]:
        """As the options would name it, less any kind whose count is zero."""
        codes = (self.kinds.is_goal & (counts > 0)).nonzero()[0].tolist()
        return [LIKED if code == RATING_CODE else self.kinds.names[code] for code in codes]


def choose_goal(timelines: Timelines, asked: Sequence[str]) -> Goal:
    """The goal that was `asked` for, or the default. Raises InputError if nothing reaches it."""
    names, ratings = [LIKED, *timelines.kinds[1:]], timelines.ratings
    present = [name for name, count in zip(names, timelines.kind_counts, strict=True) if count]
    usable = [name for name in present if name != DISLIKE]
    for name in asked:
        if name in (DISLIKE, IMPRESSION):
            raise InputError(f"Lists cannot lead to {name!r}, which is no sign of interest.")
        if name not in present:
            raise InputError(
                f"There is no {name[:70]!r} to lead to. For --goal, choose from: "
                f"{', '.join(usable) or 'nothing yet'}."
            )
    has_default = timelines.kind_counts[[RATING_CODE, PURCHASE_CODE]].any()
    is_goal = np.array([name in (asked or (() if has_default else usable)) for name in names])
    is_goal[[RATING_CODE, PURCHASE_CODE]] |= not asked
    kinds = Kinds(timelines.kinds, is_goal)
    return Goal(kinds, ratings.scale_in_use.liked if ratings.count else np.inf)


def first_worths(timelines: Timelines, goal: Goal) -> Floats:
    """By code: the root of the share of a kind's pairs of user and movie that reach the goal.

    A goal is worth 1. A dislike, and any kind with no events, has its default.
    """
    worths = np.pad(DEFAULT_WORTHS, (0, len(timelines.kinds) - len(DEFAULT_WORTHS)), "edge")
    if timelines.kind_counts[OTHER_CODE:].any() or timelines.kind_counts[PURCHASE_CODE]:
        pairs, reaching = np.sum(list(timelines.users.map(_conversions, goal)), axis=0)
        measured = (pairs > 0) & (np.arange(len(pairs)) > DISLIKE_CODE)
        worths[measured] = np.maximum(np.sqrt(reaching[measured] / pairs[measured]), _LEAST_WORTH)
    return worths


def _conversions(shard: TimelineShard, goal: Goal) -> Ints:
    """For each code: how many pairs have it, and how many of those reach the goal."""
    pairs, size = shard.pairs(), len(goal.kinds.names)
    distinct, codes = np.divmod(np.unique(pairs * size + shard.kinds), size)
    reaches = np.isin(distinct, pairs[goal.is_reached(shard)])
    return np.array([np.bincount(own, minlength=size) for own in (codes, codes[reaches])])
