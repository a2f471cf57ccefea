"""What the network is told of each candidate. A stored network depends on this exact layout."""

from typing import Any

import numpy as np

from starcast_core.arrays import Array, Floats
from starcast_core.kernels.compiling import step
from starcast_core.ranking.channels import NEW_VISIT
from starcast_core.ranking.kinds import NEUTRAL
from starcast_core.ranking.queries import CANDIDATES
from starcast_core.ranking.ranker import Ranker
from starcast_core.ranking.stages.arrays import Candidates, Feedback, Taste

BLEND_ODDS = 0
"""The feature that is a candidate's log odds by the blend alone."""

_OWN_FEATURES, _USER_FEATURES = 9, 6

_RECENT_MOVIES, _RECENT_DECAY = 20, 0.85
"""The user's usual statistics are a mean over so many movies, each with this much less weight."""


def count_features(ranker: Ranker) -> int:
    of_scores = len(ranker.channels.methods) + 3  # With the blend's odds, its score and its best.
    of_movies: int = 3 * ranker.movies.statistics.shape[1] + ranker.trends.levels.shape[2]
    return of_scores + of_movies + _OWN_FEATURES + _USER_FEATURES


@step
def describe(
    query: Any,
    taste: Taste,
    feedback: Feedback,
    statistics: Floats,
    trends: Array,
    candidates: Candidates,
    count: int,
) -> None:
    """Fill in the features of the first `count` candidates. `trends` are the query's period's."""
    features, rows = candidates.features, candidates.rows[:count]
    for slot in range(CANDIDATES):
        features[BLEND_ODDS, slot] = candidates.odds[slot] if slot < count else 0
    at = 1 + _of_scores(candidates.scores, features[1:])
    features[at:] = 0
    at += _of_statistics(feedback.entries[: taste.movies], statistics, rows, features[at:])
    for slot, movie in enumerate(rows):
        if movie < len(trends):
            for rate in range(trends.shape[1]):
                features[at + rate, slot] = trends[movie, rate] * np.float32(1 / 32)
        if feedback.entry_of[movie] > 0:
            entry = feedback.entries[feedback.entry_of[movie] - 1]
            _of_own(entry, features[at + trends.shape[1] :], slot)
    _of_user(query, taste, feedback.entries[0].level, features[-_USER_FEATURES:])


@step
def _of_scores(scores: Floats, features: Floats) -> int:
    """The fourth root of each score, which tames large ones, and of the best blended one."""
    for channel in range(len(scores)):
        own, roots = scores[channel], features[channel]
        for slot in range(CANDIDATES):
            roots[slot] = np.copysign(np.sqrt(np.sqrt(abs(own[slot]))), own[slot])
    best = np.float32(0)
    for root in features[len(scores) - 1]:
        best = max(best, root)
    features[len(scores)] = best
    return len(scores) + 1


@step
def _of_statistics(entries: Array, statistics: Floats, rows: Array, features: Floats) -> int:
    """Each statistic, and how far it is from that of the user's latest movie, and their usual."""
    size, width = statistics.shape
    for column in range(width):
        latest, total, weights, weight = np.float32(0), 0.0, 1e-9, 1.0
        for entry in entries[:_RECENT_MOVIES]:
            if entry.movie < size:
                latest = statistics[entry.movie, column] if weight == 1 else latest
                total, weights = total + weight * statistics[entry.movie, column], weights + weight
                weight *= _RECENT_DECAY
        own, usual = features[3 * column], np.float32(total / weights)
        for slot, movie in enumerate(rows):
            own[slot] = statistics[np.uint32(min(movie, size - 1)), column]
        for slot in range(CANDIDATES):
            features[3 * column + 1, slot] = own[slot] - latest
            features[3 * column + 2, slot] = own[slot] - usual
    return int(3 * width)


@step
def _of_own(entry: Any, features: Floats, slot: int) -> None:
    """What the user has done with this very movie."""
    features[0, slot] = entry.is_had
    features[1, slot] = 1 / np.sqrt(1 + entry.age)
    features[2, slot] = 1 / np.sqrt(1 + entry.days)
    for rate in range(3):
        features[3 + rate, slot] = np.sqrt(entry.goals[rate])
        features[6 + rate, slot] = np.sqrt(np.sqrt(entry.others[rate]))


@step
def _of_user(query: Any, taste: Taste, latest_level: int, features: Floats) -> None:
    features[0] = np.log(1 + taste.movies)
    features[1] = np.log((1 + taste.length) / (1 + taste.movies))
    features[2] = np.log(1 + taste.visit_length)
    features[3] = latest_level - NEUTRAL
    features[4] = query.use == NEW_VISIT
    features[5] = query.repeats
