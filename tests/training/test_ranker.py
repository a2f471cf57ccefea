import numpy as np
import pytest
from scipy import sparse
from starcast_core.ranking.feedback import DEFAULT_WORTHS

from starcast_core.data.history import NO_EVENTS, History
from starcast_core.data.times import VISIT_GAP
from starcast_core.options import TrainOptions
from starcast_core.ranking.links import Links
from starcast_core.ranking.top_n import top_n
from starcast_training.dataset.loading import load_table
from starcast_training.dataset.timelines import Timelines
from starcast_training.ranking import fitting, statistics
from starcast_training.ranking.goals import choose_goal
from starcast_training.ranking.history_splits import (
    LAST_5,
    NEXT_VISIT,
    RANDOM_5,
    HeldOutUser,
    split_histories,
)
from starcast_training.ranking.metrics import measure
from starcast_training.ranking.sequences import Reading, level_bounds
from starcast_training.ranking.training import evaluate, train_ranker
from tests import world

FAST = TrainOptions(preset="fast")


def history(movies, stars=5):
    return History(np.array(movies, "i"), np.full(len(movies), stars, "f"), np.arange(len(movies)))


def split(dataset, method, most):
    timelines = Timelines.of(dataset)
    goal = choose_goal(timelines, ())
    return goal, *split_histories(timelines, goal, method, most, seed=0)


def test_the_statistics_are_those_of_the_explicit_regressions():
    timelines = Timelines.of(world.dataset())
    ratings, reading = timelines.ratings, Reading(level_bounds(world.SCALE), 4, DEFAULT_WORTHS, 0)
    stats = statistics.Statistics(timelines, reading, lambda _: 50, 10**9)
    matrix = world.dense(ratings)
    levels = reading.level_bounds.searchsorted(np.nan_to_num(matrix))
    inputs = (statistics.TASTE_LEVEL_WEIGHTS[levels] * np.isfinite(matrix))[:, stats.head]
    assert np.allclose(stats.taste().gram, inputs.T @ inputs, atol=1e-3)
    before, after = [], []
    for shard in ratings.by_user:
        for user in range(shard.span.start, shard.span.stop):
            own = shard.rows() == user
            movies = shard.columns[own][shard.times[own].argsort()]
            state = np.zeros(ratings.n_movies)
            for at, movie in enumerate(movies[:-1]):
                state = state * statistics.SEQUENCE_DECAY
                state[movie] = statistics.SEQUENCE_LEVEL_WEIGHTS[levels[user, movie]]
                target, following = np.zeros(ratings.n_movies), movies[at + 1 : at + 6]
                liked = np.where(matrix[user, following] >= 4, 1, 0.5)
                target[following] = liked * np.exp(-np.arange(len(following)) / 5)
                before.append(state[stats.head])
                after.append(target[stats.head])
    gram, cross = stats.sequence()
    assert np.allclose(gram, np.transpose(before) @ before, atol=0.01)
    assert np.allclose(cross, np.transpose(before) @ after, atol=0.05)


def test_ridge_with_a_zero_diagonal_is_a_regression_without_the_movie_itself():
    x, y = np.random.default_rng(0).random((2, 40, 6), np.float32)
    weights = fitting._ridge(
        statistics.NormalEquations(x.T @ x, x.T @ y), 2, constrain_diagonal=True
    )
    gram = x[:, 1:].T @ x[:, 1:]
    expected = np.linalg.solve(gram + np.diag(2 + gram.diagonal()), x[:, 1:].T @ y[:, 0])
    assert np.allclose(weights[:, 0], [0, *expected], atol=1e-5)


def test_scipys_private_kernels_do_what_its_public_api_does():
    random = np.random.default_rng(0)
    matrix = sparse.random_array((60, 60), density=0.05, format="csr", dtype="f", rng=random)
    links, dense = Links.of(matrix), np.vstack([matrix.toarray(), np.zeros(60)])
    assert (np.diff(matrix.indptr) == 0).any()
    for size in 1, 7, 61:
        sources, amounts = random.permutation(61)[:size] - 1, random.random(size, np.float32)
        targets, scores = random.permutation(60)[:20], np.ones(60, np.float32)
        links.add_to(scores, sources, amounts)
        assert np.allclose(scores, 1 + amounts @ dense[sources])
        assert np.array_equal(links.between(sources, targets), dense[sources][:, targets])
    assert scores.max() > 1
    assert np.allclose(links.times(scores), matrix @ scores)


def test_hold_outs_take_the_ends_of_histories():
    rows = world.rows_of(world.ratings())
    for hold_out in LAST_5, NEXT_VISIT, RANDOM_5:
        _, kept, cases = split(world.dataset(), hold_out, 100)
        assert kept.users.counts.sum() == len(rows) - 500 and 80 < len(cases) <= 100
        for case in cases:
            assert not set(case.liked) & set(case.history.movies)
            if hold_out != RANDOM_5:
                assert np.ptp(case.history.times) < VISIT_GAP


def test_held_out_ratings_change_no_setting_and_no_list():
    rows = world.rows_of(world.ratings())
    late = {row[:2] for row in rows if (row[3] - world.START) % 400_000 >= 200_000}
    flipped = [(u, m, 6 - r if (u, m) in late else r, t) for u, m, r, t in rows]
    (goal, one, cases), (_, other, _) = (
        split(world.dataset(world.table_of(own)), LAST_5, 1000) for own in (rows, flipped)
    )
    _, report = evaluate(one, goal, cases, LAST_5, FAST)
    assert report == evaluate(other, goal, cases, LAST_5, FAST)[1]
    assert report.models[0].ndcg > 1.5 * report.models[1].ndcg


def test_ndcg_and_recall_by_hand():
    case = HeldOutUser(0, history([0]), np.array([2, 15, -1]), had=np.array([0]))
    ndcg, recall, coverage = measure([case], lambda _: -np.arange(20, dtype="f"))
    assert ndcg[0] == pytest.approx((1 / np.log2(3)) / (1 + 1 / np.log2(3) + 1 / 2))
    assert (recall[0], coverage) == (1 / 3, 0.5)


def test_the_tail_is_reachable():
    """3,000 movies in circles of 10, of which the dense head takes in only a third."""
    random = np.random.default_rng(0)
    rows = [
        (f"u{user}", f"{user % 300 * 10 + movie:04}", 5.0, at)
        for user in range(1500)
        for at, movie in enumerate(random.choice(10, 7, replace=False))
    ]
    timelines = Timelines.of(load_table(world.table_of(rows), [], world.SCALE))
    ratings, ranker = timelines.ratings, train_ranker(timelines, FAST).ranker
    circles = np.array([int(id_) // 10 for id_ in ratings.catalogue.vocabulary.ids.tolist()])
    for visit in "same", "new":
        reached = set()
        for movie in range(ratings.n_movies):
            best = top_n(
                ranker.scores(ranker.feedback(history([movie]), NO_EVENTS, visit), visit), 10
            )
            reached |= set(best[circles[best] == circles[movie]].tolist())
        assert len(reached) > 0.99 * ratings.n_movies
