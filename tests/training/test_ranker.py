"""How the ranker is fitted and judged."""

from dataclasses import replace

import numpy as np
import pytest

import starcast
from starcast_core.data.history import NO_EVENTS, History
from starcast_core.data.times import VISIT_GAP
from starcast_core.options import TrainOptions
from starcast_core.ranking.channels import NEW_VISIT, SAME_VISIT, SEQUENCE_WEIGHTS, TASTE_WEIGHTS
from starcast_core.ranking.lister import Lister
from starcast_core.ranking.queries import Queries
from starcast_core.ranking.stages.features import BLEND_ODDS
from starcast_training.compute.cluster import Threads
from starcast_training.dataset.loading import load_table
from starcast_training.dataset.timelines import Timelines
from starcast_training.models.network import Schedule, fit_network, outputs_of
from starcast_training.ranking import ridge
from starcast_training.ranking.channels import sequence, taste
from starcast_training.ranking.goals import choose_goal
from starcast_training.ranking.history_splits import (
    LAST_5,
    NEXT_VISIT,
    RANDOM_5,
    HeldOutUser,
    split_histories,
    without_all,
)
from starcast_training.ranking.metrics import lists_by, measure
from starcast_training.ranking.training import train_ranker
from tests import world

FAST = TrainOptions(preset="fast")


def history(movies, stars=5):
    return History(np.array(movies, "i"), np.full(len(movies), stars, "f"), np.arange(len(movies)))


def queries(histories, use):
    return Queries.of(
        [(history(own), NO_EVENTS) for own in histories], [(use, 0, 0)] * len(histories)
    )


def test_the_normal_equations_are_those_of_the_explicit_regressions():
    corpus = world.corpus(Timelines.of(world.dataset()))
    ratings, head = corpus.timelines.ratings, corpus.head
    matrix = world.dense(ratings)
    levels = corpus.coding.level_bounds.searchsorted(np.nan_to_num(matrix))
    inputs = (TASTE_WEIGHTS[levels] * np.isfinite(matrix))[:, head]
    assert np.allclose(taste.equations(corpus).gram, inputs.T @ inputs, atol=1e-3)
    before, after = [], []
    for shard in ratings.by_user:
        for user in range(shard.span.start, shard.span.stop):
            own = shard.rows() == user
            movies = shard.columns[own][shard.times[own].argsort()]
            state = np.zeros(ratings.n_movies)
            for at, movie in enumerate(movies[:-1]):
                state = state * np.exp(-1 / 2)
                state[movie] = SEQUENCE_WEIGHTS[levels[user, movie]]
                target, following = np.zeros(ratings.n_movies), movies[at + 1 : at + 4]
                liked = np.where(matrix[user, following] >= 4, 1, sequence.NOT_LIKED_WEIGHT)
                target[following] = liked * sequence.TARGET_WEIGHTS[: len(following)]
                before.append(state[head])
                after.append(target[head])
    gram, cross = sequence.equations(corpus, places=2)
    assert np.allclose(gram, np.transpose(before) @ before, atol=0.01)
    assert np.allclose(cross, np.transpose(before) @ after, atol=0.01)


def test_ridge_with_a_zero_diagonal_is_a_regression_without_the_movie_itself():
    x, y = np.random.default_rng(0).random((2, 40, 6), np.float32)
    weights = ridge.solve(ridge.NormalEquations(x.T @ x, x.T @ y), 2, 1, constrain_diagonal=True)
    gram = x[:, 1:].T @ x[:, 1:]
    expected = np.linalg.solve(gram + np.diag(2 + gram.diagonal()), x[:, 1:].T @ y[:, 0])
    assert np.allclose(weights[:, 0], [0, *expected], atol=1e-5)


def test_the_network_learns_what_no_weighted_sum_can_and_ignores_a_constant():
    features = np.random.default_rng(0).normal(5, 2, (4000, 1, 3)).astype("f")
    features[..., 1] = 7
    wanted = np.abs(features[..., 0] - features[..., 2])
    network = fit_network(
        features,
        lambda found, at: found - wanted[at],
        Schedule(6),
        Threads(),
        np.random.default_rng(0),
    )
    assert network.inputs.tolist() == [0, 2]
    assert (outputs_of(network, features)[..., 0] - wanted).std() < 0.1 * wanted.std()


