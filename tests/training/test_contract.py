"""What every model in the list must do."""

import numpy as np
import pytest

from starcast_core.arrays import UNKNOWN
from starcast_core.data.history import NO_EVENTS, NO_HISTORY, History
from starcast_core.data.times import NO_TIME
from starcast_core.options import TrainOptions
from starcast_core.rating.model import Model
from starcast_core.rating.scorer import Evidence, Raters
from starcast_core.runs.packing import Packed, unpack
from starcast_training.compute.cluster import Threads
from starcast_training.dataset.loading import load_table
from starcast_training.dataset.splits import split_validation
from starcast_training.evaluation.model_selection import is_finite
from starcast_training.models import RECIPES
from tests import world

pytestmark = pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.name)


def fit(recipe, ratings, **options):
    options = TrainOptions(**options)
    tuned = recipe.tune(*split_validation(ratings, options)[:2], options)
    chances = np.array([[-3.0, 3.0], [0, 1]])
    return Model(tuned.fit(ratings), ratings.scale, np.array([0, -1.0, 1.0]), chances)


def everything(model, ratings, time=NO_TIME):
    rows = (np.arange(UNKNOWN, size) for size in (ratings.n_users, ratings.n_movies))
    users, movies = (grid.ravel() for grid in np.meshgrid(*rows))
    return model.predict(users, movies, np.full(len(users), time))


def test_answers_lie_on_the_scale_and_survive_packing(recipe):
    ratings = world.dataset().ratings
    model = fit(recipe, ratings, preset="fast")
    rating, low, high, chance = everything(model, ratings, world.START).T
    assert ((low >= 1) & (low <= rating) & (rating <= high) & (high <= 5)).all()
    assert ((chance >= 0) & (chance <= 1)).all()
    assert rating[0] == pytest.approx(ratings.mean, abs=0.6)  # A stranger, and an unknown movie.
    packed = Packed(model)
    again = unpack(packed.manifest, b"".join(packed.chunks()))
    assert np.array_equal(everything(again, ratings, world.START)[:, 0], rating)


def test_neither_threads_nor_row_order_matter(recipe):
    table = world.ratings()
    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    one, other = (
        world.dataset(table, Threads(1)).ratings,
        world.dataset(shuffled, Threads(3)).ratings,
    )
    assert np.array_equal(everything(fit(recipe, one), one), everything(fit(recipe, other), other))


@pytest.mark.parametrize(
    "rows",
    [
        [("a", "x", 4)],
        [("a", f"m{n}", 1 + n % 5, n) for n in range(30)],
        [(f"u{n}", "x", 1 + n % 5) for n in range(30)],
        [(f"u{n // 3}", f"m{n % 3}", 3, n) for n in range(90)],
        [(f"u{n // 30}", f"m{n % 30}", 3) for n in range(2100)],
    ],
    ids=["one rating", "one user", "one movie", "all equal", "many, all equal"],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_data_gives_a_sane_model(recipe, rows):
    ratings = load_table(world.table_of(rows), [], world.SCALE).ratings
    model = fit(recipe, ratings)
    assert is_finite(model.scorer)
    assert everything(model, ratings)[:, 0].mean() == pytest.approx(ratings.mean, abs=0.5)


def test_folding_in_follows_the_ratings(recipe):
    ratings = world.dataset().ratings
    model, movies = fit(recipe, ratings, preset="fast"), np.arange(20, dtype=np.int32)

    def mean_after(stars):
        history = History(movies, np.full(20, stars, np.float32), np.full(20, NO_TIME))
        factors = model.scorer.fold_in(UNKNOWN, Evidence(NO_HISTORY), Evidence(history))
        raters = Raters(UNKNOWN, factors, [(history, NO_EVENTS)])
        return model.answers(raters, movies, NO_TIME)[:, 0].mean()

    personal = recipe.name not in ("global_mean", "movie")
    assert mean_after(5) > mean_after(1) + 0.1 if personal else mean_after(5) == mean_after(1)
    same = Evidence(History(movies, np.full(20, 4, np.float32), np.full(20, NO_TIME)))
    assert np.array_equal(model.scorer.fold_in(3, same, same), model.scorer.user_factors[3])


def test_fixed_settings_are_heeded_and_reported(recipe):
    ratings, fixed = world.dataset().ratings, {"rank": 5, "lambda": 2.5, "sweeps": 7}
    options = TrainOptions(**fixed)
    tuned = recipe.tune(*split_validation(ratings, options)[:2], options)
    assert {name: tuned.params[name] for name in fixed if name in tuned.params} == {
        name: fixed[name] for name in recipe.settings
    }
    _, movie_factors = tuned.fit(ratings).linear_part()
    assert np.count_nonzero(np.ptp(movie_factors, axis=0)) == 5 * ("rank" in recipe.settings)
