"""*Examples*: the candidates of some moments, with which of them the user went on to want."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints
from starcast_core.ranking.lister import Lister
from starcast_core.ranking.queries import CANDIDATES
from starcast_training.ranking.moments import Moments

SAMPLED, _MOST_WANTED = 32, 12
"""The network learns from so many candidates of a moment, at most so many of them wanted."""

_SAMPLING_ODDS = (np.arange(CANDIDATES, dtype=np.float32) + 8) ** -0.7
"""Of an unwanted candidate, by its place in the first stage."""

_BLOCK = 128

Wanted = Literal["scores", "features", "sample"]
"""Of each candidate: its channels' scores, its features, or those for only SAMPLED of them."""


class Examples(NamedTuple):
    """Shapes begin with (moments, candidates), but that of `users` is (moments,)."""

    values: Floats
    gains: Floats
    offsets: Floats
    """To add to a candidate's log odds: the log of how many it stands for, or very low for none."""
    users: Ints

    @classmethod
    def joined(cls, parts: Sequence[Examples]) -> Examples:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: Array | slice) -> Examples:
        return Examples._make(column[which] for column in self)


def examples_of(lister: Lister, moments: Moments, wanted: Wanted) -> Examples:
    """Those of the moments that have a candidate which the user went on to want."""
    selection, parts = lister.everything(), []
    random = np.random.default_rng(len(moments.users))
    for start in range(0, max(len(moments.users), 1), _BLOCK):
        block = moments.take(slice(start, start + _BLOCK))
        rows, scores, features = lister.candidates(block.queries, selection)
        offsets = np.where(rows == UNKNOWN, np.float32(-1e4), np.float32(0))
        found = Examples(
            scores if wanted == "scores" else features, block.gains(rows), offsets, block.users
        )
        useful = found.gains.any(axis=1).nonzero()[0]
        found = _sampled(found, useful, random) if wanted == "sample" else found.take(useful)
        parts.append(
            found if wanted == "scores" else found._replace(values=found.values.astype(np.float16))
        )
    return Examples.joined(parts)


def quality_of_lists(lister: Lister, moments: Moments) -> tuple[Floats, Ints]:
    """As `quality`, for every moment's list. Also each one's user."""
    rows = lister.lists(moments.queries, lister.everything(), CANDIDATES).rows
    gains = moments.gains(rows) @ (1 / np.log2(np.arange(CANDIDATES) + 2))
    return gains / np.sqrt(moments.weights.sum(axis=1).clip(min=1e-9)), moments.users


def _sampled(whole: Examples, moments: Ints, random: np.random.Generator) -> Examples:
    """SAMPLED candidates of each moment, by priority sampling (Duffield and others, 2007)."""
    gains, offsets = whole.gains[moments], whole.offsets[moments]
    draws, is_wanted = random.random(gains.shape, np.float32), gains > 0
    wanted_share = _MOST_WANTED / is_wanted.sum(axis=1, keepdims=True).clip(min=_MOST_WANTED)
    is_drawn = np.where(is_wanted, draws, 1).argsort(axis=1).argsort(axis=1) < _MOST_WANTED
    keys = np.where(is_wanted, np.where(is_drawn, -1, np.inf), draws / _SAMPLING_ODDS - offsets)
    order = keys.argpartition(SAMPLED, axis=1)
    chances = np.minimum(np.take_along_axis(keys, order[:, SAMPLED, None], 1) * _SAMPLING_ODDS, 1)
    chances = np.where(is_wanted, wanted_share, chances).astype(np.float32)
    each, kept = np.arange(len(moments))[:, None], order[:, :SAMPLED]
    gains, offsets = (gains / chances)[each, kept], (offsets - np.log(chances))[each, kept]
    return Examples(whole.values[moments[:, None], kept], gains, offsets, whole.users[moments])


def quality(odds: Floats, examples: Examples) -> Floats:
    """For each moment, the discounted gain of its candidates in the order of these odds.

    Unlike NDCG@10 it has no cut-off, so it tells good from better on few moments.
    """
    moments, wanted = examples.gains.nonzero()
    odds = odds + examples.offsets - np.arange(odds.shape[1], dtype=np.float32) * np.float32(1e-7)
    places = (odds[moments] > odds[moments, wanted, None]).sum(axis=1)
    discounted = examples.gains[moments, wanted] / np.log2(places + 2)
    return np.bincount(moments, discounted, len(odds)) / np.sqrt(examples.gains.sum(axis=1))


def standard_errors(differences: Floats, users: Ints) -> float:
    """How many of them the mean of these lies above 0, taking each user's as one draw."""
    _, groups = np.unique(users, return_inverse=True)
    totals = np.bincount(groups, differences)
    return (
        float(totals.sum() / (np.linalg.norm(totals - totals.mean()) + 1e-9))
        if len(totals) > 1
        else 0
    )
