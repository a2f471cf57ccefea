from types import SimpleNamespace

import numpy as np
import pytest

from starcast_core.arrays import UNKNOWN
from starcast_core.data.scale import Scale
from starcast_core.data.times import DAY, NO_TIME
from starcast_core.options import TrainOptions
from starcast_core.rating.model import Model
from starcast_training.dataset.loading import load_table
from starcast_training.dataset.splits import split_test
from starcast_training.evaluation.calibration import calibrate
from starcast_training.evaluation.metrics import Evaluator
from starcast_training.models.bayesian import plan_for, run_chain
from starcast_training.models.recipe import TuningResult, rmse
from tests import world

WIDE = Scale(-20, 20)


def planted(noise, mood=0.0, users=300, movies=100):
    """Three factors, a noise level for each user, and a mood for each user's day."""
    random = np.random.default_rng(0)
    truth = random.normal(size=(users, 3)) @ random.normal(size=(3, movies)) * 0.6
    moods = random.normal(0, mood, (users, 4))
    rows = [
        (
            f"{u:03}",
            f"{m:03}",
            truth[u, m] + moods[u, m % 4] + random.normal(0, noise(u)),
            m % 4 * DAY,
        )
        for u, m in np.argwhere(random.random(truth.shape) < 0.4)
    ]
    return split_test(load_table(world.table_of(rows), [], WIDE).ratings, TrainOptions())[:2]


def fit(ratings, timed=False):
    return run_chain(ratings, plan_for(ratings, "default")._replace(sweeps=150), 0, timed)


def plain_gibbs(matrix, sweeps=150, rank=5):
    """Textbook Bayesian matrix factorization, one row at a time. The mean of its predictions."""
    random, total = np.random.default_rng(0), 0
    sides, noise = [random.normal(0, 0.3, (size, rank)) for size in matrix.shape], 1.0
    for sweep in range(sweeps):
        for own, other, cells in (*sides, matrix), (*sides[::-1], matrix.T):
            precision = random.gamma(1 + len(own) / 2, 1 / (1 + (own**2).sum(0) / 2))
            for row, values in zip(own, cells, strict=True):
                x, y = other[np.isfinite(values)], values[np.isfinite(values)]
                covariance = np.linalg.inv(np.diag(precision) + noise * x.T @ x)
                row[:] = covariance @ (noise * x.T @ y)
                row += np.linalg.cholesky(covariance) @ random.normal(size=rank)
        errors = (matrix - sides[0] @ sides[1].T)[np.isfinite(matrix)]
        noise = random.gamma(1 + len(errors) / 2, 1 / (1 + errors @ errors / 2))
        total += sides[0] @ sides[1].T * (sweep >= 30)
    return total / (sweeps - 30)


def test_it_recovers_planted_factors_as_a_plain_sampler_does():
    train, test = planted(lambda user: 0.5)
    scorer, expected = fit(train), plain_gibbs(world.dense(train))[test.users, test.movies]
    ours = scorer.score(scorer.raters(test.users), test.movies, NO_TIME)
    assert np.sqrt(np.mean((ours - expected) ** 2)) < 0.08
    assert 0.48 < rmse(scorer, WIDE, test) < 0.56


def test_intervals_are_wider_for_erratic_users_and_unknown_movies():
    train, test = planted(lambda user: 1.2 if user % 2 else 0.3)
    scorer = fit(train)
    calibration, rest = (type(test)(*(column[half::2] for column in test)) for half in (0, 1))
    model = Model(scorer, WIDE, *calibrate(TuningResult(scorer, fit), WIDE, calibration))
    answers = model.predict(rest.users, rest.movies, rest.times)
    assert 0.86 < Evaluator(train, rest, 0).measure(answers)["coverage"] < 0.94
    everyone = scorer.raters(np.arange(train.n_users))
    spreads, unknown = (scorer.forecast(everyone, m, NO_TIME).error_scales for m in (0, UNKNOWN))
    assert spreads[1::2].mean() > 1.5 * spreads[::2].mean()
    assert (unknown > spreads).all()


def test_time_effects_find_each_days_mood():
    train, test = planted(lambda user: 0.5, mood=1.0)
    timed = fit(train, timed=True)
    assert rmse(timed, WIDE, test) < 0.62
    assert rmse(timed, WIDE, test._replace(times=test.times + 9 * DAY)) > 0.9
    before = timed.score(timed.raters(6), 0, 0)
    for array in timed.user_arrays():
        array.of_user(5)[...] = 0
    assert timed.score(timed.raters(6), 0, 0) == before
    assert timed.user_day.at(5, 0) == 0 != timed.user_day.at(6, 0)


@pytest.mark.parametrize("preset", ["fast", "default", "best"])
def test_every_plan_keeps_some_sweeps(preset):
    for count in 10 ** np.arange(10):
        plan = plan_for(SimpleNamespace(count=count, n_users=count // 9, n_movies=9), preset)
        assert plan.burn_in < plan.sweeps and (plan.rank + 2) % 16 == 0
