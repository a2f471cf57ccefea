"""Learning how to order candidates: the worths of events, the blends, and the network."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.network import Network
from starcast_core.options import TrainOptions
from starcast_core.ranking.channels import NEW_VISIT, SAME_VISIT
from starcast_core.ranking.ranker import Ranker
from starcast_core.ranking.stages.features import BLEND_ODDS
from starcast_training.compute.cluster import Threads
from starcast_training.dataset.timelines import Timelines
from starcast_training.models.network import Schedule, fit_network, outputs_of
from starcast_training.ranking.examples import Examples, quality, standard_errors
from starcast_training.ranking.fitting import Fitter
from starcast_training.ranking.folds import Folds
from starcast_training.ranking.goals import first_worths
from starcast_training.ranking.tuning import tune_blend, tune_worths


class _Effort(NamedTuple):
    folds: int
    moments: int
    """About the most for each kind of visit."""
    passes: int


_EFFORTS = {
    "fast": _Effort(1, 10_000, 4),
    "default": _Effort(4, 120_000, 6),
    "best": _Effort(5, 400_000, 8),
}

_TUNING_MOMENTS, _VALIDATION_MOMENTS = 3000, 5000
_VALIDATION_SHARE = 0.15
"""The most of the folds' users from whom the network does not learn, so as to be judged on them."""

_FEWEST_MOMENTS, _FEWEST_EXAMPLES = 50, 300
"""To tell one kind of visit from the other, and to fit a network."""


class Ordering(NamedTuple):
    """What was learned. `users` says from how many, for each use."""

    channel_names: list[str]
    blends: Floats
    network: Network
    network_weights: Floats
    worths: Floats
    users: Ints

    def applied_to(self, ranker: Ranker) -> Ranker:
        """The ranker, ordering its candidates in this way."""
        return replace(
            ranker,
            channels=ranker.channels._replace(blends=self.blends),
            network=self.network,
            network_weights=self.network_weights,
            worths=self.worths,
        )

    def settings(self, use: int) -> dict[str, float]:
        """For a report: the channels that have any weight, and the network's."""
        weights = zip(self.channel_names, self.blends[use].tolist(), strict=True)
        blend = {name: round(weight, 3) for name, weight in weights if weight}
        return blend | {"network": float(self.network_weights[use])}


def learn_ordering(timelines: Timelines, fitter: Fitter, options: TrainOptions) -> Ordering:
    """Tune on moments of the timelines. Where there are too few, the first settings stay."""
    effort, worths = _EFFORTS[options.preset], first_worths(timelines, fitter.goal)
    folds = Folds(timelines, fitter, worths, effort.folds, effort.moments, options.seed)
    first = folds.rankers[0]
    blends, network_weights = first.channels.blends.copy(), first.network_weights.copy()
    users = np.zeros(len(blends), int)
    ordering = Ordering(first.channel_names, blends, first.network, network_weights, worths, users)
    uses = [use for use, counts in folds.moment_counts.items() if counts.sum() >= _FEWEST_MOMENTS]
    if not uses:
        return ordering

    def quality_with(worths: Floats) -> tuple[Floats, Ints]:
        candidate = ordering._replace(worths=worths).applied_to
        return folds.quality_of_lists(candidate, uses[-1], _TUNING_MOMENTS)

    for use in uses:
        scored = folds.examples(ordering.applied_to, use, _TUNING_MOMENTS, "scores")
        blends[use] = tune_blend(blends[use], first.channels.methods, scored)
        users[use] = np.count_nonzero(folds.moment_counts[use] * folds.is_used)
    ordering = ordering._replace(worths=tune_worths(worths, timelines, fitter.goal, quality_with))

    is_judged = folds.some_users(min(_VALIDATION_SHARE, _VALIDATION_MOMENTS / users.max()))
    examples = Examples.joined(
        [
            folds.examples(ordering.applied_to, use, effort.moments, "sample", ~is_judged)
            for use in uses
        ]
    )
    if len(examples.users) >= _FEWEST_EXAMPLES:
        network = _fit_network(examples, effort.passes, timelines.users.cluster.local, options.seed)
        judged = [
            folds.examples(ordering.applied_to, use, _VALIDATION_MOMENTS, "features", is_judged)
            for use in uses
        ]
        network_weights[uses] = [_network_weight(network, own) for own in judged]
        ordering = ordering._replace(network=network)
    if len(uses) == 1:  # Hardly anyone came back, or the times are only an order, or there is none.
        for learned in blends, network_weights, users:
            learned[[SAME_VISIT, NEW_VISIT]] = learned[uses[0]]
    return ordering


def _fit_network(examples: Examples, passes: int, threads: Threads, seed: int) -> Network:
    """Minimize the cross-entropy of a softmax over each moment's candidates."""
    wanted = examples.gains / np.sqrt(np.maximum(examples.gains.sum(axis=1, keepdims=True), 1))
    offsets = examples.offsets + examples.values[..., BLEND_ODDS]

    def slopes(odds: Floats, positions: Ints) -> Floats:
        odds, own = odds + offsets[positions], wanted[positions]
        chances = np.exp(odds - odds.max(axis=1, keepdims=True))
        chances *= own.sum(axis=1, keepdims=True) / chances.sum(axis=1, keepdims=True)
        return chances - own

    random = np.random.default_rng(seed)
    return fit_network(examples.values, slopes, Schedule(passes), threads, random)


def _network_weight(network: Network, examples: Examples) -> float:
    """A half, unless all or none is clearly better. From few users, a half is the safest."""
    odds, added = (
        examples.values[..., BLEND_ODDS].astype(np.float32),
        outputs_of(network, examples.values)[..., 0],
    )
    by_half = quality(odds + added / 2, examples)
    for weight, errors in (1, 1), (0, 2):
        gains = quality(odds + weight * added, examples) - by_half
        if standard_errors(gains, examples.users) > errors:
            return weight
    return 0.5
