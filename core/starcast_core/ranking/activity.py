"""When users turned to each movie, which is what the charts of trending and new movies rest on."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.data.events import DISLIKE_CODE
from starcast_core.data.history import EventHistories, Histories
from starcast_core.data.times import DAY, LATEST, NO_TIME
from starcast_core.ranking.kinds import NEUTRAL
from starcast_core.ranking.ranker import Ranker

HALF_LIFE = 2 * DAY
"""By it, the top 10 foretells the next day within 4% of the best half-life's, on Online Retail and
on MovieTweetings."""

_HORIZON = 12 * HALF_LIFE
"""What is older than this counts for too little to matter."""

_ENTRIES_AT_ONCE = 1 << 22


class Activity(NamedTuple):
    """The arrays have the shape (movies,)."""

    recent_users: Floats
    """How many users showed an interest in each, in which each counts by `weights_at`."""
    latest: int
    """The time as of which they are counted: that of the latest interest."""
    debuts: Ints
    """The time of each one's first rating or event, or LATEST if it has none."""

    @classmethod
    def of(cls, histories: Histories, events: EventHistories, ranker: Ranker, now: int) -> Activity:
        size = len(ranker.movies.counts)
        debuts, latest = np.full(size, LATEST), NO_TIME
        for own, block, is_interest in _blocks(histories, events, ranker):
            np.minimum.at(debuts, own.movies[block], own.times[block])
            latest = int(own.times[block].max(initial=latest, where=is_interest))
        latest = min(latest, now)

        recent = [np.empty((2, 0), np.int64)]
        for own, block, is_interest in _blocks(histories, events, ranker):
            is_recent = own.times[block] > max(latest - _HORIZON, NO_TIME)
            at = block.start + (is_interest & is_recent).nonzero()[0]
            pairs = (own.starts.searchsorted(at, "right") - 1) * size + own.movies[at]
            recent.append(np.array([pairs, own.times[at]]))
        pairs, times = np.hstack(recent)
        distinct, numbers = np.unique(pairs, return_inverse=True)
        weights = np.zeros(len(distinct))
        np.maximum.at(weights, numbers, weights_at(latest, times))
        return cls(np.bincount(distinct % size, weights, size).astype(np.float32), latest, debuts)


def weights_at(moment: int, times: Any) -> Any:
    """What an interest at each of these times counts for: 1, halved for each HALF_LIFE since."""
    return np.exp2(np.minimum(times - moment, 0) / HALF_LIFE)


def shows_interest(ratings: Any, ranker: Ranker) -> Any:
    """Whether each rating is middling, or better."""
    return ratings > ranker.level_bounds[NEUTRAL - 1]


def _blocks(
    histories: Histories, events: EventHistories, ranker: Ranker
) -> Iterator[tuple[Histories | EventHistories, slice, Mask]]:
    """Each stretch of the ratings and of the events, and which of its entries show an interest."""
    for own in histories, events:
        for start in range(0, len(own.movies), _ENTRIES_AT_ONCE):
            block = slice(start, start + _ENTRIES_AT_ONCE)
            if own is histories:
                yield own, block, shows_interest(histories.ratings[block], ranker)
            else:
                yield own, block, events.kinds[block] != DISLIKE_CODE
