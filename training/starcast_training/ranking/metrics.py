"""NDCG, recall and coverage of top-10 lists drawn from the whole catalogue."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats
from starcast_core.ranking.top_n import top_n
from starcast_training.ranking.history_splits import HeldOutUser

LIST_LENGTH = 10
_DISCOUNTS = 1 / np.log2(np.arange(LIST_LENGTH) + 2)


class Quality(NamedTuple):
    """NDCG and recall for each user, and the share of the catalogue that was in any list."""

    ndcg: Floats
    recall: Floats
    coverage: float


def measure(users: Sequence[HeldOutUser], score: Callable[[HeldOutUser], Floats]) -> Quality:
    """Make each user's list, and compare it with their held-out `liked` movies.

    `score(user)` returns a new array of shape (movies,). A liked movie that the fit never saw
    counts as a miss.
    """
    ndcg, recall = np.zeros((2, len(users)))
    listed: set[int] = set()
    size = 1
    for number, user in enumerate(users):
        scores = score(user)
        scores[user.had] = -np.inf
        movies, liked = top_n(scores, LIST_LENGTH).tolist(), set(user.liked.tolist())
        hits = [rank for rank, movie in enumerate(movies) if movie in liked]
        if hits:
            ndcg[number] = _DISCOUNTS[hits].sum() / _DISCOUNTS[: len(user.liked)].sum()
            recall[number] = len(hits) / len(user.liked)
        listed.update(movies)
        size = len(scores)
    return Quality(ndcg, recall, len(listed) / size)
