"""How much each field of the feature matrix says of which movies go together.

Movies that the ranker links are set beside the same movies in shuffled pairs. A field counts only
if it is clearly more alike in the linked pairs, which an id or a column of noise never is.
"""

import numpy as np
from scipy import optimize, special

from starcast_core.arrays import Floats, Ints
from starcast_core.features.matrix import FeatureMatrix
from starcast_core.ranking.content import DEFAULT_WEIGHTS
from starcast_core.ranking.links import Links
from starcast_training.models.linear_algebra import block_matrix

_MOVIES, _LINKS_EACH = 5000, 4
"""How many movies are sampled, and how many of the strongest links of each."""

_FEWEST_PAIRS = 200
_STANDARD_ERRORS = 5
_PENALTY = 0.1

_LINKED_SIMILARITY = 0.4
"""The weights are scaled so that linked movies are this similar on average, as genres make them."""

_MAX_TOTAL = 3
"""Of the weights, where few linked movies have anything in common."""

_DEFAULT_SHARE = 0.25
"""Of DEFAULT_WEIGHTS, which stays, since a new movie may have only its genres and year."""


def field_weights(matrix: FeatureMatrix, links: Links) -> dict[str, float]:
    """The weight of each field that counts, by a logistic regression."""
    defaults = {name: DEFAULT_WEIGHTS[name] for name in DEFAULT_WEIGHTS if name in matrix.blocks}
    random = np.random.default_rng(0)
    sources, targets = _strongest(links, random)
    if len(sources) < _FEWEST_PAIRS:
        return defaults or {name: 1 / len(matrix.blocks) for name in matrix.blocks}
    shuffled = random.permutation(targets)
    cosines: dict[str, Floats] = {}
    for name, block in matrix.blocks.items():
        rows = block_matrix(block, matrix.height)
        linked, other = (
            rows[sources].multiply(rows[own]).sum(axis=1) * (sources != own)
            for own in (targets, shuffled)
        )
        gains = (linked - other)[sources != shuffled]
        if gains.mean() > _STANDARD_ERRORS * gains.std() / len(gains) ** 0.5 + 1e-6:
            cosines[name] = np.concatenate([linked, other])
    if not cosines:
        return defaults
    table = np.column_stack(list(cosines.values()))
    weights = _logistic(table, np.repeat([1.0, -1.0], len(sources)))
    linked_mean = float(table[: len(sources)].mean(axis=0) @ weights)
    weights /= max(linked_mean / _LINKED_SIMILARITY, float(weights.sum()) / _MAX_TOTAL, 1e-9)
    learned = dict(zip(cosines, weights.tolist(), strict=True))
    for name, weight in defaults.items():
        learned[name] = max(learned.get(name, 0), _DEFAULT_SHARE * weight)
    return {name: round(weight, 3) for name, weight in learned.items() if weight >= 0.001}


def _logistic(table: Floats, signs: Floats) -> Floats:
    """The columns' weights, none negative. Unlike least squares, it prizes a rare likeness."""

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        margins = signs * (table @ weights[1:] + weights[0])
        slopes = -signs * special.expit(-margins)
        loss = np.logaddexp(0, -margins).sum() + _PENALTY * weights[1:] @ weights[1:] / 2
        return loss, np.append(slopes.sum(), slopes @ table + _PENALTY * weights[1:])

    start, bounds = np.zeros(1 + table.shape[1]), [(None, None)] + [(0, None)] * table.shape[1]
    weights: Floats = optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds).x[1:]
    return weights


def _strongest(links: Links, random: np.random.Generator) -> tuple[Ints, Ints]:
    """The sources and the targets of the strongest positive links of a sample of movies."""
    sources, targets = list[int](), list[int]()
    for source in random.permutation(links.squared_norms.nonzero()[0])[:_MOVIES].tolist():
        reached, weights = links.of_source(source)
        best = np.argsort(-weights, kind="stable")[:_LINKS_EACH]
        targets += reached[best[weights[best] > 0]].tolist()
        sources += [source] * (len(targets) - len(sources))
    return np.array(sources, int), np.array(targets, int)
