"""NDCG@10 of the ranker beside EASE, EASE on a decayed history, ALS and most popular.

Every peer is tuned on the validation hold-out that the ranker uses, over all rated movies.
"""

import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from benchmarks import sets
from starcast_core.options import TrainOptions
from starcast_training.compute.cluster import one_blas_thread
from starcast_training.dataset.timelines import Timelines
from starcast_training.ranking.goals import choose_goal
from starcast_training.ranking.history_splits import LAST_5, NEXT_VISIT, RANDOM_5, split_histories
from starcast_training.ranking.metrics import measure
from starcast_training.ranking.training import evaluate

ALS = """
import sys, numpy, implicit, scipy.sparse, threadpoolctl
threadpoolctl.threadpool_limits(1, "blas")
path, rank, l2, alpha = sys.argv[1], *map(int, sys.argv[2:])
model = implicit.als.AlternatingLeastSquares(rank, regularization=l2, alpha=alpha, random_state=0)
model.fit(scipy.sparse.csr_matrix(scipy.sparse.load_npz(path)), show_progress=False)
numpy.savez(path, users=model.user_factors, movies=model.item_factors)
"""


def matrix_of(timelines, liked=False):
    floor, shards = timelines.ratings.scale.liked if liked else -np.inf, timelines.users.shards
    matrix = sparse.vstack([s.matrix((s.values >= floor).astype("f")) for s in shards])
    matrix.eliminate_zeros()
    return matrix.tocsr()


def ridge_inverse(matrix, penalty):
    """`(X'X + penalty I)^-1`, by Woodbury's identity where there are few users."""
    if 3 * matrix.shape[0] < matrix.shape[1]:
        inverse = matrix.T.toarray() @ (ridge_inverse(matrix.T, penalty) @ matrix) / -penalty
        inverse[np.diag_indices_from(inverse)] += 1 / penalty
        return inverse
    gram = (matrix.T @ matrix).toarray("F")
    gram[np.diag_indices_from(gram)] += penalty
    upper = lapack.spotri(lapack.spotrf(gram, overwrite_a=1)[0], overwrite_c=1)[0]
    return np.ascontiguousarray(upper + np.triu(upper, 1).T)


def ease(timelines, cases, liked, penalty, decays):
    """Steck (2019), on all ratings or on the liked ones. NDCG for each decay of the history."""
    matrix, ratings = matrix_of(timelines, liked), timelines.ratings
    used = np.flatnonzero(matrix.sum(axis=0))
    inverse = ridge_inverse(matrix[:, used], penalty)
    inverse /= -inverse.diagonal().copy()
    places = np.full(ratings.n_movies, -1)
    places[used] = np.arange(len(used))

    scores = np.full((len(decays), ratings.n_movies), -1, "f")
    totals = np.zeros(len(decays))
    for case in cases:
        rows, values = places[case.history.movies], case.history.ratings
        ages = np.arange(len(rows))[::-1] / np.array(decays)[:, None]
        read = (rows >= 0) & (values >= (ratings.scale.liked if liked else -np.inf))
        scores[:, used] = np.exp(-ages[:, read].clip(max=30)).astype("f") @ inverse[rows[read]]
        totals += [measure([case], lambda _, own=own: own.copy()).ndcg[0] for own in scores]
    return dict(zip(decays, totals / len(cases), strict=True))


def als(python, timelines, cases, liked, *settings):
    with tempfile.TemporaryDirectory() as folder:
        sparse.save_npz(path := Path(folder, "matrix.npz"), matrix_of(timelines, liked))
        subprocess.run([python, "-W", "ignore", "-c", ALS, path, *map(str, settings)], check=True)
        users, movies = np.load(path).values()
    return measure(cases, lambda case: movies @ users[case.row]).ndcg.mean()


def compare(timelines, hold_out, python):
    goal = choose_goal(timelines, ())
    kept, cases = split_histories(timelines, goal, hold_out, 3000, seed=0)
    inner = split_histories(kept, goal, hold_out, 2000, seed=1)
    with one_blas_thread():
        own, popular, _ = (
            row.ndcg for row in evaluate(kept, goal, cases, hold_out, TrainOptions())[1].models
        )
    tried = {
        (liked, penalty, decay): ndcg
        for liked, penalty in product([False, True], [100, 500, 3000])
        for decay, ndcg in ease(*inner, liked, penalty, [np.inf, 2, 5, 20, 80]).items()
    }
    figures = [popular]
    for decayed in False, True:
        *settings, decay = max(
            (key for key in tried if (key[2] < np.inf) == decayed), key=tried.get
        )
        figures.append(ease(kept, cases, *settings, [decay])[decay])
    if python:
        grid = product([False, True], [16, 64], [10, 60], [1, 4])
        best = max(grid, key=lambda settings: als(python, *inner, *settings))
        figures.append(als(python, kept, cases, *best))
    return [hold_out.label, len(cases), *(f"{figure:.4f}" for figure in (own, *figures))]


if __name__ == "__main__":
    given = sets.parser(__doc__).parse_args()
    header = ["Users", "Starcast", "Popular", "EASE", "Decayed EASE", *["ALS"] * bool(given.peers)]
    for name in given.sets:
        whole = Timelines.of(sets.load(given.data / name))
        kinds = (LAST_5, NEXT_VISIT) if whole.dated else (RANDOM_5,)
        sets.show([name, *header], [compare(whole, kind, given.peers) for kind in kinds])