def test_the_network_that_serves_is_the_one_that_was_trained():
    """On events with no attributes, no guard applies."""
    dataset = load_table(world.table_of([]), [], world.SCALE, event_sources=[world.events()])
    ranker, _ = train_ranker(Timelines.of(dataset), FAST)
    lister = Lister(replace(ranker, network_weights=np.full(4, 0.5, "f")))
    asked = queries([[0, 2, 4], [7]], NEW_VISIT)
    rows, _, features = lister.candidates(asked, lister.everything())
    added = outputs_of(ranker.network, features)[..., 0]
    lists = lister.lists(asked, lister.everything(), 10)
    for own, odds, listed, scores in zip(
        rows, features[..., BLEND_ODDS] + added / 2, *lists[:2], strict=True
    ):
        best = np.argsort(-odds[own >= 0])[:10]
        assert listed.tolist() == own[best].tolist()
        assert scores == pytest.approx(np.exp(odds[best] - odds[best[0]]), abs=1e-3)
    assert np.ptp(added) > 0.1


def test_hold_outs_take_the_ends_of_histories():
    rows = world.rows_of(world.ratings())
    for hold_out in LAST_5, NEXT_VISIT, RANDOM_5:
        timelines = Timelines.of(world.dataset())
        split = split_histories(timelines, choose_goal(timelines, ()), hold_out, 100, seed=0)
        kept, cases = without_all(timelines, [split]), split.users
        assert kept.users.counts.sum() == len(rows) - 500 and 80 < len(cases) <= 100
        for case in cases:
            assert not set(case.liked) & set(case.history.movies)
            if hold_out != RANDOM_5:
                assert np.ptp(case.history.times) < VISIT_GAP


def test_held_out_ratings_change_no_setting():
    rows = world.rows_of(world.ratings())
    late = {row[:2] for row in rows if (row[3] - world.START) % 400_000 >= 200_000}
    flipped = [(u, m, 6 - r if (u, m) in late else r, t) for u, m, r, t in rows]
    (one, report), (other, _) = (
        train_ranker(Timelines.of(world.dataset(world.table_of(own))), FAST)
        for own in (rows, flipped)
    )
    assert np.array_equal(one.channels.blends, other.channels.blends)
    assert one.network.first.size and np.array_equal(one.network.first, other.network.first)
    for hold_out in report.hold_outs:
        assert hold_out.models[0].ndcg > 1.5 * hold_out.models[1].ndcg


def test_ndcg_and_recall_by_hand():
    users = [HeldOutUser(0, history([0]), NO_EVENTS, np.array([0]), np.array([2, 15, -1]), 0)]
    ndcg, recall, listed = measure(users, lists_by(lambda _: -np.arange(20, dtype="f"), users))
    assert ndcg[0] == pytest.approx((1 / np.log2(3)) / (1 + 1 / np.log2(3) + 1 / 2))
    assert (recall[0], listed) == (1 / 3, 10)


@pytest.mark.parametrize("kind", ["ratings", "events"])
def test_a_test_file_judges_the_lists_that_a_store_without_it_would_serve(kind):
    table_of = world.table_of if kind == "ratings" else world.events_of
    rows = sorted(world.rows_of(getattr(world, kind)()), key=lambda row: (row[0], row[3]))
    last = {row[0]: row for row in rows}
    test = [row for row in last.values() if row[2] in (5, "purchase")]
    kept = table_of([row for row in rows if row not in test])
    given = {"test": table_of([*test, ("stranger", *test[0][1:])]), "preset": "fast"}
    with (
        starcast.fit(**{kind: table_of(rows)}, **given) as whole,
        starcast.fit(**{kind: kept}, **given) as without,
    ):
        (judged,) = without.ranking().hold_outs
        assert whole.ranking().hold_outs == [judged]
        lists = [world.listed(without.recommend(row[0], visit=judged.visit)) for row in test]
    hits = [row[1] in own for row, own in zip(test, lists, strict=True)]
    assert (judged.hold_out, judged.users) == ("test_file", len(test))
    assert judged.models[0].recall == pytest.approx(np.mean(hits), abs=0.1) and sum(hits) > 10


def test_the_tail_is_reachable():
    """3,000 movies in circles of 10, of which the dense head takes in only a third."""
    random = np.random.default_rng(0)
    rows = [
        (f"u{user}", f"{user % 300 * 10 + movie:04}", 5.0, at)
        for user in range(1500)
        for at, movie in enumerate(random.choice(10, 7, replace=False))
    ]
    timelines = Timelines.of(load_table(world.table_of(rows), [], world.SCALE))
    ratings, lister = timelines.ratings, Lister(train_ranker(timelines, FAST)[0])
    circles = np.array([int(id_) // 10 for id_ in ratings.catalogue.vocabulary.ids.tolist()])
    for use in SAME_VISIT, NEW_VISIT:
        asked = queries([[movie] for movie in range(ratings.n_movies)], use)
        rows = lister.lists(asked, lister.everything(), 10).rows
        assert len(np.unique(rows[circles[rows] == circles[:, None]])) > 0.99 * ratings.n_movies
