"""`bayesian`, and a network that corrects it from what the user made of similar movies.

`assembly` makes the scorer, from `neighbours` and `movie_statistics`. The network learns from
`examples` once, in tuning, and is then set on each fit of `bayesian`.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from starcast_core.arrays import Floats, Ints
from starcast_core.network import Network
from starcast_core.options import TrainOptions
from starcast_core.rating.bayesian import Bayesian
from starcast_core.rating.stacked import Stacked
from starcast_core.rating.stacked_features import OUTPUTS
from starcast_training.dataset.ratings import HeldOutRatings, Ratings
from starcast_training.models.alternating import rating_unit
from starcast_training.models.bayesian import BAYESIAN, short_plan, tune_chain
from starcast_training.models.bayesian.features import useful_movie_fields
from starcast_training.models.bayesian.sampler import Plan
from starcast_training.models.network import Schedule, fit_network
from starcast_training.models.recipe import Recipe, TuningResult
from starcast_training.models.stacked.assembly import assemble
from starcast_training.models.stacked.examples import Draw, Examples, examples_of

_FEWEST_RATINGS = 1500
"""From fewer, no network can be learned, and the model is `bayesian` itself."""


class _Effort(NamedTuple):
    """Folds of this `share` are used until they hold so many `examples`, or none is left."""

    examples: int
    share: float
    sweeps: int
    """The most, in a fold's chain."""


_EFFORTS = {
    "fast": _Effort(50_000, 0.2, 16),
    "default": _Effort(400_000, 0.2, 25),
    "best": _Effort(700_000, 0.1, 50),
}

_FOLD_DIVISOR = 6
"""A fold's chain has a sixth of the sweeps."""

_PASSES, _BATCH = 8, 512

_DECAY = 30_000
"""The weight decay times the count of examples, so that fewer make a smoother network."""

_SCALE_WEIGHT, _LIKED_WEIGHT = 0.15, 0.5
"""Of two losses, beside the squared error of the rating."""

_LOGISTIC = 1.7
"""Log odds per standard deviation, at which the logistic curve is nearest to the normal one."""

_MARGIN = 0.25
"""A feature is cut off this far beyond its range in the examples, past which a network is wild."""

_LEAST_RATIO = 0.95
"""If `bayesian` gains more than this from more ratings, it has found what the network had."""

_MAX_SURPRISE = 12
"""A squared error counts as at most this many variances, so that no outlier upsets a step."""


def _tune(
    ratings: Ratings, validation: HeldOutRatings, options: TrainOptions
) -> TuningResult[Bayesian]:
    base = tune_chain(False, ratings, validation, options)
    if ratings.count < _FEWEST_RATINGS:
        return base
    fields = useful_movie_fields(ratings, base.scorer)
    wanted, share, sweeps = _EFFORTS[options.preset]
    share = min(share, wanted / ratings.count)
    count = min(math.ceil(round(wanted / (share * ratings.count), 6)), round(1 / share))
    folds = [Draw(n * share, (n + 1) * share, options.seed, n) for n in range(count)]
    plan = short_plan(Plan(**base.params), _FOLD_DIVISOR, sweeps)
    examples = Examples.join([examples_of(ratings, fold, plan, fields) for fold in folds])
    network = _learn(ratings, *examples, options.seed)
    least, most = examples.features.min(axis=0), examples.features.max(axis=0)
    ranges = np.column_stack([least - _MARGIN * (most - least), most + _MARGIN * (most - least)])

    def corrected(own: Ratings, fitted: Bayesian) -> Stacked:
        ratio = max(math.sqrt(fitted.average_noise / base.scorer.average_noise), _LEAST_RATIO)
        scorer = assemble(own, fitted, fields)
        return replace(scorer, network=network, feature_ranges=ranges, error_ratio=ratio)

    return TuningResult(
        corrected(ratings, base.scorer),
        lambda more: corrected(more, base.fit(more)),
        base.params | {"examples": len(examples.ratings), "fields": fields},
    )


def _learn(ratings: Ratings, features: Floats, given: Floats, seed: int) -> Network:
    """Each output minimizes its own loss: the squared error, the log loss of a normal error, and
    that of being liked."""
    mean, unit = np.float32(ratings.mean), np.float32(rating_unit(ratings))
    targets, least_liked = (given - mean) / unit, (ratings.scale.liked - mean) / unit
    is_liked, starts = given >= ratings.scale.liked, np.ascontiguousarray(features[:, :OUTPUTS])

    def slopes(added: Floats, positions: Ints) -> Floats:
        scores, log_scales, shifts = (starts[positions] + added).T
        errors, scales = scores - targets[positions], np.exp(log_scales.clip(-20, 20))
        surprises = np.minimum((errors / scales) ** 2, _MAX_SURPRISE)
        chances = special.expit(_LOGISTIC * ((scores - least_liked) / scales + shifts))
        misses = chances - is_liked[positions]
        return np.column_stack([errors, _SCALE_WEIGHT * (1 - surprises), _LIKED_WEIGHT * misses])

    schedule = Schedule(_PASSES, _BATCH, _DECAY / len(given))
    threads, random = ratings.cluster.local, np.random.default_rng(seed)
    return fit_network(features[:, None], slopes, schedule, threads, random, OUTPUTS)


STACKED = Recipe("stacked", "Bayesian factors + network", _tune, BAYESIAN.settings, base=BAYESIAN)
