"""The movies that each user was shown of late."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Ints, read_only
from starcast_core.data.times import DAY
from starcast_core.data.user_arrays import UserArray

MAX_AGE, MAX_IMPRESSIONS = 28 * DAY, 500
"""Older impressions have no effect, and nor have any before a user's latest so many."""

HALF_LIFE, MAX_SHOWINGS = 7 * DAY, 255


class Impressions(NamedTuple):
    """One user's: each one's movie row, its timestamp, and its value in whole `showings`."""

    movies: Ints
    times: Ints
    showings: Ints


NO_IMPRESSIONS = read_only(Impressions(*(np.empty(0, own) for own in ("i4", "i8", "u1"))))


@dataclass(frozen=True, eq=False)
class ImpressionHistories:
    """Users' impressions, laid out as `Histories` are."""

    starts: Ints
    movies: Ints
    times: Ints
    showings: Ints

    def __getitem__(self, user: int) -> Impressions:
        if not 0 <= user < len(self.starts) - 1:
            return NO_IMPRESSIONS
        span = slice(self.starts.item(user), self.starts.item(user + 1))
        return Impressions(self.movies[span], self.times[span], self.showings[span])

    def user_arrays(self) -> list[UserArray]:
        return [UserArray(own, self.starts) for own in (self.movies, self.times, self.showings)]


NO_IMPRESSION_HISTORIES = ImpressionHistories(np.zeros(1, np.int64), *NO_IMPRESSIONS)
