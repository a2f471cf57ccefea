"""NDCG@10 of the ranker beside EASE, EASE on a decayed history, ALS and most popular.

Every peer is tuned on a second hold-out of the same kind, over all rated movies. The ranker knows
when a list is asked for, so for the next visit EASE lists no movie that nobody had rated by then.
"""

import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from benchmarks import sets
from starcast_core.data.times import LATEST
from starcast_core.options import TrainOptions
from starcast_training.compute.cluster import one_blas_thread
from starcast_training.dataset.timelines import Timelines
from starcast_training.ranking.goals import choose_goal
from starcast_training.ranking.history_splits import (
    LAST_5,
    NEXT_VISIT,
    RANDOM_5,
    split_histories,
    without_all,
)
from starcast_training.ranking.metrics import lists_by, measure
from starcast_training.ranking.training import train_ranker

ALS = """
import sys, numpy, implicit, scipy.sparse, threadpoolctl
threadpoolctl.threadpool_limits(1, "blas")
path, rank, l2, alpha = sys.argv[1], *map(int, sys.argv[2:])
model = implicit.als.AlternatingLeastSquares(rank, regularization=l2, alpha=alpha, random_state=0)
model.fit(scipy.sparse.csr_matrix(scipy.sparse.load_npz(path)), show_progress=False)
numpy.savez(path, users=model.user_factors, movies=model.item_factors)
"""


def ndcg_of(cases, score):
    return measure(cases, lists_by(score, cases)).ndcg.mean()


def split(timelines, hold_out, most, seed):
    made = split_histories(timelines, choose_goal(timelines, ()), hold_out, most, seed)
    cases = [case for case in made.users if len(case.liked)]
    if hold_out != NEXT_VISIT:  # These may span months, so nothing is too new for them.
        cases = [case._replace(time=LATEST) for case in cases]
    return without_all(timelines, [made]), cases


def first_times(timelines):
    """When each movie was first rated."""
    times = np.full(timelines.ratings.n_movies, LATEST)
    for shard in timelines.users.shards:
        np.minimum.at(times, shard.columns, shard.times)
    return times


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
    totals, released = np.zeros(len(decays)), first_times(timelines)
    for case in cases:
        rows, values = places[case.history.movies], case.history.ratings
        ages = np.arange(len(rows))[::-1] / np.array(decays)[:, None]
        read = (rows >= 0) & (values >= (ratings.scale.liked if liked else -np.inf))
        scores[:, used] = np.exp(-ages[:, read].clip(max=30)).astype("f") @ inverse[rows[read]]
        scores[:, released > case.time] = -1
        totals += [ndcg_of([case], lambda _, own=own: own.copy()) for own in scores]
    return dict(zip(decays, totals / len(cases), strict=True))


def als(python, timelines, cases, liked, *settings):
    with tempfile.TemporaryDirectory() as folder:
        sparse.save_npz(path := Path(folder, "matrix.npz"), matrix_of(timelines, liked))
        subprocess.run([python, "-W", "ignore", "-c", ALS, path, *map(str, settings)], check=True)
        users, movies = np.load(path).values()
    return ndcg_of(cases, lambda case: movies @ users[case.row])


def compare(timelines, hold_out, report, python):
    kept, cases = split(timelines, hold_out, 3000, seed=0)
    inner = split(kept, hold_out, 2000, seed=1)
    own, popular, _ = (row.ndcg for row in report.models)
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
        with one_blas_thread():
            reports = zip(kinds, train_ranker(whole, TrainOptions())[1].hold_outs, strict=True)
        sets.show([name, *header], [compare(whole, *own, given.peers) for own in reports])
