"""*Audiences*: the users who share a feature of their attributes, such as a country or an age."""

from typing import Any

import numpy as np
from scipy import sparse

from starcast_core.arrays import Ints
from starcast_core.features.matrix import Block, FeatureMatrix
from starcast_training.models.linear_algebra import block_matrix
from starcast_training.ranking.sequences import Sequences

_TESTED_MOVIES, _TESTED_USERS = 200, 20_000
_SHUFFLES, _STANDARD_DEVIATIONS = 12, 6


def likes_matrix(sequences: Sequences, size: int) -> Any:
    """Each user's likes, over the root of their history's length. Shape: (users, size)."""
    values = sequences.targets() * sequences.per_entry(np.maximum(sequences.lengths(), 1) ** -0.5)
    return sparse.csr_array(
        (values, sequences.movies, sequences.starts), (len(sequences.users), size)
    )


def telling_fields(fields: FeatureMatrix, sequences: Sequences, head: Ints) -> dict[str, Block]:
    """The fields whose audiences differ in taste by clearly more than shuffled ones do."""
    likes = likes_matrix(sequences, int(sequences.movies.max(initial=head.max(initial=0))) + 1)
    likes, random, telling = likes[:, head[:_TESTED_MOVIES]], np.random.default_rng(0), {}
    for name, block in fields.blocks.items():
        features = block_matrix(block, fields.height)[sequences.users]
        users = random.permutation((np.diff(features.indptr) * np.diff(likes.indptr)).nonzero()[0])
        features, own = features[users[:_TESTED_USERS]], likes[users[:_TESTED_USERS]]
        if own.shape[0] > 1:
            shuffled = [
                _difference(features, own[random.permutation(own.shape[0])])
                for _ in range(_SHUFFLES)
            ]
            if (
                _difference(features, own)
                > np.mean(shuffled) + _STANDARD_DEVIATIONS * np.std(shuffled) + 1e-6
            ):
                telling[name] = block
    return telling


def _difference(features: Any, likes: Any) -> float:
    """The fourth root, which is near normal, of Pearson's chi-squared for audiences by movies."""
    table = sparse.coo_array(abs(features).T @ likes)
    expected = table.sum(axis=1)[table.row] * table.sum(axis=0)[table.col] / table.sum()
    return float(max((table.data**2 / np.maximum(expected, 1e-12)).sum() - table.sum(), 0) ** 0.25)
