"""How ratings and events are read: the levels of ratings, and the kinds of event."""

from dataclasses import dataclass

import numpy as np

from starcast_core.arrays import Floats, Mask
from starcast_core.data.events import DISLIKE_CODE, FIXED_KINDS, PURCHASE_CODE, RATING_CODE
from starcast_core.data.scale import Scale

HATED, DISLIKED, NEUTRAL, LIKED, LOVED = range(5)
"""A rating's *level*: the stars that it would have on a scale of five, less one."""


def level_bounds(scale: Scale | None) -> Floats:
    """The four ratings that divide a scale into levels. With no scale, every rating is NEUTRAL."""
    if scale is None:
        return np.array([-1e30, -1e30, 1e30, 1e30], np.float32)
    return np.array([scale.low + scale.width * eighths / 8 for eighths in (1, 3, 5, 7)], np.float32)


@dataclass(frozen=True, eq=False)
class Kinds:
    """The kinds of event that a run tells apart. Each array has one value for each code."""

    names: list[str]
    is_goal: Mask
    """What lists should lead to. At RATING_CODE, that is a rating that counts as liked."""

    def bars(self) -> Mask:
        """Whether each kind means that the user already has the movie, so that it is not listed."""
        bars = self.is_goal.copy()
        bars[[RATING_CODE, DISLIKE_CODE, PURCHASE_CODE]] = True
        return bars


DEFAULT_KINDS = Kinds(list(FIXED_KINDS), np.array([True, False, True, False]))

DEFAULT_WORTHS = np.array([0, -0.4, 1, 0.3], np.float32)
"""An event's *worth* is what it says of taste, where a liked rating says 1. These are by code, for
FIXED_KINDS. A rating has none: its level counts."""
