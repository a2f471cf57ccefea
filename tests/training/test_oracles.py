"""Each model and kernel against a slow, obvious version of itself."""

import numpy as np
import pytest

from starcast_core.data.times import NO_TIME
from starcast_core.options import TrainOptions
from starcast_training.compute.kernels import rows
from starcast_training.dataset.splits import split_validation
from starcast_training.models import RECIPES, svd_reg
from tests import world

RECIPE = {recipe.name: recipe for recipe in RECIPES}


@pytest.fixture(scope="module")
def ratings():
    return world.dataset().ratings


def whole_matrix(name, ratings, params, **options):
    options = TrainOptions(**params, **options)
    scorer = RECIPE[name].tune(*split_validation(ratings, options)[:2], options).fit(ratings)
    users = np.arange(ratings.n_users)[:, None]
    return scorer.score(scorer.raters(users), np.arange(ratings.n_movies), NO_TIME)


@pytest.mark.parametrize(
    ("name", "effects", "penalty"),
    [
        ("global_mean", 0, 0),
        ("movie", 1, 0),
        ("movie_user", 2, 0),
        ("movie_user_reg", 2, 3.25),
        ("movie_user_genre_reg", 3, 3.25),
        ("movie_user_genre_year_reg", 4, 3.25),
    ],
)
def test_the_ladder(ratings, name, effects, penalty):
    matrix = world.dense(ratings)
    users, movies = np.indices(matrix.shape)
    described = [ratings.catalogue[row] for row in range(ratings.n_movies)]
    genres, years = (
        np.array([m.genres[0] for m in described]),
        np.array([m.year for m in described]),
    )
    expected = np.full(matrix.shape, np.nanmean(matrix))
    for groups in (movies, users, genres[movies], years[movies])[:effects]:
        left = matrix - expected
        for group in np.unique(groups):
            own = left[groups == group]
            expected[groups == group] += np.nansum(own) / (np.isfinite(own).sum() + penalty)
    assert np.allclose(whole_matrix(name, ratings, {"lambda": penalty}), expected, atol=1e-6)


def test_the_search_for_lambda_goes_past_its_edge():
    random = np.random.default_rng(0)
    noise = [
        (f"u{u}", f"m{m}", random.integers(1, 6)) for u in range(200) for m in range(u % 9, 80, 9)
    ]
    division = split_validation(world.dataset(world.table_of(noise)).ratings, TrainOptions())
    tuned = RECIPE["movie_user_reg"].tune(*division[:2], TrainOptions())
    assert [value for value, _ in tuned.curves["lambda"][:41]] == list(np.arange(41) / 4)
    assert tuned.params["lambda"] == min(tuned.curves["lambda"], key=lambda p: p[1])[0] > 10


@pytest.mark.parametrize(("rank", "min_ratings"), [(5, 0), (30, 0), (8, 25)])
def test_svd(ratings, rank, min_ratings):
    matrix = world.dense(ratings)
    centred = np.nan_to_num(matrix - np.nanmean(matrix))
    kept = np.outer(ratings.user_counts > min_ratings, ratings.movie_counts > min_ratings)
    right = np.linalg.svd(centred * kept)[2][:rank]
    fitted = whole_matrix("svd", ratings, {"rank": rank}, min_ratings=min_ratings)
    assert np.allclose(fitted, np.nanmean(matrix) + centred @ right.T @ right, atol=0.01)


def test_svd_reg_reaches_the_optimum_of_soft_impute(ratings):
    matrix, penalty = world.dense(ratings), 7.0
    seen, z = np.isfinite(matrix), np.nan_to_num((matrix - ratings.mean) / ratings.deviation)
    low_rank, by_user, by_movie = np.zeros_like(z), np.zeros((len(z), 1)), np.zeros(z.shape[1])
    for _ in range(300):
        left = (z - low_rank - by_movie) * seen
        by_user = (left.sum(1) / (seen.sum(1) + svd_reg.BIAS_PENALTY))[:, None]
        by_movie = ((z - low_rank - by_user) * seen).sum(0) / (seen.sum(0) + svd_reg.BIAS_PENALTY)
        u, s, vt = np.linalg.svd(np.where(seen, z - by_user - by_movie, low_rank), False)
        low_rank = u * np.maximum(s - penalty, 0) @ vt
    expected = ratings.mean + ratings.deviation * (low_rank + by_user + by_movie)
    fitted = whole_matrix("svd_reg", ratings, {"rank": 14, "lambda": penalty, "sweeps": 200})
    assert np.allclose(fitted, expected, atol=0.01)


@pytest.mark.parametrize("width", [16, 32, 48])
def test_the_row_kernels(width):
    random = np.random.default_rng(width)
    counts = np.array([0, 1, 700, *random.integers(40, size=18)])
    starts, columns = (
        np.append(0, counts.cumsum()),
        random.integers(50, size=counts.sum(), dtype="i"),
    )

    def normal(*shape):
        return random.standard_normal(shape, np.float32)

    values, other, roots = normal(len(columns)), rows.padded(normal(50, width)), 1 + normal(21) ** 2
    penalty, priors, noise = 1 + normal(width) ** 2, normal(21, width), normal(21, width)
    solved = rows.solve_rows(starts, columns, values, other, roots, penalty, priors, noise)
    sums = rows.row_sums(starts, columns, values, 2, 1, other)
    products = rows.products(starts, columns, priors, other)
    for row in range(21):
        own = slice(starts[row], starts[row + 1])
        x = roots[row] * other[columns[own]].astype(float)
        x, targets = x[:, :-1], values[own] * x[:, -2] - x[:, -1]
        precision = x.T @ x + np.diag(penalty[:-1])
        mean = np.linalg.solve(precision, x.T @ targets + (penalty * priors[row])[:-1])
        draw = mean + np.linalg.solve(np.linalg.cholesky(precision).T, noise[row, :-1])
        assert np.allclose(solved.means[row, :-1], mean, atol=1e-3)
        assert np.allclose(solved.draws[row, :-1], draw, atol=1e-3)
        assert np.allclose(solved.gram_diagonals[row, :-1], (x**2).sum(0), rtol=1e-4)
        assert solved.squared_errors[row] == pytest.approx(
            ((targets - x @ draw) ** 2).sum(), 1e-3, 0.05
        )
        assert np.allclose(sums[row], (2 * values[own] + 1) @ other[columns[own]], atol=1e-2)
        assert np.allclose(products[own], other[columns[own]] @ priors[row], atol=1e-4)
