"""What else `bayesian` promises: intervals, a time split, mean factors, folding in, and threads."""

from timeit import repeat

import numpy as np

from benchmarks import sets
from starcast_core.arrays import UNKNOWN
from starcast_core.data.history import History
from starcast_core.kernels.vectors import LANES
from starcast_core.options import TrainOptions
from starcast_core.progress import quietly
from starcast_core.rating.bayesian import Bayesian
from starcast_core.rating.scorer import Evidence
from starcast_training.compute.cluster import Threads, one_blas_thread
from starcast_training.compute.kernels.rows import table
from starcast_training.dataset.splits import pair_hashes, split_test
from starcast_training.evaluation import model_selection
from starcast_training.models import RECIPES
from starcast_training.models.alternating import RowRegressions, solve_shard
from starcast_training.models.bayesian import Posterior, Sampler, plan_for, run_chain
from starcast_training.models.recipe import rmse


def fitted(train, names, options):
    recipes = [recipe for recipe in RECIPES if recipe.name in names]
    return [
        own.fit(train, options) for own in model_selection.tune(recipes, train, options, quietly)[0]
    ]


def coverage(folder):
    """Overall, and for each third of users by activity."""
    train, test = sets.split(folder, 0)
    (model,) = fitted(train, ["bayesian"], TrainOptions())
    _, low, high = model.predict(test.users, test.movies, test.times).T
    inside = (low <= test.values) & (test.values <= high)
    ranks = train.user_counts.argsort(kind="stable").argsort()
    thirds = np.append(3 * ranks // train.n_users, 0)[test.users]
    return " ".join(
        f"{100 * own.mean():.1f}" for own in [inside, *(inside[thirds == t] for t in range(3))]
    )


def after_a_cutoff(folder):
    """The RMSE of bayesian less that of movie_user_reg, with its paired 95% interval."""
    ratings, options = sets.load(folder).ratings, TrainOptions(split="time")
    if not ratings.dated:
        return "-"
    train, test = split_test(ratings, options)[:2]
    base, own = (
        (model.predict(test.users, test.movies, test.times)[:, 0] - test.values) ** 2
        for model in fitted(train, ["movie_user_reg", "bayesian"], options)
    )
    totals = np.bincount(test.user_groups, own - base - (own - base).mean())
    error = np.linalg.norm(totals) / len(own) / (2 * base.mean() ** 0.5)
    return f"{own.mean() ** 0.5 - base.mean() ** 0.5:+.4f} ± {1.96 * error:.4f}"


def mean_factors(folder):
    """The RMSE of mean factors less that of the mean of every sample's predictions."""
    train, test = sets.split(folder, 0)
    warm = (test.users != UNKNOWN) & (test.movies != UNKNOWN)
    test, plan = test._make(column[warm] for column in test), plan_for(train, "default")
    sampler, total = Sampler(train, plan, 0), 0
    posterior = Posterior(sampler)
    for number in range(plan.sweeps):
        sampler.sweep(number)
        if number >= plan.burn_in:
            posterior.add()
            p, q = sampler.users.draws[test.users], sampler.movies.draws[test.movies]
            total += np.vecdot(p[:, :-2], q[:, :-2]) + p[:, -2] + q[:, -2]
    averaged = np.clip(
        train.mean + sampler.unit * total / posterior.count, *vars(train.scale).values()
    )
    served = rmse(Bayesian(**posterior.fields()), train.scale, test)
    return f"{served - np.sqrt(np.mean((averaged - test.values) ** 2)):+.4f}"


def _beyond_twenty(shard, chosen, user_hashes, movie_hashes):
    order = np.lexsort((pair_hashes(shard, user_hashes, movie_hashes, 0), shard.rows()))
    places = order.argsort() - np.repeat(shard.starts[:-1], shard.counts())
    return chosen[shard.rows()] & (places >= 20)


def folding_in(folder):
    """Of what a retrain on newcomers' 20 ratings wins, the share that folding them in wins."""
    ratings = sets.load(folder).ratings
    chosen = (ratings.user_counts >= 30) & (np.arange(ratings.n_users) % 5 == 0)
    retrain, test, rows, _ = ratings.split(
        _beyond_twenty, chosen, ratings.user_hashes, ratings.movie_hashes
    )
    new = np.isin(np.arange(retrain.n_users), rows[:-1][chosen])
    before, twenty, _, movie_rows = retrain.split(lambda shard: new[shard.rows()])
    (old,), (fresh,) = (fitted(own, ["bayesian"], TrainOptions()) for own in (before, retrain))
    factors = np.zeros((retrain.n_users, old.scorer.user_factors.shape[1]), np.float32)
    for user in new.nonzero()[0]:
        history = History(*(column[twenty.user_groups == user] for column in twenty[1:4]))
        factors[user] = old.scorer.fit_user(Evidence(history))
    cold, folded = (
        np.sqrt(np.mean((old.ratings(own, UNKNOWN, movie_rows[test.movies], 0) - test.values) ** 2))
        for own in (old.scorer.user_factors[UNKNOWN], factors[test.users])
    )
    return f"{(cold - folded) / (cold - rmse(fresh.scorer, ratings.scale, test)):.0%}"


def two_threads(folder):
    def seconds(threads):
        train, _ = sets.split(folder, 0, Threads(threads))
        return min(
            repeat(
                lambda: run_chain(train, plan_for(train, "default"), 0, False), number=1, repeat=2
            )
        )

    return f"{seconds(1) / seconds(2):.2f}"


def kernel_speed(folder):
    """The row kernel's GFLOP/s on one thread, padding included, beside those of a large SGEMM."""
    train, _ = sets.split(folder, 0, Threads(1))
    width = plan_for(train, "default").rank + 2
    other, ones = table(train.n_movies, width), np.ones(train.n_users, "f")
    problem = RowRegressions(other, 0, 1, ones, ones[:width], table(train.n_users, width), None)
    seconds = min(repeat(lambda: list(train.map_users(solve_shard, problem)), number=1))
    gram = 2 * 8 * LANES * sum(-(-(i + 8) // LANES) for i in range(0, width, 8))
    flops, square = gram * train.count + train.n_users * width**3 / 3, np.ones((2000, 2000), "f")
    limit = 2 * 2000**3 / min(repeat(lambda: square @ square, number=1))
    return f"{gram} flops a rating, {flops / seconds / 1e9:.0f} of {limit / 1e9:.0f} GFLOP/s"


MEASURES = {
    "Coverage: all, by thirds": coverage,
    "Time split": after_a_cutoff,
    "Mean factors": mean_factors,
    "Folding in": folding_in,
}
SPEEDS = {"2 threads against 1": two_threads, "A half-sweep": kernel_speed}

if __name__ == "__main__":
    parser = sets.parser(__doc__)
    parser.add_argument("--speed", action="store_true", help="measure threads and flops instead")
    given = parser.parse_args()
    measures = SPEEDS if given.speed else MEASURES
    with one_blas_thread():
        rows = [[name, *(f(given.data / name) for f in measures.values())] for name in given.sets]
    sets.show(["Set", *measures], rows)
