"""`evaluate`: its splits, its tables, and a user's own model."""

import numpy as np
import pandas as pd
import pytest

from starcast import Starcast, StarcastError, evaluate
from tests import world

QUICK = {"preset": "fast", "models": ["movie", "movie_user_reg", "svd_reg"]}
PAIR = ["user_id", "movie_id"]


class MovieMeans:
    """The same as our `movie`. All copies share the frames that were `fitted` on."""

    fitted = None

    def fit(self, ratings):
        assert not hasattr(self, "means")
        type(self).fitted.append(ratings)
        self.means, self.mean = ratings.groupby("movie_id").rating.mean(), ratings.rating.mean()

    def predict(self, pairs):
        assert list(pairs) == [*PAIR, "timestamp"]
        return pairs.movie_id.map(self.means).fillna(self.mean)


@pytest.fixture
def mine(monkeypatch):
    monkeypatch.setattr(MovieMeans, "fitted", [])
    return {"mine": MovieMeans()}


@pytest.fixture(scope="module")
def frame():
    return world.ratings().to_pandas()


@pytest.fixture(scope="module")
def stored(frame):
    with Starcast() as starcast:
        starcast.import_ratings(frame, movies=world.movies_table())
        yield starcast


def pairs_of(frame):
    return set(frame[PAIR].itertuples(index=False))


def test_by_default_it_gives_the_table_of_train_and_saves_no_run(starcast):
    result, report = starcast.evaluate(preset="fast"), starcast.rmse()
    for name, row in result.ratings.iterrows():
        assert row[["rmse", "mae"]].tolist() == pytest.approx([report[name].rmse, report[name].mae])
    assert len(starcast.runs()) == 1 and result.lists.empty


@pytest.mark.parametrize("split", ["random", "user"])
def test_folds_test_each_rating_once_on_a_fit_without_it(stored, frame, mine, split):
    result = stored.evaluate(folds=4, split=split, own_models=mine, **QUICK)
    held = result.predictions
    assert len(held) == len(frame.merge(held.rename(columns={"actual": "rating"}))) == len(frame)
    for (_, tested), fitted in zip(held.groupby("fold"), MovieMeans.fitted, strict=True):
        assert pairs_of(fitted) == pairs_of(frame) - pairs_of(tested)
        assert len(fitted.merge(frame)) == len(fitted)
    assert held.mine.tolist() == pytest.approx(held.movie.tolist(), abs=2e-5)
    counts = pd.crosstab(held.user_id, held.fold)
    assert ((counts.max(axis=1) - counts.min(axis=1)).max() <= 1) == (split == "user")
    assert result.reliability.loc["svd_reg", "count"].sum() == len(frame)


def test_a_share_of_each_user_is_held_out_and_never_their_only_rating(frame):
    loner = pd.DataFrame({"user_id": [f"x{n}" for n in range(30)], "movie_id": "m1", "rating": 3})
    held = evaluate(pd.concat([frame, loner]), split="user", test_size=0.3, **QUICK).predictions
    wanted = 0.3 * frame.user_id.value_counts()
    assert (held.user_id.value_counts() - wanted).abs().max(skipna=False) <= 0.5 + 1e-9


def test_folds_by_time_fit_only_on_the_past(stored, frame, mine):
    result = stored.evaluate(split="time", folds=3, test_size=0.2, own_models=mine, **QUICK)
    for (_, tested), fitted in zip(
        result.predictions.groupby("fold"), MovieMeans.fitted, strict=True
    ):
        assert len(tested) == pytest.approx(0.2 * len(frame), abs=1)
        assert len(fitted) == (frame.timestamp < tested.timestamp.min()).sum()
    assert result.predictions.timestamp.max() == frame.timestamp.max()
    errors = result.ratings.loc["svd_reg"]
    assert errors.rmse_replay < 0.8 * errors.rmse


def test_differences_are_from_the_best_and_their_intervals_match_a_bootstrap(stored):
    result = stored.evaluate(test_size=0.4, **QUICK)
    table, held = result.ratings, result.predictions
    assert table.loc["svd_reg", ["difference", "low", "high"]].tolist() == [0, 0, 0]
    squares = (held[["movie", "svd_reg"]].sub(held.actual, axis=0) ** 2).assign(count=1)
    sums = squares.groupby(held.user_id).sum().to_numpy()
    drawn = sums[np.random.default_rng(0).integers(len(sums), size=(4000, len(sums)))].sum(axis=1)
    differences = np.sqrt(drawn[:, :2] / drawn[:, 2:]) @ [1, -1]
    expected = np.quantile(differences, [0.025, 0.975])
    assert table.loc["movie", ["low", "high"]].tolist() == pytest.approx(expected, abs=0.006)
    assert f"{table.difference['movie']:+.4f}" in str(result)


