"""What users have rated, and the events in which they showed an interest or a dislike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Array, Floats, Ints, read_only, starts_of
from starcast_core.data.times import NO_TIME
from starcast_core.data.user_arrays import UserArray


class History(NamedTuple):
    """One user's ratings, oldest first: each one's movie row, value and timestamp.

    A movie may be UNKNOWN, and a timestamp NO_TIME.
    """

    movies: Ints
    ratings: Floats
    times: Ints


class EventHistory(NamedTuple):
    """The same for their events, with the code of each one's kind. A movie may come many times."""

    movies: Ints
    kinds: Ints
    times: Ints


_NO_MOVIES, _NO_TIMES = np.empty(0, np.int32), np.empty(0, np.int64)
NO_HISTORY = read_only(History(_NO_MOVIES, np.empty(0, np.float32), _NO_TIMES))
NO_EVENTS = read_only(EventHistory(_NO_MOVIES, np.empty(0, np.uint8), _NO_TIMES))


def latest_time(history: History, events: EventHistory) -> int:
    """Of a user's ratings and events, or NO_TIME."""
    return max(
        history.times.item(-1) if len(history.times) else NO_TIME,
        events.times.item(-1) if len(events.times) else NO_TIME,
    )


@dataclass(frozen=True, eq=False)
class Histories:
    """Users' histories, end to end. That of user `u` is at `starts[u] : starts[u + 1]`.

    It is empty for UNKNOWN, and for any user whose row lies past those of `starts`.
    """

    starts: Ints
    movies: Ints
    ratings: Floats
    times: Ints

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, user: int) -> History:
        if not 0 <= user < len(self.starts) - 1:
            return NO_HISTORY
        span = slice(self.starts.item(user), self.starts.item(user + 1))
        return History(self.movies[span], self.ratings[span], self.times[span])

    def user_arrays(self) -> list[UserArray]:
        return [
            UserArray(values, self.starts) for values in (self.movies, self.ratings, self.times)
        ]


@dataclass(frozen=True, eq=False)
class EventHistories:
    """Users' events, laid out as `Histories` are."""

    starts: Ints
    movies: Ints
    kinds: Ints
    times: Ints

    def __getitem__(self, user: int) -> EventHistory:
        if not 0 <= user < len(self.starts) - 1:
            return NO_EVENTS
        span = slice(self.starts.item(user), self.starts.item(user + 1))
        return EventHistory(self.movies[span], self.kinds[span], self.times[span])

    def user_arrays(self) -> list[UserArray]:
        return [UserArray(values, self.starts) for values in (self.movies, self.kinds, self.times)]


NO_EVENT_HISTORIES = EventHistories(np.zeros(1, np.int64), *NO_EVENTS)


def end_to_end(users: Sequence[tuple[History, EventHistory]]) -> tuple[Histories, EventHistories]:
    """Some users' ratings and events, in which each user's row is their position here."""

    def columns(
        empty: History | EventHistory, parts: Sequence[History | EventHistory]
    ) -> list[Array]:
        starts = starts_of([len(own.movies) for own in parts])
        return [starts, *map(np.concatenate, zip(empty, *parts, strict=True))]

    return (
        Histories(*columns(NO_HISTORY, [history for history, _ in users])),
        EventHistories(*columns(NO_EVENTS, [events for _, events in users])),
    )
