"""Rows as a sparse matrix, and scores as lists."""

import numpy as np
import pandas as pd
from scipy import sparse


def matrix_of(rows, items=None):
    """Who had what, as ones, with the ids of its rows and columns."""
    users = pd.Index(rows.user_id.unique())
    items = pd.Index(rows.item_id.unique()) if items is None else items
    places = users.get_indexer(rows.user_id), items.get_indexer(rows.item_id)
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_matrix((ones, places), (len(users), len(items))).sign(), users, items


def best_lists(score, users, items, n, had=None):
    """Each user's n best items but those in `had`. `score` gives the rows of a slice of users."""
    lists, ids = {}, items.to_numpy()
    for start in range(0, len(users), 1000):
        batch = slice(start, start + 1000)
        costs = -np.ascontiguousarray(score(batch))
        if had is not None:
            costs[had[batch].nonzero()] = np.inf
        best = np.argpartition(costs, n)[:, :n]
        best = np.take_along_axis(best, np.take_along_axis(costs, best, 1).argsort(), 1)
        lists.update(zip(users[batch], ids[best].tolist(), strict=True))
    return lists
