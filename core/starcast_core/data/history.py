"""What users have rated."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.data.user_arrays import UserArray


class History(NamedTuple):
    """One user's ratings, oldest first: each one's movie row, value and timestamp.

    A movie may be UNKNOWN, and a timestamp NO_TIME.
    """

    movies: Ints
    ratings: Floats
    times: Ints


NO_HISTORY = History(np.empty(0, np.int32), np.empty(0, np.float32), np.empty(0, np.int64))


@dataclass(frozen=True, eq=False)
class Histories:
    """Every user's history, end to end. That of user `u` is at `starts[u] : starts[u + 1]`."""

    starts: Ints
    movies: Ints
    ratings: Floats
    times: Ints

    def __getitem__(self, user: int) -> History:
        if user == UNKNOWN:
            return NO_HISTORY
        span = slice(self.starts.item(user), self.starts.item(user + 1))
        return History(self.movies[span], self.ratings[span], self.times[span])

    def user_arrays(self) -> list[UserArray]:
        return [
            UserArray(values, self.starts) for values in (self.movies, self.ratings, self.times)
        ]
