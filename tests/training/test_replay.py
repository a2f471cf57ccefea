"""The replay of a split by time is what the service would have answered."""

import numpy as np
import pandas as pd
import pytest

from starcast import Starcast
from starcast_training.evaluation import model_selection, replay
from starcast_training.models import RECIPES
from tests import world

OPTIONS = {"preset": "fast", "split": "time", "models": [recipe.name for recipe in RECIPES]}


def overlapping():
    """Half of the users come back after all others, so the cut-off has old users and new ones."""
    ratings, events = world.ratings().to_pandas(), world.events().to_pandas()
    late = (ratings.groupby("user_id").cumcount(ascending=False) < 3) & (ratings.user_id < "u3")
    ratings.loc[late, "timestamp"] += 61_000_000
    offsets = events.user_id.str[1:].astype(int) * 399_000
    events = events.assign(timestamp=events.timestamp + offsets + 7).drop(columns="value")
    return ratings, events


def test_it_matches_predicting_and_then_posting_each_rating(monkeypatch):
    (ratings, events), measured, fit_and_measure = (
        overlapping(),
        [],
        model_selection.fit_and_measure,
    )
    monkeypatch.setattr(
        model_selection,
        "fit_and_measure",
        lambda *given: measured.append(fit_and_measure(*given)) or measured[-1],
    )
    with Starcast() as whole, Starcast() as past:
        whole.import_ratings(ratings, movies=world.movies_table())
        whole.import_events(events)
        report, start = whole.train(**OPTIONS), whole.held_out_predictions().timestamp.min()
        cutoff = ratings.timestamp[ratings.timestamp < start].max()
        past.import_ratings(ratings[ratings.timestamp <= cutoff], movies=world.movies_table())
        past.import_events(events[events.timestamp <= cutoff])
        # A store of the past alone, which serves the very fits that were evaluated.
        monkeypatch.setattr(
            model_selection.TunedRecipe, "fit", lambda own, _: measured[0].models[own.recipe.name]
        )
        monkeypatch.setattr(
            model_selection, "fit_and_measure", lambda *given: measured[0]._replace(predicted={})
        )
        past.train(**OPTIONS)
        later = pd.concat([ratings, events]).query("timestamp > @cutoff").sort_values("timestamp")
        errors = []
        for user, movie, rating, time, kind in later.itertuples(index=False):
            if np.isnan(rating):
                past.record(user, movie, kind, timestamp=time)
            else:
                answers = [past.predict(user, movie, time, name) for name in OPTIONS["models"]]
                errors.append([answer["rating"] - rating for answer in answers])
                past.rate(user, movie, rating, time)
    assert len(errors) == report.protocol.replayed == report.protocol.test
    expected = np.sqrt(np.mean(np.square(errors), axis=0))
    assert [row.rmse_replay for row in report.models] == pytest.approx(expected, abs=1e-4)
    assert report["stacked"].rmse_replay < report["stacked"].rmse
    assert "Replay" in str(report)


def test_a_long_future_is_sampled_and_a_random_split_has_no_replay(monkeypatch):
    monkeypatch.setattr(replay, "MAX_REPLAYED", 100)
    with Starcast() as starcast:
        starcast.import_ratings(world.ratings())
        by_time = starcast.train(preset="fast", split="time", models=["movie_user_reg"])
        at_random = starcast.train(preset="fast", models=["movie_user_reg"])
    assert by_time.protocol.replayed == 100 < by_time.protocol.test
    assert at_random["movie_user_reg"].rmse_replay is None and "Replay" not in str(at_random)
