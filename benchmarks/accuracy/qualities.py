"""What else the models promise: intervals, chances, a time split, folding in, and threads."""

from functools import cache
from timeit import repeat

import numpy as np

import starcast
from benchmarks import sets
from starcast_core.arrays import UNKNOWN
from starcast_core.data.history import NO_EVENTS, History
from starcast_core.kernels.vectors import LANES
from starcast_core.options import EvaluateOptions, TrainOptions
from starcast_core.progress import quietly
from starcast_core.rating.bayesian import Bayesian
from starcast_core.rating.scorer import Evidence, Raters
from starcast_training.analysis.folds import plan_folds
from starcast_training.compute.cluster import Threads, one_blas_thread
from starcast_training.compute.kernels.rows import table
from starcast_training.dataset.splits import pair_hashes
from starcast_training.evaluation import model_selection
from starcast_training.evaluation.metrics import reliability
from starcast_training.models import RECIPES
from starcast_training.models.alternating import RowRegressions, solve_shard
from starcast_training.models.bayesian import Posterior, Sampler, plan_for, run_chain
from starcast_training.models.recipe import rmse


def fitted(train, names, options):
    recipes = [recipe for recipe in RECIPES if recipe.name in names]
    return [own.fit(train) for own in model_selection.tune(recipes, train, options, quietly)[0]]


@cache
def answered(folder):
    """Held-out ratings, their users' thirds by activity, and the answers of `stacked`.

    They are of up to five folds of a tenth, since one is too few to judge a chance to 0.02.
    """
    options, found = EvaluateOptions(folds=5, test_size=0.1), []
    ratings = sets.load(folder).ratings
    for fold in plan_folds(options, ratings.users, 0, ratings.user_hashes, ratings.movie_hashes):
        train, test = fold.split(ratings)[:2]
        (model,) = fitted(train, ["stacked"], TrainOptions())
        ranks = train.user_counts.argsort(kind="stable").argsort()
        thirds = np.append(3 * ranks // train.n_users, 0)[test.users]
        found.append(np.column_stack([test.values, thirds, model.predict(*test[:2], test.times)]))
        if sum(map(len, found)) > 90_000:
            break
    return np.vstack(found).T, ratings.scale


def coverage(folder):
    """Overall, and for each third of users by activity."""
    (values, thirds, _, low, high, _), _ = answered(folder)
    inside = (low <= values) & (values <= high)
    return " ".join(
        f"{100 * own.mean():.1f}" for own in [inside, *(inside[thirds == t] for t in range(3))]
    )


def chances(folder):
    """The largest gap between `chance_liked` and the truth in a tenth, and that tenth's count."""
    (values, *_, given), scale = answered(folder)
    bands = reliability(given, values >= scale.liked)
    gap, count = max((abs(band.predicted - band.observed), band.count) for band in bands)
    return f"{gap:.3f} ({count:,})"


def after_a_cutoff(folder):
    """For each model: the RMSE of the latest tenth, and then with ratings folded in."""
    if not sets.load(folder).ratings.dated:
        return "-"
    models = ["movie_user_reg", "bayesian", "stacked"]
    table = starcast.evaluate(folder, split="time", models=models).ratings
    return ", ".join(f"{row.rmse:.4f} {row.rmse_replay:.4f}" for row in table.itertuples())


def mean_factors(folder):
    """The RMSE of mean factors less that of the mean of every sample's predictions."""
    train, test = sets.split(folder, 0)
    warm = (test.users != UNKNOWN) & (test.movies != UNKNOWN)
    test, plan = test.take(warm), plan_for(train, "default")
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
    retrain, test, rows, *_ = ratings.split(
        _beyond_twenty, chosen, ratings.user_hashes, ratings.movie_hashes
    )
    new = np.isin(np.arange(retrain.n_users), rows[:-1][chosen])
    before, twenty, _, movie_rows, _ = retrain.split(lambda shard: new[shard.rows()])
    (old,), (fresh,) = (fitted(own, ["bayesian"], TrainOptions()) for own in (before, retrain))
    timelines = [
        (History(*(column[twenty.user_groups == user] for column in twenty[1:4])), NO_EVENTS)
        for user in new.nonzero()[0]
    ]
    factors = np.array([old.scorer.fit_user(Evidence(history)) for history, _ in timelines])
    owners = new.cumsum()[test.users] - 1
    cold, folded = (
        np.sqrt(np.mean((old.answers(own, movie_rows[test.movies], 0)[:, 0] - test.values) ** 2))
        for own in (old.scorer.raters(UNKNOWN), Raters(UNKNOWN, factors[owners], timelines, owners))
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
    "Chances": chances,
    "Time split, and replay": after_a_cutoff,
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
