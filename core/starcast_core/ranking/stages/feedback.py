"""From a user's ratings and events to *feedback*: one entry for each movie, the latest first."""

from typing import Any

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints
from starcast_core.data.events import DISLIKE_CODE, RATING_CODE
from starcast_core.data.history import EventHistory, History
from starcast_core.data.times import DAY, NO_TIME, VISIT_GAP
from starcast_core.kernels.best import place_of, score_of
from starcast_core.kernels.compiling import step
from starcast_core.ranking.channels import WINDOW
from starcast_core.ranking.kinds import DISLIKED, HATED, LIKED, NEUTRAL
from starcast_core.ranking.stages.arrays import (
    MOST_STOOD_IN_FOR,
    STAND_INS,
    Contents,
    Feedback,
    Reading,
    Tally,
    Taste,
)
from starcast_core.ranking.stages.sums import nearest_warm

EVENT_WINDOW = 2000
"""How many of a user's latest events shape their list. Earlier ones only say what they have."""

_UNDECIDED = -1

_GOAL_DAYS, _OTHER_DAYS = (14.0, 90.0, 1e9), (2.0, 14.0, 90.0)
"""Over so many days, an event's weight falls to a quarter."""

_LASTING_INTEREST = 0.1
"""The share of a goal's interest that stays, however old it is."""

_RECENT = 30
"""How many of the latest movies `Taste.liked_share` is taken over."""

_GENRE_WINDOW, _FEWEST_LIKED, _CLEAR_SHARE = 100, 3, 0.8
"""A genre is a clear taste if, of the liked among so many latest movies, this share have it."""


@step
def read_history(
    query: Any, history: History, events: EventHistory, reading: Reading, feedback: Feedback
) -> int:
    """Fill in the entries, and return how many there are. `forget` undoes it."""
    rating, event, count, latest = query.rating_stop - 1, query.event_stop - 1, 0, NO_TIME
    while rating >= query.first_rating or event >= query.first_event:
        if event < query.first_event or (
            rating >= query.first_rating and history.times[rating] > events.times[event]
        ):
            movie, time, value = (
                history.movies[rating],
                history.times[rating],
                history.ratings[rating],
            )
            kind, is_read, rating = RATING_CODE, True, rating - 1
        else:
            movie, time, value = events.movies[event], events.times[event], np.float32(0)
            kind, is_read = int(events.kinds[event]), query.event_stop - event <= EVENT_WINDOW
            event -= 1
        if movie == UNKNOWN:
            continue
        latest = max(latest, time)
        days = min((latest - time) / DAY, 1e4)
        if feedback.entry_of[movie] == 0 and is_read and count < WINDOW:
            _begin(feedback.entries[count], movie, count, days)
            feedback.entry_of[movie] = count = count + 1
        if feedback.entry_of[movie] > 0:
            entry = feedback.entries[feedback.entry_of[movie] - 1]
            entry.is_had |= reading.bars[kind]
            _decide(entry, kind, value, reading.worths)
            if kind > DISLIKE_CODE and is_read:
                _count_event(entry, reading.is_goal[kind], reading.worths[kind], time, days)
        elif reading.bars[kind]:
            feedback.entry_of[movie] = -1
    return count


@step
def forget(query: Any, history: History, events: EventHistory, entry_of: Ints) -> None:
    for movie in history.movies[query.first_rating : query.rating_stop]:
        entry_of[max(movie, 0)] = 0
    for movie in events.movies[query.first_event : query.event_stop]:
        entry_of[max(movie, 0)] = 0


@step
def is_had(feedback: Feedback, movie: int) -> bool:
    position = feedback.entry_of[movie]
    return bool(position < 0 or (position > 0 and feedback.entries[position - 1].is_had))


@step
def _begin(entry: Any, movie: int, age: int, days: float) -> None:
    entry.movie, entry.age, entry.origin, entry.share, entry.days = movie, age, age, 1, days
    entry.kind, entry.rating, entry.is_had, entry.interest = _UNDECIDED, 0, False, 0
    entry.goal_time = 2**62
    for rate in range(len(_GOAL_DAYS)):
        entry.goals[rate] = entry.others[rate] = 0


