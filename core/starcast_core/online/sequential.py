"""Statistics that stay valid however often they are looked at, and whenever a trial is stopped.

Both are *mixture sequential probability ratio tests*. While what they test for is absent, the
likelihood ratio is a martingale, so the chance that it ever passes 1/alpha is at most alpha.
"""

import math
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Ints

ALPHA = 0.05
"""The chance that an interval ever misses the true difference."""

SPLIT_ALPHA = 0.001
"""The chance that a sound split is ever called uneven."""

MIN_USERS = 30
"""On each side, before there is an interval."""

_LIKELY_LIFT = 0.2
"""The spread of the mixture's prior, as a share of the mean. It only sets where power is best."""

_CAP = 0.99
"""No user counts for more than this quantile of those who did anything, so no robot decides."""

_SPLIT_PRIOR = 20
"""The weight, in users, of the prior on the true share."""


class Outcomes(NamedTuple):
    """What one side's `n_users` did: `users[i]` of them have `counts[i]` events, and others none.

    If `n_users` is an estimate, `relative_variance` is its variance over its square.
    """

    n_users: int
    counts: Ints
    users: Ints
    relative_variance: float = 0.0


class Estimate(NamedTuple):
    """Each side's mean events per user, and how far their difference may be from the true one."""

    active: float
    tried: float
    margin: float
    """Infinite while there is too little to tell."""


def compare(active: Outcomes, tried: Outcomes) -> Estimate:
    """The two means, with a confidence sequence for their difference.

    With V the variance of the difference and T that of the prior, the margin is
    sqrt(V (V + T) / T * log((V + T) / (V alpha²))): there the likelihood ratio reaches 1/alpha.
    """
    sides = active, tried
    counts, users = (np.concatenate([side[at] for side in sides]) for at in (1, 2))
    if not len(counts):
        return Estimate(0.0, 0.0, math.inf)
    cap = np.quantile(counts, _CAP, weights=users, method="inverted_cdf")
    sizes = np.array([max(side.n_users, side.users.sum(), 1) for side in sides])
    sums, squares = (
        np.array([np.minimum(side.counts, cap) ** power @ side.users for side in sides])
        for power in (1.0, 2.0)
    )
    means, pooled_mean = sums / sizes, sums.sum() / sizes.sum()
    # The first is too low if the smaller side has few events, and the second if it has an outlier.
    apart = ((squares / sizes - means**2) / sizes).sum()
    pooled = (squares.sum() / sizes.sum() - pooled_mean**2) * (1 / sizes).sum()
    variance = max(apart, pooled) + means**2 @ [side.relative_variance for side in sides]
    if sizes.min() < MIN_USERS or variance <= 0:
        return Estimate(means.item(0), means.item(1), math.inf)
    prior = (_LIKELY_LIFT * pooled_mean) ** 2
    ratio = (variance + prior) / variance
    margin = math.sqrt(variance * (variance + prior) / prior * math.log(ratio / ALPHA**2))
    return Estimate(means.item(0), means.item(1), margin)


def is_uneven(n_active: int, n_tried: int, share: float) -> bool:
    """Whether these numbers of users show that the tried run's true share is not `share`.

    The field calls that a *sample ratio mismatch*.
    """
    prior = _SPLIT_PRIOR * share + 1, _SPLIT_PRIOR * (1 - share) + 1
    any_share = _log_beta(prior[0] + n_tried, prior[1] + n_active) - _log_beta(*prior)
    this_share = n_tried * math.log(share) + n_active * math.log1p(-share)
    return any_share - this_share > -math.log(SPLIT_ALPHA)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
