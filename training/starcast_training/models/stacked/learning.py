"""Learning the network of `stacked` from examples."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from starcast_core.arrays import Floats, Ints
from starcast_core.network import Network
from starcast_core.rating.model import BLOCK_PAIRS, liking
from starcast_core.rating.stacked import Stacked
from starcast_core.rating.stacked_features import LEAST_LOG_SCALE, OUTPUTS
from starcast_training.dataset.ratings import Ratings
from starcast_training.models.alternating import rating_unit
from starcast_training.models.network import Schedule, averaged, fit_network, outputs_of
from starcast_training.models.recipe import Likings
from starcast_training.models.stacked.examples import Examples

PASSES, _BATCH = 8, 512

_DECAY = 30_000
"""The weight decay times the count of examples, so that fewer make a smoother network."""

_SCALE_WEIGHT, _LIKED_WEIGHT = 0.15, 0.5
"""Of two losses, beside the squared error of the rating."""

_LOGISTIC = 1.7
"""Log odds per standard deviation, at which the logistic curve is nearest to the normal one."""

_MARGIN = 0.25
"""A feature is cut off this far beyond its range in the examples, past which a network is wild."""

_MAX_SURPRISE = 12
"""A squared error counts as at most this many variances, so that no outlier upsets a step."""


class Correction(NamedTuple):
    """What `Stacked` learns from examples: its fields of these names."""

    network: Network
    feature_ranges: Floats

    def set_on(self, scorer: Stacked) -> Stacked:
        return replace(scorer, network=self.network, feature_ranges=self.feature_ranges)

    def likings(self, ratings: Ratings, examples: Examples) -> Likings:
        """Of some examples from the ratings that it was learned on."""
        blocks = np.array_split(examples.features, len(examples.features) // BLOCK_PAIRS + 1)
        outputs = np.vstack([own[:, :OUTPUTS] + outputs_of(self.network, own) for own in blocks])
        scores, log_scales, shifts = outputs.T
        least_liked = (ratings.scale.liked - ratings.mean) / rating_unit(ratings)
        values = liking(scores, np.exp(log_scales.clip(min=LEAST_LOG_SCALE)), shifts, least_liked)
        return Likings(values, examples.ratings >= ratings.scale.liked)


def learn_correction(
    ratings: Ratings, examples: Examples, seed: int, passes: int = PASSES, networks: int = 1
) -> Correction:
    """The mean of so many networks, each after so many passes over examples from these ratings.

    Each output minimizes its own loss: the squared error, the log loss of a normal error, and that
    of being liked.
    """
    (features, given), scale = examples, ratings.scale
    mean, unit = np.float32(ratings.mean), np.float32(rating_unit(ratings))
    targets, least_liked = (given - mean) / unit, (scale.liked - mean) / unit
    is_liked, starts = given >= scale.liked, np.ascontiguousarray(features[:, :OUTPUTS])

    def slopes(added: Floats, positions: Ints) -> Floats:
        scores, log_scales, shifts = (starts[positions] + added).T
        errors, scales = scores - targets[positions], np.exp(log_scales.clip(-20, 20))
        surprises = np.minimum((errors / scales) ** 2, _MAX_SURPRISE)
        chances = special.expit(_LOGISTIC * liking(scores, scales, shifts, least_liked))
        misses = chances - is_liked[positions]
        return np.column_stack([errors, _SCALE_WEIGHT * (1 - surprises), _LIKED_WEIGHT * misses])

    schedule = Schedule(passes, _BATCH, _DECAY / len(given))
    threads, random = ratings.cluster.local, np.random.default_rng(seed)
    fitted = [
        fit_network(features[:, None], slopes, schedule, threads, random, OUTPUTS)
        for _ in range(networks)
    ]
    least, most = features.min(axis=0), features.max(axis=0)
    margins = _MARGIN * (most - least)
    return Correction(averaged(fitted), np.column_stack([least - margins, most + margins]))
