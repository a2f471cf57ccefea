"""Tune the ranker for each kind of visit, evaluate it, and fit the one to serve."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.data.events import RATING_CODE
from starcast_core.options import TrainOptions
from starcast_core.progress import Progress, quietly
from starcast_core.ranking.ranker import Ranker
from starcast_core.ranking.report import HoldOutReport, ListMetrics, RankingReport
from starcast_training.dataset.splits import split_cells
from starcast_training.dataset.timelines import Timelines
from starcast_training.models.bayesian import plan_for, run_chain
from starcast_training.ranking import popularity
from starcast_training.ranking.fitting import BlendParams, RankerFactory
from starcast_training.ranking.goals import Goal, choose_goal, first_worths
from starcast_training.ranking.history_splits import (
    LAST_5,
    NEXT_VISIT,
    RANDOM_5,
    HeldOutUser,
    HistorySplit,
    split_histories,
)
from starcast_training.ranking.metrics import measure
from starcast_training.ranking.tuning import scores_of, tune

Scoring = Callable[[HeldOutUser], Floats]

_TEST_USERS = {"fast": 1000, "default": 3000, "best": 10_000}
"""By preset: the most users whose lists are measured. Validation takes two thirds as many."""

_HITS = {
    False: "less what they had rated. A hit is a held-out movie that they rated in the top quarter "
    "of the scale or, where hardly any rating is that high, above the mean.",
    True: "less what they already had. A hit is a held-out movie on which they reached the goal.",
}
"""By whether there are events."""

_PROTOCOL = (
    "Each user's top 10 is drawn from the whole catalogue, {} Settings were chosen on a second "
    "hold-out of the same kind, taken from what remained. The served fit then took in everything."
)


class TrainedRanker(NamedTuple):
    """The ranker, the report of how its settings did, and how many users each movie has."""

    ranker: Ranker
    report: RankingReport
    movie_users: Ints


def train_ranker(
    timelines: Timelines, options: TrainOptions, progress: Progress = quietly
) -> TrainedRanker:
    """Tune and measure a ranker on held-out ends of the timelines, then fit it on all of them."""
    goal = choose_goal(timelines, options.goal)
    methods = (LAST_5, NEXT_VISIT) if timelines.is_mostly_dated else (RANDOM_5,)
    results = []
    for done, method in enumerate(methods):
        progress("Tuning and evaluating the ranker", done, len(methods) + 1)
        most = _TEST_USERS[options.preset]
        kept, users = split_histories(timelines, goal, method, most, options.seed)
        results.append(evaluate(kept, goal, users, method, options))
        del kept
    progress("Tuning and evaluating the ranker", len(methods), len(methods) + 1)
    same, new = results[0][0], results[-1][0]
    recent_after = popularity.start_of_recent(timelines)
    factory = RankerFactory(timelines, goal, options.preset, [same, new], recent_after)
    ranker = factory.ranker(same, new, popularity.trending(factory.statistics, timelines.ratings))
    events = {timelines.kinds[code]: int(timelines.kind_counts[code]) for code in _codes(timelines)}
    report = RankingReport(
        protocol=_PROTOCOL.format(_HITS[bool(events)]),
        hold_outs=[report for _, report in results],
        goal=goal.names(timelines.kind_counts),
        events=events,
        fields=ranker.content.weights,
    )
    return TrainedRanker(ranker, report, factory.statistics.movie_counts)


def evaluate(
    kept: Timelines,
    goal: Goal,
    held_out: Sequence[HeldOutUser],
    method: HistorySplit,
    options: TrainOptions,
) -> tuple[BlendParams, HoldOutReport]:
    """Tune and fit a ranker on `kept`, and measure it and the baselines on the held-out users."""
    params, n_validation = tune(kept, goal, method, options, _TEST_USERS[options.preset] * 2 // 3)
    users, models = [user for user in held_out if len(user.liked)], []
    if users:
        factory = RankerFactory(kept, goal, options.preset, [params])
        ranker, popular = factory.ranker(params, params), factory.statistics.movie_counts
        del factory
        scorings: dict[tuple[str, str], Scoring] = {
            ("ranker", "Ranker"): lambda user: scores_of(ranker, user, method.visit),
            ("popular", "Most popular"): lambda user: popular.astype(np.float32),
        }
        if kept.kind_counts[RATING_CODE]:
            scorings["predicted_rating", "Sorted by predicted rating"] = _by_rating(kept, options)
        for (model, label), score in scorings.items():
            ndcg, recall, coverage = measure(users, score)
            figures = {"ndcg": ndcg.mean(), "recall": recall.mean(), "coverage": coverage}
            models.append(ListMetrics(model=model, label=label, **figures))
    settings, codes = params._asdict(), _codes(kept)
    worths = settings.pop("worths") or first_worths(kept, goal).tolist()
    if not codes:
        del settings["revisits"], settings["repeats"]
    return params, HoldOutReport(
        hold_out=method.name,
        label=method.label,
        visit=method.visit,
        users=len(users),
        validation_users=n_validation,
        settings=settings,
        worths={kept.kinds[code]: round(worths[code], 3) for code in codes},
        models=models,
    )


def _codes(timelines: Timelines) -> list[int]:
    """Of the kinds that have any events, the commonest first."""
    by_count = np.argsort(-timelines.kind_counts, kind="stable").tolist()
    return [code for code in by_count if code != RATING_CODE and timelines.kind_counts[code]]


def _by_rating(kept: Timelines, options: TrainOptions) -> Scoring:
    """Scores that are the predictions of a quick fit of `bayesian` to the kept ratings."""
    ratings, _, user_rows, movie_rows = split_cells(
        replace(kept.ratings, events=None), kept.dropped
    )
    scorer = run_chain(ratings, plan_for(ratings, "fast"), options.seed, timed=False)
    rows = movie_rows[:-1]
    baseline = np.where(rows == UNKNOWN, -np.inf, scorer.baseline[rows]).astype(np.float32)
    movie_factors = scorer.movie_factors[rows].T.copy()

    def score(user: HeldOutUser) -> Floats:
        row = user_rows[min(user.row, len(user_rows) - 1)]  # One who never rated is UNKNOWN.
        scores: Floats = baseline + scorer.user_factors[row] @ movie_factors
        return scores

    return score
