"""The `stacked` model: its neighbours, its features, what it gains, and live ratings."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from starcast import Starcast, evaluate
from starcast_core.arrays import UNKNOWN
from starcast_core.data.events import DISLIKE_CODE, PURCHASE_CODE
from starcast_core.data.history import EventHistory, History
from starcast_core.data.scale import Scale
from starcast_core.data.times import NO_TIME
from starcast_core.network import Network
from starcast_core.options import TrainOptions
from starcast_core.progress import quietly
from starcast_core.rating import stacked_features as layout
from starcast_core.rating.bayesian import UNCERTAINTY, Bayesian
from starcast_core.rating.model import liking
from starcast_core.rating.scorer import Raters
from starcast_core.rating.stacked import MAX_HISTORY, ROOT_OF_ONE
from starcast_training.dataset.loading import load_table
from starcast_training.dataset.splits import shares_before_debut, split_validation
from starcast_training.evaluation.model_selection import tune_and_evaluate
from starcast_training.models.bayesian import plan_for, run_chain
from starcast_training.models.network import averaged
from starcast_training.models.stacked import STACKED, neighbours
from starcast_training.models.stacked.assembly import assemble
from tests import world

SERIES, PARTS = 120, 4


@cache
def series(users=500):
    """Each user has a view of each series that they follow, which no few factors can hold."""
    random, rows = np.random.default_rng(0), []
    for user in range(users):
        for number in random.choice(SERIES, 10, replace=False):
            view = random.normal(3, 1)
            for part in random.choice(PARTS, 3, replace=False):
                stars = np.clip(view + random.normal(0, 0.3), 1, 5)
                rows.append((f"u{user}", f"s{number}-{part}", float(stars)))
    return world.table_of(rows)


@pytest.fixture(scope="module")
def served():
    with Starcast() as starcast:
        starcast.import_ratings(series(), scale=(1, 5))
        starcast.train(preset="fast", models=["bayesian", "stacked"])
        yield starcast


@pytest.fixture(scope="module")
def assembled():
    dataset = load_table(
        world.ratings(), world.movies(), world.SCALE, event_sources=[world.events()]
    )
    ratings = dataset.ratings
    base = run_chain(ratings, plan_for(ratings, "fast"), 0, timed=False)
    return ratings, base, assemble(ratings, base, ["genres"])


def similarities_of(scorer, movie):
    """Shape: (movies, similarities), with zeros for those that are not its neighbours."""
    lists, movies, roots, _ = scorer.neighbours
    dense = np.zeros((len(lists) + 1, roots.shape[-1]))
    dense[movies[lists[movie]]] = (roots[lists[movie]] / ROOT_OF_ONE) ** 4
    return dense[:-2]


def test_neighbours_have_the_cosines_of_dense_matrices(assembled):
    ratings, base, scorer = assembled
    given, users = world.dense(ratings), np.arange(ratings.n_users)
    seen = np.isfinite(given)
    for user in users:
        seen[user, scorer.events[user].movies] = True
    fitted = base.baseline[:-1] + base.user_factors[:-1] @ base.movie_factors[:-1].T
    residuals = np.nan_to_num(given - fitted) / ratings.deviation

    def cosines(matrix, shrinkage):
        scaled = matrix / np.sqrt((matrix**2).sum(axis=0) + shrinkage)
        return (scaled.T @ scaled)[7].clip(min=0) * (np.arange(ratings.n_movies) != 7)

    found = similarities_of(scorer, 7)
    assert found[:, 2] ** (1 / 6) == pytest.approx(cosines(seen * 1.0, 5), abs=0.01)
    assert found[:, 3] ** (1 / 2) == pytest.approx(cosines(residuals, 10), abs=0.01)
    genres = [movie.genres for movie in map(ratings.catalogue.__getitem__, range(ratings.n_movies))]
    twins = [own == genres[7] and at != 7 for at, own in enumerate(genres)]
    assert (found[:, neighbours.BY_CONTENT] > 0.99).tolist() == twins


def test_a_short_list_keeps_the_nearest(assembled, monkeypatch):
    ratings, base, _ = assembled
    monkeypatch.setattr(neighbours, "NEIGHBOURS", 10)
    found = assemble(ratings, base, []).neighbours
    camps = np.array([int(id_[1:]) % 2 for id_ in ratings.catalogue.vocabulary.ids.tolist()])
    assert found.movies.shape[1] == 10
    assert (camps[found.movies[found.lists[:-1]]] == camps[:, None]).mean() > 0.95


@pytest.mark.parametrize("length", [0, 1, 30, MAX_HISTORY + 50])
def test_features_are_those_of_a_slow_count(assembled, length):
    ratings, base, scorer = assembled
    random = np.random.default_rng(length)
    movies = random.integers(UNKNOWN, ratings.n_movies, length).astype(np.int32)
    stars, times = random.integers(1, 6, length).astype("f"), np.zeros(length, int)
    kinds = random.choice([DISLIKE_CODE, PURCHASE_CODE, 5], length).astype(np.uint8)
    timeline = History(movies, stars, times), EventHistory(movies[::-1], kinds, times)
    raters = Raters(3, scorer.user_factors[3], [timeline])
    (found,) = scorer.forecaster.features(raters, 7)

    score, deviation, _ = Bayesian.forecast(base, raters, 7, NO_TIME)
    assert scorer.mean + scorer.unit * found[layout.SCORE] == pytest.approx(score, abs=1e-4)
    usual = base.average_noise**0.5
    assert np.exp(found[layout.LOG_SCALE]) == pytest.approx(0.75 * deviation / usual, abs=1e-4)
    near = np.pad(similarities_of(scorer, 7), ((0, 1), (0, 0))) / scorer.neighbours.shrinkages
    stars, weights = stars[-MAX_HISTORY:], near[movies[-MAX_HISTORY:]]
    residuals = stars - base.score(raters, movies[-MAX_HISTORY:], NO_TIME)
    deviations = stars - (stars.sum() + 2 * scorer.mean) / (len(stars) + 2)
    expected = [
        np.log(weights.sum(axis=0) + layout.LEAST_WEIGHT),
        np.log(weights.max(axis=0, initial=0) + layout.LEAST_WEIGHT),
        *(
            own @ weights / (weights.sum(axis=0) + 1) / scorer.unit
            for own in (residuals, deviations)
        ),
    ]
    of_neighbours = found[layout.OF_NEIGHBOURS : layout.OF_MOVIE]
    assert of_neighbours == pytest.approx(np.transpose(expected).ravel(), abs=2e-3)
    of_events = near[movies[::-1][-MAX_HISTORY:]].sum(axis=1)
    totals = [
        of_events[kinds[-MAX_HISTORY:] == own].sum() for own in (5, PURCHASE_CODE, DISLIKE_CODE)
    ]
    assert found[layout.OF_NEIGHBOURS - 3 : layout.OF_NEIGHBOURS] == pytest.approx(
        np.log1p(totals), abs=2e-3
    )


def test_it_finds_what_factors_miss_and_is_served(served):
    report = served.rmse()
    assert report.serving == "stacked" and report["stacked"].rmse < 0.75 * report["bayesian"].rmse
    assert 0.86 < report["stacked"].coverage < 0.95
    assert report["stacked"].fit_seconds > report["bayesian"].fit_seconds


def test_a_live_rating_counts_at_once_and_narrows_the_interval(served):
    frame = series().to_pandas()
    user = min(set(frame.user_id) - set(frame.user_id[frame.movie_id.str.startswith("s5-")]))

    def after(user, stars):
        served.rate(user, "s5-0", stars)
        return served.predict(user, "s5-1")

    before = served.predict(user, "s5-1")
    fan, critic = after(user, 5), after(user, 1)
    assert fan["rating"] > 4.2 > before["rating"] > 1.8 > critic["rating"]
    assert fan["chance_liked"] > 0.7 and critic["chance_liked"] < 0.05
    assert np.ptp(after(user, 3)["interval"]) < 0.7 * np.ptp(before["interval"])
    served.undo(user, "s5-0")
    assert served.predict(user, "s5-1") == before
    assert after("newcomer", 5)["rating"] > after("newcomer", 1)["rating"] + 1.5


def test_one_pair_a_batch_and_a_list_agree(served):
    served.rate("u3", "s9-0", 1)
    served.record("viewer", "s9-0", "view")
    for user in "u2", "u3", "viewer", "nobody":
        items = served.recommend(user, 40)["items"]
        pairs = {
            "user_id": [user, "u7"] * 40,
            "movie_id": np.repeat(world.listed({"items": items}), 2),
        }
        rows = served.predict_many(pairs).to_pylist()[::2]
        for item, row in zip(items, rows, strict=True):
            one = served.predict(user, item["movie_id"])
            assert one["interval"] == [row["low"], row["high"]]
            for name in "rating", "chance_liked":
                assert one[name] == row[name] == item[name]


def test_a_run_holds_the_histories_and_the_factors_once(served):
    run = served.engine.run
    stacked, base = run.models["stacked"].scorer, run.models["bayesian"].scorer
    assert np.shares_memory(stacked.histories.ratings, run.histories.ratings)
    assert np.shares_memory(stacked.user_factors, base.user_factors)


def test_descriptions_tell_it_of_movies_that_nobody_rated():
    frame, ids = (
        series().to_pandas(),
        [f"s{n}-{part}" for n in range(SERIES) for part in range(PARTS)],
    )
    new = frame.movie_id.isin([f"s{n}-0" for n in range(0, SERIES, 2)])
    described = {"movie_id": ids, "saga": [f"saga {id_.partition('-')[0]}" for id_ in ids]}
    without, given = (
        evaluate(
            frame[~new], movies, test=frame[new], scale=(1, 5), models=["stacked"]
        ).ratings.rmse["stacked"]
        for movies in (None, described)
    )
    assert given < 0.8 * without


def test_with_few_ratings_it_is_bayesian_and_is_not_served():
    table = world.ratings().slice(0, 600)
    options = TrainOptions(preset="fast")
    tuned = STACKED.tune(*split_validation(world.dataset(table).ratings, options)[:2], options)
    assert type(tuned.scorer) is Bayesian
    with Starcast() as starcast:
        starcast.import_ratings(table)
        assert starcast.train(preset="fast", models=["bayesian", "stacked"]).serving == "bayesian"


def test_a_feature_far_beyond_any_in_training_is_cut_off(served):
    scorer = served.engine.run.models["stacked"].scorer
    factors = scorer.user_factors[[3, 3, 3]].copy()
    factors[1:, UNCERTAINTY] = 1e4, 1e8
    usual, far, farther = scorer.score(Raters(np.full(3, 3), factors), 7, NO_TIME)
    assert usual != far == farther


def test_what_is_served_is_no_worse_where_factors_explain_everything():
    random = np.random.default_rng(0)
    truth = random.normal(size=(400, 8)) @ random.normal(size=(8, 300)) * 0.25
    cells = np.argwhere(random.random(truth.shape) < 0.2)
    rows = [(f"u{u}", f"m{m}", truth[u, m] + random.normal(0, 0.6)) for u, m in cells]
    dataset = load_table(world.table_of(rows), [], Scale(-9, 9))
    options = TrainOptions(models=("bayesian", "stacked"))
    report = tune_and_evaluate(dataset, options, None, quietly)[1]
    assert report[report.serving].rmse < report["bayesian"].rmse + 0.001


def test_the_share_of_ratings_before_each_debut():
    rows = [("a", "old", 3, 10), ("b", "old", 3, 20), ("c", "old", 3, 40), ("a", "new", 3, 30)]
    ratings = load_table(world.table_of(rows), [], Scale(1, 5)).ratings
    assert ratings.catalogue.vocabulary.ids.tolist() == ["new", "old"]
    assert shares_before_debut(ratings).tolist() == [2.5 / 4, 0.5 / 4]
    undated = load_table(world.table_of([row[:3] for row in rows]), [], Scale(1, 5)).ratings
    assert shares_before_debut(undated).tolist() == [0.5, 0.5]


def test_a_new_movie_is_taken_for_a_late_arrival_and_not_for_a_classic():
    """Classics are there from the start and get 4.5. Late arrivals get 2.5, or 3.5 if obscure."""
    random, rows = np.random.default_rng(0), []
    kinds = [(40, 150, 4.5, False), (150, 20, 2.5, True), (300, 2, 3.5, True)]
    for kind, (movies, raters, stars, is_late) in enumerate(kinds):
        for movie in range(movies):
            debut = random.integers(300, 900) * is_late
            for user in random.choice(300, raters, replace=False):
                when = 10**9 + 86_400 * int(random.integers(debut, 1000))
                rows.append((f"u{user}", f"m{kind}-{movie}", random.normal(stars, 0.3), when))
    ratings, options = (
        load_table(world.table_of(rows), [], Scale(0, 7)).ratings,
        TrainOptions(sweeps=30),
    )
    scorer = STACKED.tune(*split_validation(ratings, options)[:2], options).fit(ratings)
    assert 2.3 < scorer.score(scorer.raters(np.arange(300)), UNKNOWN, NO_TIME).mean() < 3.4


def test_the_judged_network_has_not_seen_the_validation_ratings_and_the_kept_one_has():
    ratings = load_table(series(), [], Scale(1, 5)).ratings
    options = TrainOptions(preset="fast")
    kept, validation, *_ = split_validation(ratings, options)
    plain, flipped = (
        STACKED.tune(kept, validation._replace(values=values), options)
        for values in (validation.values, 6 - validation.values)
    )
    assert np.array_equal(plain.scorer.network.first, flipped.scorer.network.first)
    assert not np.allclose(
        plain.relearned.scorer.network.first, flipped.relearned.scorer.network.first
    )
    assert plain.fit(ratings).network is plain.relearned.scorer.network
    scorer, likings = plain.relearned
    served = scorer.forecast(scorer.raters(validation.users), validation.movies, NO_TIME)
    expected = liking(*served, ratings.scale.liked)
    assert likings.values[-len(expected) :] == pytest.approx(expected, abs=1e-3)
    none = STACKED.tune(kept, validation.take(np.arange(0)), options)
    assert np.array_equal(none.relearned.scorer.network.first, plain.scorer.network.first)


def test_averaged_networks_give_the_mean_of_their_scores(served):
    scorer, random = served.engine.run.models["stacked"].scorer, np.random.default_rng(0)
    inputs, *layers = scorer.network
    networks = [
        Network(inputs, *(own * random.uniform(0.5, 1.5, own.shape).astype("f") for own in layers))
        for _ in range(3)
    ]
    raters, movies = scorer.raters(np.arange(50)), np.arange(50)
    *each, joint = (
        replace(scorer, network=own).score(raters, movies, NO_TIME)
        for own in (*networks, averaged(networks))
    )
    assert np.ptp(each, axis=0).mean() > 0.01
    assert joint == pytest.approx(np.mean(each, axis=0), abs=1e-4)
