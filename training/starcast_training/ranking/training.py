"""Tune the ranker for each kind of visit, evaluate it, and fit the one to serve."""

from collections.abc import Callable, Sequence

import numpy as np

from starcast_core.arrays import Floats
from starcast_core.options import TrainOptions
from starcast_core.progress import Progress, quietly
from starcast_core.ranking.ranker import Ranker
from starcast_core.ranking.report import HoldOutReport, ListMetrics, RankingReport
from starcast_training.dataset.ratings import Ratings
from starcast_training.models.bayesian import plan_for, run_chain
from starcast_training.ranking.fitting import BlendParams, RankerFactory
from starcast_training.ranking.history_splits import (
    LAST_5,
    NEXT_VISIT,
    RANDOM_5,
    HeldOutUser,
    HistorySplit,
    split_histories,
)
from starcast_training.ranking.metrics import measure
from starcast_training.ranking.popularity import trending

_DEFAULTS = {
    LAST_5: BlendParams(taste_lambda=200, old_ratings=0.3, sequence=1.5, prior=0),
    NEXT_VISIT: BlendParams(taste_lambda=2000, old_ratings=1, sequence=0.6, prior=1.2),
    RANDOM_5: BlendParams(taste_lambda=200, old_ratings=1, sequence=0, prior=0),
}
"""Where tuning starts, and what is used when there is too little to tune on."""

_CHOICES = {
    "sequence": (0, 0.6, 1.5, 3),
    "prior": (-0.4, 0, 0.6, 1.2, 2.4),
    "old_ratings": (0.3, 1),
}
_LAMBDA_STEP = 6
"""Only the default lambda and this multiple of it are tried, since each takes a solve."""

_TEST_USERS = {"fast": 1000, "default": 3000, "best": 10_000}
"""By preset: the most users whose lists are measured. Validation takes two thirds as many."""

_MIN_VALIDATION_USERS = 20

_PROTOCOL = (
    "Each user's top 10 is drawn from the whole catalogue, less what they had rated. A hit is a "
    "held-out movie that they rated in the top quarter of the scale or, where hardly any rating is "
    "that high, above the mean. Settings were chosen on a second hold-out of the same kind, taken "
    "from what remained. The served fit then took in all ratings."
)


def train_ranker(
    ratings: Ratings, options: TrainOptions, progress: Progress = quietly
) -> tuple[Ranker, RankingReport]:
    """The ranker fitted on all ratings, and the report of how its settings did on held-out ones."""
    methods = (LAST_5, NEXT_VISIT) if ratings.is_mostly_dated else (RANDOM_5,)
    reports = []
    for done, method in enumerate(methods):
        progress("Tuning and evaluating the ranker", done, len(methods) + 1)
        kept, users = split_histories(ratings, method, _TEST_USERS[options.preset], options.seed)
        reports.append(evaluate(kept, users, method, options))
        del kept
    progress("Tuning and evaluating the ranker", len(methods), len(methods) + 1)
    same, new = (BlendParams(**report.settings) for report in (reports[0], reports[-1]))
    factory = RankerFactory(ratings, options.preset, [same, new])
    ranker = factory.ranker(same, new, trending(ratings))
    return ranker, RankingReport(protocol=_PROTOCOL, hold_outs=reports)


def evaluate(
    kept: Ratings, users: Sequence[HeldOutUser], method: HistorySplit, options: TrainOptions
) -> HoldOutReport:
    """Tune and fit a ranker on `kept`, and measure it and two baselines on the held-out users."""
    params, n_validation = _tune(kept, method, options)
    models = []
    if users:
        ranker = RankerFactory(kept, options.preset, [params]).ranker(params, params)
        scorer = run_chain(kept, plan_for(kept, "fast"), options.seed, timed=False)
        baseline = scorer.baseline[:-1].astype(np.float32)
        movie_factors = scorer.movie_factors[:-1].T.copy()
        popular = kept.movie_counts.astype(np.float32)
        scorings: dict[tuple[str, str], Callable[[HeldOutUser], Floats]] = {
            ("ranker", "Ranker"): lambda user: ranker.scores(user.history, method.visit),
            ("popular", "Most popular"): lambda user: popular.copy(),
            ("predicted_rating", "Sorted by predicted rating"): (
                lambda user: baseline + scorer.user_factors[user.row] @ movie_factors
            ),
        }
        for (model, label), score in scorings.items():
            ndcg, recall, coverage = measure(users, score)
            figures = {"ndcg": ndcg.mean(), "recall": recall.mean(), "coverage": coverage}
            models.append(ListMetrics(model=model, label=label, **figures))
    return HoldOutReport(
        hold_out=method.name,
        label=method.label,
        visit=method.visit,
        users=len(users),
        validation_users=n_validation,
        settings=params._asdict(),
        models=models,
    )


def _tune(ratings: Ratings, method: HistorySplit, options: TrainOptions) -> tuple[BlendParams, int]:
    """The best settings on a validation split of the ratings, and how many users chose them.

    One setting is changed at a time, and is kept only for a gain of over its standard error.
    """
    best, most = _DEFAULTS[method], _TEST_USERS[options.preset] * 2 // 3
    kept, users = split_histories(ratings, method, most, options.seed + 1)
    if len(users) < _MIN_VALIDATION_USERS:
        return best, 0
    names = ("prior",) if method == RANDOM_5 else tuple(_CHOICES)
    trials = [{name: value} for name in names for value in _CHOICES[name]]
    trials += [{"taste_lambda": best.taste_lambda * times} for times in (1, _LAMBDA_STEP)]
    factory = RankerFactory(kept, options.preset, [best._replace(**trial) for trial in trials])

    def ndcg_of(params: BlendParams) -> Floats:
        ranker = factory.ranker(params, params)
        return measure(users, lambda user: ranker.scores(user.history, method.visit)).ndcg

    best_ndcg, tried = ndcg_of(best), {best}
    for trial in trials:
        if (params := best._replace(**trial)) not in tried:
            tried.add(params)
            gains = (ndcg := ndcg_of(params)) - best_ndcg
            if gains.mean() > gains.std() / len(gains) ** 0.5:
                best, best_ndcg = params, ndcg
    return best, len(users)
