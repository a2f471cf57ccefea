"""Held-out predictions, biases and factors, and the example that uses them."""

import runpy
import sys

import numpy as np
import pandas as pd
import pytest

from harness.servers import ROOT
from starcast import Starcast, StarcastError
from starcast_training.models import RECIPES
from tests import world


def test_held_out_predictions_give_the_tables_figure_and_the_served_fit_warns(trained_sqlite):
    test = world.ratings().to_pandas()[::10]
    with Starcast(trained_sqlite) as starcast:
        with pytest.raises(StarcastError, match="not stored"):
            starcast.held_out_predictions()
        report = starcast.train(test=test, preset="fast")
        held = starcast.held_out_predictions().merge(test, validate="1:1")
        assert len(held) == len(test) and (held.actual == held.rating).all()
        for row in report.models:
            error = ((held[row.model] - held.rating) ** 2).mean() ** 0.5
            assert error == pytest.approx(row.rmse, abs=1e-9)
        with pytest.warns(UserWarning, match="held_out_predictions"):
            starcast.predict_many(test)
        starcast.erase("u0")
        with pytest.raises(StarcastError, match="not stored"):
            starcast.held_out_predictions()


@pytest.mark.filterwarnings("error")
def test_other_predictions_need_no_warning(starcast):
    frame = world.ratings().to_pandas()
    assert len(starcast.predict_many(frame.drop(columns="rating"))) == len(frame)
    assert len(starcast.predict_many(frame.assign(user_id="stranger"))) == len(frame)


def test_train_writes_its_held_out_predictions(command, trained_sqlite, tmp_path):
    words = "train", "--db", trained_sqlite, "--preset", "fast", "--models", "svd"
    printed = command(*words, "--predictions", "held.parquet")
    held = pd.read_parquet(tmp_path / "held.parquet")
    assert f"{((held.svd - held.actual) ** 2).mean() ** 0.5:.4f}" in printed
    assert "in none that exists" in command(*words, "--predictions", "no/held.csv", fails=True)


@pytest.mark.parametrize("model", [own.name for own in RECIPES[:-2]])
def test_biases_and_factors_add_up_to_the_prediction(trained_sqlite, model):
    with Starcast(trained_sqlite) as starcast:
        starcast.rate("newcomer", "m3", 5)
        starcast.erase("u1")
        name, mean, users, movies = starcast.factors(model)
        assert name == model and "u1" not in users.index and len(users) == world.USERS
        assert movies.title["m1"] == "Amélie"
        for user_id in "u10", "newcomer":
            user, movie = users.loc[user_id], movies.drop(columns="title").loc["m7"]
            rating = mean + user.bias + movie.bias + user[1:] @ movie[1:]
            served = starcast.predict(user_id, "m7", model=model)["rating"]
            assert np.clip(rating, 1, 5) == pytest.approx(served, abs=1e-4)


def test_the_command_writes_factors_with_text_kept_as_text(command, trained_sqlite, tmp_path):
    with Starcast(trained_sqlite) as starcast:
        starcast.put_movie("m1", title="=1+1")
        expected = starcast.factors()
    words = "factors", "--db", trained_sqlite
    for _ in range(2):
        assert "160 users and 80 movies" in command(*words, "--users", "u.csv", "--movies", "m.csv")
    users, movies = (pd.read_csv(tmp_path / own, index_col=0) for own in ("u.csv", "m.csv"))
    pd.testing.assert_frame_equal(users, expected.users)
    assert movies.title["m1"] == "'=1+1"
    assert "Name a file" in command(*words, fails=True)


def test_the_example_runs(tmp_path, monkeypatch, capsys):
    world.ratings().to_pandas().to_csv(tmp_path / "ratings.csv", index=False)
    movies = world.movies_table().to_pandas()
    movies.assign(genres=movies.genres.str.join("|")).to_csv(tmp_path / "movies.csv", index=False)
    monkeypatch.setattr(sys, "argv", ["course_analysis.py", str(tmp_path)])
    found = runpy.run_path(str(ROOT / "examples" / "course_analysis.py"), run_name="__main__")
    errors = found["result"].ratings.rmse
    assert errors["stacked"] < errors["slope_one"] < errors["global_mean"]
    assert "slope_one" in capsys.readouterr().out