def test_ndcg_and_recall_at_any_length_match_a_count_by_hand(stored, frame, mine):
    result = stored.evaluate(k=[3, 25], test_size=0.25, own_models=mine, **QUICK)
    (fitted,), held = MovieMeans.fitted, result.predictions
    best = (
        fitted.groupby("movie_id").rating.mean().sort_values(ascending=False, kind="stable").index
    )
    for k in 3, 25:
        ndcg, recall, gains = [], [], 1 / np.log2(np.arange(k) + 2)
        for user, liked in held[held.actual >= 4].groupby("user_id").movie_id:
            hits = best.drop(fitted.movie_id[fitted.user_id == user])[:k].isin(liked)
            ndcg.append(gains @ hits / gains[: len(liked)].sum())
            recall.append(hits.sum() / len(liked))
        rows = result.lists[result.lists.k == k]
        found = rows.loc["mine", ["ndcg", "recall", "users"]].tolist()
        assert found == pytest.approx([np.mean(ndcg), np.mean(recall), len(ndcg)])
        assert rows.ndcg["ranker"] > rows.ndcg["popular"] and rows.difference.max() == 0


@pytest.mark.parametrize("split", ["random", "user", "time"])
def test_a_store_of_events_has_only_lists(shop, split):
    result = shop.evaluate(split=split, folds=2, test_size=0.2, preset="fast")
    assert result.ratings.empty and result.predictions.empty and result.reliability.empty
    assert result.lists.ndcg["ranker"] > result.lists.ndcg["popular"]
    assert "NDCG" in str(result) and "RMSE" not in str(result)


def test_a_test_file_keeps_its_ids_even_if_they_are_new(stored, frame, mine):
    stranger = pd.DataFrame(
        {"user_id": ["007"], "movie_id": "new", "rating": 5.0, "timestamp": 9**9}
    )
    test = pd.concat([frame[::10], stranger])
    result = stored.evaluate(test=test, own_models=mine, k=5, **QUICK)
    assert pairs_of(result.predictions) == pairs_of(test)
    assert not pairs_of(MovieMeans.fitted[0]) & pairs_of(test)
    assert result.lists.ndcg["svd_reg"] > result.lists.ndcg["mine"]


class Fixed:
    def __init__(self, answer):
        self.answer = answer

    def fit(self, ratings):
        pass

    def predict(self, pairs):
        return self.answer(len(pairs))


def test_an_own_model_is_clipped_to_the_scale_as_ours_are(stored):
    own_models = {"eager": Fixed(lambda count: [9] * count)}
    assert set(stored.evaluate(own_models=own_models, **QUICK).predictions.eager) == {5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 3, "test_size": 0.5}, "too much"),
        ({"folds": 2, "test_size": 0.5, "split": "time"}, "too much"),
        ({"test_size": 1e-9}, "test on 0"),
        ({"test_size": 20}, "test_size"),
        ({"k": 0}, "k.0"),
        ({"fold": 5}, "Unknown parameter"),
        ({"folds": 2, "test": "test.csv"}, "takes the place"),
        ({"models": ["movie"], "rank": 5}, "None of these models has a rank"),
        ({"models": [Fixed(list)]}, "own_models="),
        ({"own_models": [Fixed(list)]}, "as a dict"),
        ({"own_models": {"svd": Fixed(list)}}, "another name"),
        ({"own_models": {"mine": Fixed}}, "not a class"),
        ({"own_models": {"mine": object()}}, "needs the methods"),
        ({"own_models": {"mine": Fixed(lambda count: [3])}}, "one number for each"),
        ({"own_models": {"mine": Fixed(lambda count: ["a"] * count)}}, "one number for each"),
        ({"own_models": {"mine": Fixed(lambda count: [None] * count)}}, "no finite number"),
    ],
)
def test_mistakes_are_named(stored, options, message):
    with pytest.raises(StarcastError, match=message):
        stored.evaluate(**options)


def test_time_needs_timestamps(frame):
    with pytest.raises(StarcastError, match="needs timestamps"):
        evaluate(frame.drop(columns="timestamp"), split="time")


def test_the_command_writes_its_tables_and_takes_a_model_from_a_file(
    command, trained_sqlite, file, tmp_path
):
    source = "class Three:\n def fit(self, r): ...\n def predict(self, p): return [3] * len(p)\n"
    words = ["evaluate", "--db", trained_sqlite, "--preset", "fast", "--models", "svd_reg"]
    words += ["--own-model", f"{file(source, 'mine.py')}:Three", "--rank", 3, "--lambda", 2]
    printed = command(
        *words,
        "--folds",
        2,
        "--k",
        "5,7",
        "-o",
        "a.csv",
        "--predictions",
        "b.csv",
        "--lists",
        "c.csv",
    )
    table, held, lists = (pd.read_csv(tmp_path / f"{name}.csv") for name in "abc")
    assert table.model.tolist() == ["svd_reg", "Three"] and set(lists.k) == {5, 7}
    assert table.rmse[1] == pytest.approx(((held.actual - 3) ** 2).mean() ** 0.5)
    assert "rank 3, lambda 2" in printed and f"{table.rmse[0]:.4f}" in printed
    command(*words, "-o", "b.csv", "--predictions", "c.csv", "--lists", "a.csv")
    ratings = file("user_id,movie_id,rating\n1,2,3\n")
    assert "holds other data" in command(*words, "--predictions", ratings, fails=True)
    assert "a file each" in command(*words, "-o", "a.csv", "--lists", "a.csv", fails=True)
