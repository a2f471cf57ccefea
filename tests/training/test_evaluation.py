import dataclasses

import numpy as np
import pytest

import starcast
from starcast import Starcast, StarcastError
from starcast_core.options import TrainOptions
from starcast_core.progress import quietly
from starcast_core.runs.packing import Packed
from starcast_training import models
from starcast_training.dataset.splits import split_test
from starcast_training.evaluation import model_selection
from starcast_training.evaluation.metrics import clustered_interval
from tests import world

FAST = TrainOptions(preset="fast", models=tuple(recipe.name for recipe in models.RECIPES))


def figures(report):
    return [row.model_dump(exclude={"fit_seconds"}) for row in report.models]


@pytest.mark.parametrize("split", ["random", "time"])
def test_held_out_rows_change_no_choice_and_no_evaluated_fit(split, monkeypatch):
    options = FAST.model_copy(update={"split": split})
    rows, dataset = world.rows_of(world.ratings()), world.dataset()
    kept, held, user_rows, *_ = split_test(dataset.ratings, options)
    assert len(held.values) == pytest.approx(len(rows) / 10, rel=0.15)
    ids = np.array(dataset.user_ids)[user_rows[:-1] >= 0].tolist()
    pairs = {(ids[u], kept.catalogue[m].movie_id) for u, m in np.argwhere(world.dense(kept) > 0)}
    changed = [(u, m, r if (u, m) in pairs else 6 - r, t) for u, m, r, t in rows]
    fits, fit = [], model_selection.TunedRecipe.fit

    def watched(*arguments):
        model = fit(*arguments)
        fits.append(b"".join(Packed(model).chunks()))
        return model

    monkeypatch.setattr(model_selection.TunedRecipe, "fit", watched)
    one, other = (
        model_selection.tune_and_evaluate(
            world.dataset(world.table_of(own)), options, None, quietly
        )[1]
        for own in (rows, changed)
    )
    assert len(fits) == 2 * len(models.RECIPES)
    assert fits[: len(fits) // 2] == fits[len(fits) // 2 :]
    assert one.serving == other.serving and one["svd"].rmse != other["svd"].rmse
    assert [(m.params, m.curves) for m in one.models] == [
        (m.params, m.curves) for m in other.models
    ]


def test_even_the_ids_of_a_test_file_reach_no_fit():
    rows = world.rows_of(world.ratings())
    test, strangers = rows[::10], [("a stranger", "new", 5.0, 0), ("u1", "also new", 1.0, 0)]
    train = [row for row in rows if row not in set(test)]
    apart, within = (
        model_selection.tune_and_evaluate(
            world.dataset(world.table_of(own)), FAST, world.table_of(test + strangers), quietly
        )[1]
        for own in (train, rows + strangers)
    )
    assert figures(apart) == figures(within)
    assert (apart.protocol.test_in_store, within.protocol.test_in_store) == (0, len(test) + 2)
    assert apart.protocol.test_cold == 2 and apart["movie"].rmse != apart["movie"].rmse_warm


def test_the_table_is_what_http_serves_on_both_databases(tmp_path, postgres, client_of):
    rows = world.rows_of(world.ratings())
    test = [*rows[::10], ("a stranger", "m1", 5.0, 0)]
    train, tables = world.table_of([row for row in rows if row not in set(test)]), []
    for url in f"sqlite:///{tmp_path}/a.db", postgres.new_database():
        with Starcast(url) as own:
            own.import_ratings(train, movies=world.movies_table())
            tables.append(own.train(test=world.table_of(test), preset="fast", models=FAST.models))
    assert figures(tables[0]) == figures(tables[1]) and len(tables[0].models) == len(FAST.models)
    client, pairs = (
        client_of(url),
        [{"user_id": u, "movie_id": m, "timestamp": t} for u, m, _, t in test],
    )
    for row in tables[1].models:
        answer = client.post("/predict/batch", json={"pairs": pairs, "model": row.model}).json()
        errors = [p["rating"] - own[2] for p, own in zip(answer["predictions"], test, strict=True)]
        assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(row.rmse, abs=1e-9)


def test_the_served_model_is_the_best_everyday_one_on_validation(starcast):
    report = starcast.rmse()
    everyday = [row for row in report.models if row.model != "bayesian_time"]
    assert report[report.serving].validation_rmse == min(row.validation_rmse for row in everyday)
    assert report[report.serving].rmse < 0.7 * report["movie_user_reg"].rmse


def test_min_ratings_restricts_only_svd():
    plain, strict = (
        model_selection.tune_and_evaluate(
            world.dataset(), TrainOptions(models=("movie", "svd"), min_ratings=n), None, quietly
        )[1]
        for n in (0, 25)
    )
    assert plain["movie"].rmse == strict["movie"].rmse and plain["svd"].rmse != strict["svd"].rmse
    assert plain["svd"].rmse_covered is None and strict["svd"].rmse_covered > 0


def test_the_interval_allows_for_errors_that_cluster():
    random, users = np.random.default_rng(0), np.repeat(np.arange(200), 30)
    hits = 0
    for _ in range(300):
        errors = random.normal(size=len(users)) * np.sqrt(random.gamma(4, 1 / 4, 200))[users]
        low, high = clustered_interval(errors**2, users)
        hits += low <= 1 <= high
    assert 0.91 < hits / 300 < 0.98


def test_a_fit_that_is_not_finite_replaces_nothing(starcast, monkeypatch):
    def poisoned(*arguments):
        tuned = models.SVD.tune(*arguments)
        scorer = dataclasses.replace(tuned.scorer, user_factors=tuned.scorer.user_factors * np.nan)
        return dataclasses.replace(tuned, fit=lambda _: scorer)

    monkeypatch.setattr(models, "RECIPES", [dataclasses.replace(models.SVD, tune=poisoned)])
    with pytest.raises(StarcastError, match="not finite"):
        starcast.train(preset="fast")
    assert [run.info.id for run in starcast.runs() if run.active] == [1]


def test_a_job_too_big_for_memory_says_so_first(starcast, monkeypatch):
    monkeypatch.setenv("STARCAST_MEMORY_GB", "0.1")
    with pytest.raises(StarcastError, match=r"needs about .* GB.*--ray"):
        starcast.train()


@pytest.mark.parametrize("count", [1, 2, 7, 40])
@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.filterwarnings("error")
def test_tiny_stores_train_and_answer(count, dated, tmp_path):
    rows = [(f"u{n % 3}", f"m{n}", 1 + n % 5, n * 10**5 if dated else None) for n in range(count)]
    with starcast.fit(world.table_of(rows), scale=(1, 5)) as tiny:
        assert 1 <= tiny.predict("u0", "m0")["rating"] <= 5
        assert len(tiny.recommend("stranger", n=100)["items"]) == count
        tiny.report(tmp_path / "report.html")


def test_the_sample_scores_within_its_band():
    with starcast.fit("sample", preset="fast") as sample:
        report, lists = sample.rmse(), sample.ranking().hold_outs[0].models
    assert report.protocol.ratings == 100_004 and report.serving == "bayesian"
    assert 0.79 < report["bayesian"].rmse < 0.85 < report["movie_user_reg"].rmse < 0.92
    assert 0.88 < report["bayesian"].coverage < 0.92
    assert lists[0].ndcg > 2 * lists[1].ndcg > 0
