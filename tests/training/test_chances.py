"""`chance_liked`: its calibration, and where it is given."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from starcast import Starcast
from starcast_training.evaluation.calibration import chance_curve
from starcast_training.evaluation.metrics import reliability


@pytest.mark.parametrize(
    "truth",
    [
        special.expit,
        special.ndtr,
        lambda x: 0.2 + 0.7 * special.expit(3 * x),
        lambda x: 0.3 + 0 * x,
    ],
    ids=["logistic", "normal", "with a floor", "flat"],
)
def test_the_curve_finds_the_true_chance_and_never_falls(truth):
    random = np.random.default_rng(0)
    likings = random.normal(0, 1.5, 100_000)
    curve = chance_curve(likings, random.random(len(likings)) < truth(likings))
    assert (np.diff(curve[1]) >= 0).all()
    assert np.abs(np.interp(likings, *curve) - truth(likings)).mean() < 0.012


@pytest.mark.parametrize("count", [0, 5, 30, 1000])
def test_it_is_never_sure_even_if_all_were_liked(count):
    chances = chance_curve(np.linspace(0, 1, count), np.ones(count, bool))[1]
    assert chances.min() >= 0.5 and chances.max() < 1 - 0.5 / (count + 2)


def test_reliability_counts_each_tenth():
    bands = reliability(np.array([0, 0.08, 0.5, 1]), np.array([False, True, False, True]))
    assert [tuple(dict(band).values()) for band in bands] == [
        (0, 0.1, 2, 0.04, 0.5),
        (0.5, 0.6, 1, 0.5, 0),
        (0.9, 1, 1, 1, 1),
    ]


def test_every_model_gives_it_and_the_run_keeps_its_reliability(client):
    report = client.get("/metrics/rmse").json()
    for row in report["models"]:
        bands = row["reliability"]
        assert sum(band["count"] for band in bands) == report["protocol"]["test"]
        gaps = [band["count"] * (band["predicted"] - band["observed"]) for band in bands]
        assert abs(sum(gaps)) < 0.08 * report["protocol"]["test"]
        pair = {"user_id": "u0", "movie_id": "m0", "model": row["model"]}
        assert 0 < client.post("/predict", json=pair).json()["chance_liked"] <= 1
    pairs = [{"user_id": "u0", "movie_id": f"m{n}"} for n in range(80)]
    answers = client.post("/predict/batch", json={"pairs": pairs}).json()["predictions"]
    chances = [answer["chance_liked"] for answer in answers]
    assert np.mean(chances[::2]) > 0.6 and np.mean(chances[1::2]) < 0.1
    for item in client.get("/users/u0/recommendations").json()["items"]:
        assert item["chance_liked"] == chances[int(item["movie_id"][1:])]


def test_a_run_with_no_ratings_has_none(shop):
    assert {item["chance_liked"] for item in shop.recommend("u0")["items"]} == {None}
    assert set(shop.recommend_all()["chance_liked"].to_pylist()) == {None}


def test_the_commands_write_it_when_asked(command, trained_sqlite, file, tmp_path):
    with Starcast(trained_sqlite) as starcast:
        (item,) = starcast.recommend("u0", 1)["items"]
    pairs = file(f"user_id,movie_id\nu0,{item['movie_id']}\n")
    for words in ("predict", pairs), ("recommend", "-n", 1):
        command(*words, "--chance-liked", "-o", "out.csv", "--db", trained_sqlite)
        assert pd.read_csv(tmp_path / "out.csv").chance_liked[0] == item["chance_liked"]
