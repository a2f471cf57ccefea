"""The fitted model behind every list. `lister.py` makes lists from it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Array, Floats, Ints
from starcast_core.data.catalogue import Catalogue
from starcast_core.data.times import DAY, NO_TIME
from starcast_core.features.encoders import Encoder
from starcast_core.network import Network
from starcast_core.ranking.channels import Channels
from starcast_core.ranking.content import Content
from starcast_core.ranking.kinds import Kinds
from starcast_core.ranking.sequels import find_originals

MAX_GENRES = 63
"""A clear taste is kept for so many genres: those with the most movies."""

_ARCHIVE_AGE = 365 * DAY


class Movies(NamedTuple):
    """What lists know of each of the run's movies, whoever asks. Shapes begin with (movies,)."""

    counts: Ints
    """How many users each has. With none, it is *cold*."""
    trending: Floats
    """How popular and well liked each is now, from 0 to 1."""
    order: Ints
    """Their rows by `trending`, and then by predicted rating. It decides what scores leave tied."""
    places: Ints
    """Each one's position in `order`."""
    genre_bits: Array
    """A bit for each of its genres: see `genre_bits`."""
    originals: Ints
    """The movie to which each is the sequel, or UNKNOWN."""
    statistics: Floats
    """Such as its log popularity, for the network. Shape: (movies, statistics)."""

    @classmethod
    def of(cls, catalogue: Catalogue) -> Movies:
        """As if nobody had any of them."""
        zeros, rows = (
            np.zeros(len(catalogue), np.float32),
            np.arange(len(catalogue), dtype=np.int32),
        )
        described = genre_bits(catalogue), find_originals(catalogue)
        return cls(zeros.astype(np.int32), zeros, rows, rows, *described, zeros[:, None])

    def with_popularity(self, counts: Array, trending: Floats, statistics: Floats) -> Movies:
        """The same, with these fields. `trending` may have any scale."""
        trending = (trending / max(float(trending.max()), 1e-12)).astype(np.float32)
        described = self.genre_bits, self.originals, statistics.astype(np.float32)
        order, places = _ordered(trending)
        return Movies(counts.astype(np.int32), trending, order, places, *described)


class Trends(NamedTuple):
    """How popular each movie was at the start of each *period*: a stretch of the data's time."""

    starts: Ints
    """When each period but the first begins. The last begins just after the data's end."""
    levels: Array
    """Log counts of recent entries, a byte each. Shape: (periods, movies, trends)."""
    usual_absence: int
    """Seconds within which nine in ten returning users came back."""

    @classmethod
    def none(cls) -> Trends:
        return cls(np.zeros(0, np.int64), np.zeros((1, 0, 0), np.uint8), 0)

    def time_of_return(self, latest: int, now: int) -> int:
        """When a new visit takes place, for a user whose latest entry has this time.

        That is now, unless the data is an archive, whose users come back as they used to.
        """
        is_archive = len(self.starts) and now - self.starts.item(-1) > _ARCHIVE_AGE
        return latest + self.usual_absence if is_archive and latest != NO_TIME else now


@dataclass(frozen=True, eq=False)
class Ranker:
    """Channels propose candidates, a network orders them, and guards have the last word."""

    channel_names: list[str]
    channels: Channels
    network: Network
    """From a candidate's features, to what is added to the log odds that the blend gives it."""
    network_weights: Floats
    """For each use of `Blends`. At 0, the blend alone orders the candidates."""
    movies: Movies
    trends: Trends
    content: Content
    user_encoders: dict[str, Encoder]
    """Of the users' attributes that shape a first list. Their features lie side by side."""
    kinds: Kinds
    worths: Floats
    """Of each kind of event, by its code."""
    level_bounds: Floats
    """A rating's level is the number of these that lie below it."""
    baskets: Channels | None = None
    """Of what goes with some movies. None if no visit reached a goal event on several."""

    def with_ties_by(self, ratings: Floats) -> Ranker:
        """The same, with equally trending movies in the order of these predicted ratings."""
        order, places = _ordered(ratings, self.movies.trending)
        return replace(self, movies=self.movies._replace(order=order, places=places))


def genre_bits(catalogue: Catalogue) -> Array:
    """For each movie, an int64 with bit `g` set if it has the `g`th commonest genre."""
    names = catalogue.commonest_genres(MAX_GENRES, np.ones(len(catalogue)))
    bits = np.zeros(len(catalogue), np.int64)
    for bit, has_genre in enumerate(catalogue.genre_flags(names).T[:-1]):
        bits[has_genre] |= 1 << bit
    return bits


def _ordered(*keys: Floats) -> tuple[Ints, Ints]:
    """`Movies.order` and `places`, for descending keys of which the last counts first."""
    order = np.lexsort([-key for key in keys]).astype(np.int32)
    return order, order.argsort().astype(np.int32)