@step
def _decide(entry: Any, kind: int, rating: float, worths: Floats) -> None:
    """The latest rating or dislike speaks for a movie, or else the event of the highest worth."""
    if entry.kind == _UNDECIDED or (
        entry.kind > DISLIKE_CODE and (kind <= DISLIKE_CODE or worths[kind] > worths[entry.kind])
    ):
        entry.kind, entry.rating = kind, rating


@step
def _count_event(entry: Any, is_goal: bool, worth: float, time: int, days: float) -> None:
    if not is_goal:
        for rate in range(len(_OTHER_DAYS)):
            entry.others[rate] += worth / (1 + days / _OTHER_DAYS[rate]) ** 2
    elif entry.goal_time - time > VISIT_GAP:
        entry.goal_time = time
        for rate in range(len(_GOAL_DAYS)):
            entry.goals[rate] += 1 / (1 + days / _GOAL_DAYS[rate]) ** 2


@step
def judge(
    query: Any, history: History, events: EventHistory, entries: Array, bounds: Floats
) -> Taste:
    """Give each entry its level and its interest, and sum the user up.

    A middling rating counts as a dislike if it lies a star or more below the user's own mean.
    """
    ratings, total = query.rating_stop - query.first_rating, 0.0
    for rating in history.ratings[query.first_rating : query.rating_stop]:
        total += rating
    mean, liked, recently_liked = total / max(ratings, 1), 0, 0
    for entry in entries:
        entry.level = HATED if entry.kind == DISLIKE_CODE else LIKED
        if entry.kind == RATING_CODE:
            entry.level = 0
            for bound in bounds:
                entry.level += entry.rating > bound
            if entry.level == NEUTRAL and entry.rating <= mean - star_of(bounds):
                entry.level = DISLIKED
        if entry.level >= NEUTRAL:
            liked, recently_liked = liked + 1, recently_liked + (entry.age < _RECENT)
            interest = entry.goals[1] + _LASTING_INTEREST * entry.goals[2] + entry.others[2]
            entry.interest = np.log1p(interest) if interest > 0 else 0
    share = max(recently_liked, 0.1 * (liked > 0)) / max(min(len(entries), _RECENT), 1)
    visit = _visit_length(history.times[query.first_rating : query.rating_stop])
    visit += _visit_length(events.times[query.first_event : query.event_stop])
    length = ratings + query.event_stop - query.first_event
    return Taste(len(entries), length, mean, ratings, share, visit)


@step
def star_of(level_bounds: Floats) -> float:
    """How far apart two levels are on the scale."""
    return float(level_bounds[2] - level_bounds[1])


@step
def _visit_length(times: Ints) -> int:
    length = min(len(times), 1)
    while length < min(len(times), WINDOW) and times[-length] - times[-length - 1] <= VISIT_GAP:
        length += 1
    return length


@step
def find_clear_tastes(entries: Array, genre_bits: Array, shares: Floats) -> None:
    """Fill in `Feedback.genre_shares`."""
    shares[:] = 0
    liked = 0
    for entry in entries[:_GENRE_WINDOW]:
        if entry.level >= LIKED and entry.movie < len(genre_bits):
            bits, genre, liked = genre_bits[entry.movie], 0, liked + 1
            while bits >> genre:
                shares[genre] += (bits >> genre) & 1
                genre += 1
    for genre in range(len(shares)):
        is_clear = liked >= _FEWEST_LIKED and shares[genre] >= _CLEAR_SHARE * liked
        shares[genre] = shares[genre] / liked if is_clear else 0


@step
def add_stand_ins(
    entries: Array,
    count: int,
    contents: Contents,
    counts: Ints,
    tallies: tuple[Tally, Tally],
    heap: Ints,
) -> int:
    """Add entries for the warm movies most like each cold one. Return how many entries there are.

    They follow the first `count`, which are the user's own.
    """
    total, cold = count, 0
    for origin in range(count):
        movie = entries[origin].movie
        if cold < MOST_STOOD_IN_FOR and (movie >= len(counts) or counts[movie] == 0):
            cold += 1
            found = nearest_warm(heap[:STAND_INS], movie, contents, counts, tallies[0], tallies[1])
            for key in heap[:found]:
                entry = entries[total]
                entry.movie, entry.age, entry.origin = place_of(key), origin, origin
                entry.share = min(score_of(key), 1) / STAND_INS
                total += 1
    return total
