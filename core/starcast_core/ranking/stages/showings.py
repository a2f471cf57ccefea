"""How often a user was shown some movies, and ignored them."""

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.data.history import EventHistory, History
from starcast_core.data.impressions import HALF_LIFE, MAX_AGE, Impressions
from starcast_core.kernels.compiling import kernel_of_steps, step
from starcast_core.ranking.stages.proposing import release_candidates


@kernel_of_steps
def count_ignored(
    rows: Ints,
    history: History,
    events: EventHistory,
    impressions: Impressions,
    moment: int,
    slots: Ints,
    heeded: Ints,
    counts: Floats,
) -> None:
    """Add up each row's showings since the user's latest rating or event on it. They fade with age.

    `slots` is that of `Candidates`. `heeded` is working space, and it and `counts` are by slot.
    """
    for slot, movie in enumerate(rows):
        slots[movie] = slot
    heeded[:] = moment - MAX_AGE
    _note_latest(history.movies, history.times, moment - MAX_AGE, slots, heeded)
    _note_latest(events.movies, events.times, moment - MAX_AGE, slots, heeded)
    for at, movie in enumerate(impressions.movies):
        time = impressions.times[at]
        if movie != UNKNOWN and slots[movie] < len(rows) and time > heeded[slots[movie]]:
            fading = np.exp2(np.float32(min(time - moment, 0) / HALF_LIFE))
            counts[slots[movie]] += impressions.showings[at] * fading
    release_candidates(rows, slots)


@step
def _note_latest(movies: Ints, times: Ints, since: int, slots: Ints, latest: Ints) -> None:
    at = len(movies) - 1
    while at >= 0 and times[at] > since:
        if movies[at] != UNKNOWN:
            latest[slots[movies[at]]] = max(latest[slots[movies[at]]], times[at])
        at -= 1
