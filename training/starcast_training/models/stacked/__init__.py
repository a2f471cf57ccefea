"""`bayesian`, and a network that corrects it from what the user made of similar movies.

`assembly` makes the scorer, from `neighbours` and `movie_statistics`. Its network is from
`learning` on `examples`, in tuning, and is then set on each fit of `bayesian`.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from starcast_core.options import TrainOptions
from starcast_core.rating.bayesian import Bayesian
from starcast_core.rating.stacked import Stacked
from starcast_training.dataset.ratings import HeldOutRatings, Ratings
from starcast_training.models.bayesian import BAYESIAN, short_plan, tune_chain
from starcast_training.models.bayesian.features import useful_movie_fields
from starcast_training.models.bayesian.sampler import Plan
from starcast_training.models.recipe import Recipe, Relearned, TuningResult
from starcast_training.models.stacked.assembly import assemble
from starcast_training.models.stacked.examples import Draw, Examples, describe, examples_of
from starcast_training.models.stacked.learning import PASSES, learn_correction

_FEWEST_RATINGS = 1500
"""From fewer, no network can be learned, and the model is `bayesian` itself."""


class _Effort(NamedTuple):
    """Folds of this `share` are used until they hold so many `examples`, or none is left."""

    examples: int
    share: float
    divisor: int
    sweeps: int
    """A fold's chain has the sweeps of the full one over `divisor`, and at most so many."""
    passes: int = PASSES
    networks: int = 1
    """So many are averaged, each after so many passes over the examples."""


_EFFORTS = {
    "fast": _Effort(50_000, 0.2, divisor=6, sweeps=16),
    "default": _Effort(400_000, 0.2, divisor=6, sweeps=25),
    "best": _Effort(190_000, 0.1, divisor=2, sweeps=250, passes=16, networks=4),
}

_FEWEST_LIKINGS = 100_000
"""Chances are calibrated on the validation ratings, topped up to so many from the folds. Fewer
leave the curve noisy, while more from the folds' short chains would make it too timid."""

_LEAST_RATIO = 0.95
"""If `bayesian` gains more than this from more ratings, it has found what the network had."""


def _tune(
    ratings: Ratings, validation: HeldOutRatings, options: TrainOptions
) -> TuningResult[Bayesian]:
    """A network from the folds alone is judged on the validation ratings. The one that is kept
    learns from those too: their chain is longer and, in a split by time, they are the future."""
    base = tune_chain(False, ratings, validation, options)
    if ratings.count < _FEWEST_RATINGS:
        return base
    effort, fields = _EFFORTS[options.preset], useful_movie_fields(ratings, base.scorer)
    plan = short_plan(Plan(**base.params), effort.divisor, effort.sweeps)
    folds = _folds(ratings.count, effort, options.seed)
    examples = Examples.join([examples_of(ratings, fold, plan, fields) for fold in folds])
    judged = learn_correction(ratings, examples, options.seed)
    scorer = assemble(ratings, base.scorer, fields)
    examples = Examples.join([examples, describe(scorer, validation, ratings.cluster)])
    kept = learn_correction(ratings, examples, options.seed, effort.passes, effort.networks)
    noise = base.scorer.average_noise

    def fit(more: Ratings) -> Stacked:
        fitted = base.fit(more)
        ratio = max(math.sqrt(fitted.average_noise / noise), _LEAST_RATIO)
        return kept.set_on(replace(assemble(more, fitted, fields), error_ratio=ratio))

    params = base.params | {"examples": len(examples.ratings), "fields": fields}
    likings = kept.likings(ratings, examples.last(max(len(validation.values), _FEWEST_LIKINGS)))
    relearned = Relearned(kept.set_on(scorer), likings)
    return TuningResult(judged.set_on(scorer), fit, params, relearned=relearned)


def _folds(n_ratings: int, effort: _Effort, seed: int) -> list[Draw]:
    share = min(effort.share, effort.examples / n_ratings)
    count = min(math.ceil(round(effort.examples / (share * n_ratings), 6)), round(1 / share))
    return [Draw(number * share, (number + 1) * share, seed, number) for number in range(count)]


STACKED = Recipe("stacked", "Bayesian factors + network", _tune, BAYESIAN.settings, base=BAYESIAN)
