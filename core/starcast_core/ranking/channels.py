"""*Channels*: cheap models, each of which gives every movie a score for any history."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Array, Floats, Ints, starts_of
from starcast_core.ranking.links import NO_LINKS, Links

WINDOW = 1000
"""The most movies of a history that any channel reads: the latest ones."""

_FACTOR_LENGTH = 0.4

_NORM_FLOOR = 0.05
"""`Channels.norm_floors`, as a share of the squared norm of a well-linked source."""


class Method(IntEnum):
    """How a channel scores. The first six can propose candidates, and the rest only judge them."""

    MOVIE_LINKS = 0
    """By the links from the user's movies."""
    PERIOD_LINKS = 1
    """By the links from the period in which the list is asked for."""
    GENRE_LINKS = 2
    """By the links from the genres that most of the user's liked movies have."""
    ATTRIBUTE_LINKS = 3
    """By the links from the features of the user's attributes."""
    LOOKED_AT = 4
    """By the user's own interest in the movie, if they do not have it yet."""
    HAD = 5
    """The same if they do."""
    FACTORS = 6
    """By the product of its factors with those of the user's movies."""
    CONTENT = 7
    """By its mean content similarity to the user's movies."""
    TRENDING = 8
    """By `Movies.trending`, whoever the user is."""
    COLD_LINKS = 9
    """By the links from the user's movies to cold ones. It adds to their content similarity."""


TASTE_WEIGHTS = np.array([-0.4, 0.1, 0.6, 1.0, 1.2], np.float32)
SEQUENCE_WEIGHTS = np.array([-0.1, 0.6, 0.9, 1.0, 1.0], np.float32)
"""What a rating feeds a channel, by its level: one of what is liked, or of what comes next."""


def decaying(places: float, lasting: float = 0, window: int | None = None) -> Floats:
    """Weights for a history's movies, the latest first, that fall to 1 / e over so many places.

    A share of each is `lasting`. By default they end where they no longer matter.
    """
    ages = np.arange(window or (WINDOW if lasting else int(3 * places) + 1))
    return (lasting + (1 - lasting) * np.exp(-ages / places)).astype(np.float32)


class Factors(NamedTuple):
    """A low-rank model: a source's factors, times a target's, are what the one adds to the other.

    Only the movies with the most users have any. Each is a byte, times its row's scale.
    """

    rows: Ints
    """Each movie's row in the others, or UNKNOWN."""
    values: Array
    """Shape: (2, rows, rank): as sources, and as targets. The rank is a multiple of 32."""
    scales: Floats
    """Shape: (2, rows)."""

    @classmethod
    def of(cls, rows: Ints, sources: Floats, targets: Floats) -> Factors:
        """Both sides are scaled to rows of about _FACTOR_LENGTH, which suits a blend."""
        both = np.array([sources, targets], np.float32)
        lengths = np.linalg.norm(both, axis=(1, 2))[:, None] / max(len(sources), 1) ** 0.5
        steps = np.abs(both).max(axis=2) / 127 + 1e-20
        scales = steps * _FACTOR_LENGTH / (lengths + 1e-12)
        return cls(
            rows, np.rint(both / steps[..., None]).astype(np.int8), scales.astype(np.float32)
        )


NO_FACTORS = Factors(
    np.zeros(0, np.int32), np.zeros((2, 0, 0), np.int8), np.zeros((2, 0), np.float32)
)


class Blends(NamedTuple):
    """A channel's weight in the *blend*, the sum of channels that chooses candidates, by use."""

    same_visit: float = 0
    new_visit: float = 0
    no_taste: float = 0
    """For a user who has shown no liking for anything."""
    similar: float = 0
    """For the movies that are like one movie."""


SAME_VISIT, NEW_VISIT, NO_TASTE, SIMILAR = range(len(Blends._fields))

USE_OF_VISIT = {"same": SAME_VISIT, "new": NEW_VISIT}


class Channel(NamedTuple):
    """One channel, as it is fitted. Several may read the same `links`, each in its own way."""

    name: str
    method: Method
    blends: Blends
    """Those of visits are where tuning starts."""
    links: Links = NO_LINKS
    """Each source's are in descending order of magnitude."""
    recency: Floats = decaying(1, window=1)
    """What the latest movie of a history is multiplied by, then the one before, and so on."""
    level_weights: Floats = TASTE_WEIGHTS
    budget: int = 1000
    """About the most links that it follows for one list, which bounds its time."""
    factors: Factors = NO_FACTORS
    """Those of all channels have the same `rows`."""


class Channels(NamedTuple):
    """All channels side by side, as they are stored and served. See `Channel`."""

    methods: Ints
    links: Links
    first_sources: Ints
    """Where each channel's sources begin in `links`."""
    recency: Floats
    """Shape: (channels, WINDOW)."""
    level_weights: Floats
    """Shape: (channels, levels)."""
    budgets: Ints
    factor_rows: Ints
    factors: Array
    """The `values` of all factors, end to end."""
    factor_scales: Floats
    """Shape: (models, 2, rows)."""
    factor_places: Ints
    """Each channel's model, where its values begin, and its rank. Shape: (channels, 3)."""
    norm_floors: Floats
    """Scores are divided by about their length as a vector, so that the blend suits any history.
    This is added to its square, so that faint links stay faint."""
    blends: Floats
    """Shape: (uses, channels)."""

    @classmethod
    def of(cls, channels: Sequence[Channel]) -> Channels:
        distinct = {id(channel.links): channel.links for channel in channels}
        firsts = starts_of([len(links.spans) for links in distinct.values()])
        first_of = dict(zip(distinct, firsts.tolist(), strict=False))
        return cls(
            np.array([channel.method for channel in channels], np.int32),
            Links.stacked(list(distinct.values())),
            np.array([first_of[id(channel.links)] for channel in channels], np.int32),
            np.array([np.pad(own.recency, (0, WINDOW - len(own.recency))) for own in channels]),
            np.array([channel.level_weights for channel in channels], np.float32),
            np.array([channel.budget for channel in channels], np.int32),
            *_joined([channel.factors for channel in channels]),
            np.array([_norm_floor(channel.links) for channel in channels], np.float32),
            np.array([channel.blends for channel in channels], np.float32).T.copy(),
        )


def _joined(each: Sequence[Factors]) -> tuple[Ints, Array, Floats, Ints]:
    """The four fields of `Channels` that hold these factors."""
    models = list({id(own): own for own in each if own is not NO_FACTORS}.values()) or [NO_FACTORS]
    starts = starts_of([own.values.size for own in models])
    places = {id(own): (at, starts[at], own.values.shape[2]) for at, own in enumerate(models)}
    return (
        models[0].rows,
        np.concatenate([own.values.ravel() for own in models]),
        np.array([own.scales for own in models]),
        np.array([places.get(id(own), (0, 0, 0)) for own in each], np.int64),
    )


def _norm_floor(links: Links) -> float:
    norms = links.squared_norms[links.squared_norms > 0]
    return _NORM_FLOOR * float(np.quantile(norms, 0.9)) + 1e-12 if len(norms) else 1.0
