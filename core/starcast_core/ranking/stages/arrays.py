"""What the stages read, and the working arrays through which they hand on their results."""

from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Array, Floats, Ints, Mask
from starcast_core.ranking.channels import WINDOW
from starcast_core.ranking.content import ContentIndex
from starcast_core.ranking.links import Links
from starcast_core.ranking.queries import CANDIDATES
from starcast_core.ranking.ranker import MAX_GENRES

STAND_INS, MOST_STOOD_IN_FOR = 3, 10
"""A cold movie of a history borrows the links of so many warm ones. The latest so many do."""

MAX_ENTRIES = WINDOW + STAND_INS * MOST_STOOD_IN_FOR

ENTRY = np.dtype(
    [
        ("movie", "i4"),
        ("age", "i4"),  # How many later movies the history has.
        ("origin", "i4"),  # Its own position or, for a stand-in, that of the cold movie.
        ("share", "f4"),  # 1, or less for a stand-in.
        ("kind", "i4"),  # Of what speaks for it: its rating or dislike, or its best event.
        ("rating", "f4"),
        ("level", "i4"),
        ("is_had", "?"),
        ("days", "f4"),  # From its latest rating or event to the user's latest.
        ("goal_time", "i8"),  # Of the earliest goal counted so far.
        ("goals", "f4", 3),  # Visits with a goal event on it, at three rates of fading.
        ("others", "f4", 3),  # The worths of its other events, likewise.
        ("interest", "f4"),
    ],
    align=True,
)
"""One movie of a user's history, with all that they have said of it."""

INPUT = np.dtype([("source", "i4"), ("amount", "f4"), ("entry", "i4")])
"""What a channel is fed: a source, what its links are multiplied by, and the entry behind it."""


class Reading(NamedTuple):
    """How ratings and events are read. See `Ranker`, and `Kinds.bars`."""

    level_bounds: Floats
    worths: Floats
    is_goal: Mask
    bars: Mask


class Contents(NamedTuple):
    """The features of the run's movies, and of those added since, whose rows follow."""

    fitted: ContentIndex
    added: ContentIndex
    warm_by_feature: Links


class Taste(NamedTuple):
    """A summary of one user's feedback."""

    movies: int
    """How many entries they have."""
    length: int
    """Of the ratings and events behind those."""
    mean_rating: float
    ratings: int
    liked_share: float
    """Of their latest movies. It is 0 only if they like none at all."""
    visit_length: int
    """Ratings and events in their latest visit."""


class Feedback(NamedTuple):
    """One user's entries, the latest first."""

    entries: Array
    entry_of: Ints
    """By movie: 1 + its position in `entries`, -1 if they had it before those, and else 0."""
    genre_shares: Floats
    """Of their liked movies, for each genre that is a *clear taste* of theirs, and else 0."""


class Inputs(NamedTuple):
    """What each channel is fed. Shapes: (channels, MAX_ENTRIES) and (channels,)."""

    values: Array
    counts: Ints


class Tally(NamedTuple):
    """A sum for each movie, or each feature. Only the `touched` ones are read, and set back to 0,
    so the time that it takes does not grow with the catalogue."""

    totals: Floats
    touched: Ints

    @classmethod
    def of(cls, size: int) -> Tally:
        return cls(np.zeros(size + 1, np.float32), np.zeros(size + 2, np.int32))


class Memo(NamedTuple):
    """The first stage's sums for the last query, so that another list need not make them again.

    They are for the movies that `Workspace.of_movies` touched first, whose rows it still has.
    """

    totals: Floats
    """At OF_BLEND as the blend left them, and at WITH_COLD with those of cold movies."""
    counts: Ints
    """How many totals each has, or -1 if they are not kept. At ENTRIES, the query's entries."""


OF_BLEND, WITH_COLD, ENTRIES = range(3)


class Candidates(NamedTuple):
    """The movies that were proposed for one user, and what each stage finds of them."""

    rows: Ints
    """Shape: (CANDIDATES,)."""
    slots: Ints
    """By movie: its position in `rows`, or else one of as many spare slots that follow. With only
    one, each sum into it would wait for the last."""
    scores: Floats
    """From each channel. Shape: (channels + 1, CANDIDATES), of which the last row is the blend."""
    features: Floats
    """Shape: (features, CANDIDATES)."""
    odds: Floats
    """Their log odds, by which they are listed. Shape: (CANDIDATES,)."""


class Workspace(NamedTuple):
    """One thread's working arrays. Between lists, those over movies or features are blank."""

    feedback: Feedback
    inputs: Inputs
    candidates: Candidates
    of_movies: Tally
    of_features: Tally
    memo: Memo
    is_excluded: Mask
    spare: Floats
    """For any stage's own use."""

    @classmethod
    def of(cls, movies: int, content_features: int, channels: int, features: int) -> Workspace:
        shares = np.zeros(MAX_GENRES, np.float32)
        return cls(
            Feedback(np.zeros(MAX_ENTRIES, ENTRY), np.zeros(movies, np.int16), shares),
            Inputs(np.zeros((channels, MAX_ENTRIES), INPUT), np.zeros(channels, np.int32)),
            Candidates(
                np.zeros(CANDIDATES, np.int32),
                np.arange(movies).astype(np.uint8) | CANDIDATES,
                _aligned(channels + 1),
                _aligned(features),
                _aligned(1)[0],
            ),
            Tally.of(movies),
            Tally.of(content_features),
            Memo(np.zeros((2, movies + 1), np.float32), np.zeros(3, np.int64)),
            np.zeros(movies, np.bool_),
            _aligned(_SPARE_ROWS).ravel(),
        )


_SPARE_ROWS = 256
"""Enough for the units of the network."""


def _aligned(rows: int) -> Floats:
    """Zeros of the shape (rows, CANDIDATES), which begin on a cache line."""
    flat = np.zeros(rows * CANDIDATES + 16, np.float32)
    return flat[-flat.ctypes.data % 64 // 4 :][: rows * CANDIDATES].reshape(rows, CANDIDATES)
