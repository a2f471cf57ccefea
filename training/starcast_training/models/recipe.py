"""What a rating model must supply to take part in training."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Mask
from starcast_core.data.scale import Scale
from starcast_core.options import TrainOptions
from starcast_core.rating.model import to_scale
from starcast_core.rating.scorer import Scorer
from starcast_training.dataset.ratings import HeldOutRatings, Ratings

Params = dict[str, Any]
"""A model's settings, as JSON values. They appear in the run's report."""


class Likings(NamedTuple):
    """The `liking` that a scorer gives to each of some ratings, and whether each was liked."""

    values: Floats
    is_liked: Mask


class Relearned(NamedTuple):
    """A tuned scorer, once a part of it has learned from the validation ratings too."""

    scorer: Scorer
    likings: Likings
    """Of the ratings on which to calibrate its chances: those, and perhaps more."""


@dataclass(frozen=True)
class TuningResult[Fitted: Scorer]:
    """The chosen settings, as `params`, and a `scorer` that has them and saw no validation rating.

    `curves` gives, for each setting that was searched, pairs of value and validation RMSE.
    """

    scorer: Fitted
    fit: Callable[[Ratings], Fitted]
    """Fits with those settings: once to be evaluated, and again on all ratings to be served."""
    params: Params = field(default_factory=dict)
    curves: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    relearned: Relearned | None = None
    """If `fit` is like this rather than like `scorer`, this is the one to calibrate."""


@dataclass(frozen=True)
class Recipe:
    """How to train one rating model. Users ask for it by `name`, and reports show `label`."""

    name: str
    label: str
    tune: Callable[[Ratings, HeldOutRatings, TrainOptions], TuningResult[Any]]
    """Chooses the settings, given training ratings and validation ones, which may be empty."""
    settings: tuple[str, ...] = ()
    """Those of `TrainOptions.fixed` that it heeds."""
    is_default: bool = True
    """If not, it is trained only by name or under `best`, and served only for want of another."""
    base: Recipe | None = None
    """A model whose fits it shares and builds on. It is served only if it does better than that."""


def errors_of(scorer: Scorer, scale: Scale, held_out: HeldOutRatings) -> Floats:
    """Each held-out rating, less the prediction that would be served. Shape: (ratings,)."""
    users, movies, values, times, _ = held_out
    return values - to_scale(scorer.score(scorer.raters(users), movies, times), scale)


def root_mean_square(errors: Floats) -> float:
    """0 if there are none."""
    return float(np.sqrt(errors @ errors / max(len(errors), 1)))


def rmse(scorer: Scorer, scale: Scale, held_out: HeldOutRatings) -> float:
    """The root mean square of `errors_of`."""
    return root_mean_square(errors_of(scorer, scale, held_out))
