"""Making a scorer's intervals and chances true of validation ratings."""

from typing import Any

import numpy as np
from scipy import optimize, special

from starcast_core.arrays import Floats, Mask
from starcast_core.data.scale import Scale
from starcast_core.rating.model import liking, to_scale
from starcast_training.dataset.ratings import HeldOutRatings
from starcast_training.models.recipe import Likings, TuningResult

COVERAGE = 0.9
"""The share of ratings that should lie in their interval."""

MIN_CALIBRATION = 20
"""With fewer validation ratings than this, an interval is the whole scale."""

_UNBOUNDED = 1e9

_BENDS = 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98
"""The quantiles of `liking` at which its line to the log odds may bend."""

_STIFFNESS, _FLATNESS = 30, 0.3
"""Penalties on the squares of the bends, and of the slopes. They matter only with few ratings."""

_POINTS, _REACH = 257, 8
"""The curve is kept at so many points, within so many standard deviations of the mean."""


def calibrate(
    tuned: TuningResult[Any], scale: Scale, validation: HeldOutRatings
) -> tuple[Floats, Floats]:
    """The `error_quantiles` and the `chance_curve` that make a `Model` of the tuned scorer."""
    users, movies, values, times, _ = validation
    scorer, likings = tuned.relearned or (tuned.scorer, None)
    scores, error_scales, shifts = scorer.forecast(scorer.raters(users), movies, times)
    errors = values - to_scale(scores, scale)
    if likings is None:
        likings = Likings(liking(scores, error_scales, shifts, scale.liked), values >= scale.liked)
    return _quantiles(errors / error_scales), chance_curve(*likings)


def _quantiles(errors: Floats) -> Floats:
    """The `Model.error_quantiles` whose intervals cover COVERAGE of these scaled errors."""
    if len(errors) < MIN_CALIBRATION:
        return np.array([0.0, -_UNBOUNDED, _UNBOUNDED])
    low, high = np.quantile(errors, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
    return np.array([0.0, min(low, 0.0), max(high, 0.0)])


def chance_curve(likings: Floats, is_liked: Mask) -> Floats:
    """`Model.chance_curve`, by a logistic regression on a rising line with a few bends."""
    likings = likings.astype(np.float64)
    if len(likings) < MIN_CALIBRATION or likings.std() < 1e-9:
        return np.array([[0.0], [(is_liked.sum() + 1) / (len(is_liked) + 2)]])
    points, places = (
        np.linspace(-_REACH, _REACH, _POINTS),
        (likings - likings.mean()) / likings.std(),
    )
    nearest = np.rint(np.interp(places, points, np.arange(_POINTS))).astype(np.intp)
    counts, liked = (np.bincount(nearest, own, _POINTS).astype(float) for own in (None, is_liked))
    liked += counts / len(places)  # Laplace's rule: one more that is liked, and one that is not.
    counts *= 1 + 2 / len(places)
    ends = np.unique([-np.inf, *np.quantile(places, _BENDS), np.inf])
    rises = points[:, None].clip(ends[:-1], ends[1:]) - np.clip(0, ends[:-1], ends[1:])
    design, bends = (
        np.column_stack([np.ones(_POINTS), rises]),
        np.diff(np.eye(len(ends) - 1), axis=0),
    )
    penalty = np.pad(_STIFFNESS * bends.T @ bends + _FLATNESS * np.eye(len(ends) - 1), (1, 0))

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        odds, pull = design @ weights, penalty @ weights
        loss = counts @ np.logaddexp(0, odds) - liked @ odds + weights @ pull / 2
        return float(loss), (counts * special.expit(odds) - liked) @ design + pull

    bounds = [(None, None)] + [(0, None)] * (len(ends) - 1)
    weights = optimize.minimize(loss_and_gradient, np.zeros(len(ends)), jac=True, bounds=bounds).x
    return np.array([likings.mean() + likings.std() * points, special.expit(design @ weights)])
