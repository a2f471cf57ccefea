"""Learn the ranker's ordering, measure its lists on held-out entries, and fit the one to serve."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.data.events import RATING_CODE
from starcast_core.data.times import Visit
from starcast_core.options import FitOptions, TrainOptions
from starcast_core.progress import Progress, quietly
from starcast_core.ranking.channels import USE_OF_VISIT
from starcast_core.ranking.lister import Lister
from starcast_core.ranking.queries import NO_PREDICTOR, Predictor, Queries
from starcast_core.ranking.ranker import Ranker
from starcast_core.ranking.report import HoldOutReport, ListMetrics, RankingReport
from starcast_training.dataset.splits import split_cells
from starcast_training.dataset.timelines import Timelines
from starcast_training.models.bayesian import plan_for, run_chain
from starcast_training.ranking.fitting import Fitter
from starcast_training.ranking.given_split import GivenEntries, split_given
from starcast_training.ranking.goals import Goal, choose_goal
from starcast_training.ranking.history_splits import (
    LAST_5,
    NEXT_VISIT,
    RANDOM_5,
    HeldOutUser,
    HoldOut,
    split_histories,
    without_all,
)
from starcast_training.ranking.metrics import LIST_LENGTH, lists_by, measure
from starcast_training.ranking.ordering import Ordering, learn_ordering

TEST_USERS = {"fast": 1000, "default": 3000, "best": 10_000}
"""By preset: the most users whose timelines are split."""

_HITS = {
    False: "less what they had rated. A hit is a held-out movie that they rated in the top quarter "
    "of the scale or, where hardly any rating is that high, above the mean.",
    True: "less what they already had. A hit is a held-out movie on which they reached the goal.",
}
"""By whether there are events."""

_PROTOCOL = (
    "Each user's top 10 is made as it is served, from the whole catalogue, {} Nothing that was "
    "held out had a part in the fit or its settings. The served channels then took in everything."
)

_LABELS = {
    "ranker": "Ranker",
    "popular": "Most popular",
    "predicted_rating": "Sorted by predicted rating",
}

_STAGE = "Fitting and evaluating the ranker"


def train_ranker(
    timelines: Timelines,
    options: TrainOptions,
    test: GivenEntries | None = None,
    progress: Progress = quietly,
) -> tuple[Ranker, RankingReport]:
    """Measure a ranker on `test`, or else on the ends of the timelines. Then fit it on all."""
    progress(_STAGE, 0, 3)
    goal = choose_goal(timelines, options.goal)
    if test is None:
        hold_outs = ends_of(timelines, goal, options)
    else:
        hold_outs = [split_given(timelines, goal, test)]
    fitter = Fitter(timelines, goal, options.preset)
    ordering = learn_ordering(without_all(timelines, hold_outs), fitter, options)
    progress(_STAGE, 1, 3)
    reports = [_evaluate(timelines, own, fitter, ordering, options.seed) for own in hold_outs]
    progress(_STAGE, 2, 3)
    ranker = ordering.applied_to(fitter.fit(timelines, ordering.worths, is_served=True))
    events = {timelines.kinds[code]: int(timelines.kind_counts[code]) for code in _codes(timelines)}
    return ranker, RankingReport(
        protocol=_PROTOCOL.format(_HITS[bool(events)]),
        hold_outs=reports,
        goal=goal.names(timelines.kind_counts),
        events=events,
        fields=ranker.content.weights,
    )


def ends_of(timelines: Timelines, goal: Goal, options: FitOptions) -> list[HoldOut]:
    """The hold-outs by which lists are measured, unless another is asked for."""
    methods = (LAST_5, NEXT_VISIT) if timelines.is_mostly_dated else (RANDOM_5,)
    most = TEST_USERS[options.preset]
    return [split_histories(timelines, goal, own, most, options.seed) for own in methods]


def make_lists(
    kept: Timelines,
    users: list[HeldOutUser],
    visit: Visit,
    ranker: Ranker,
    seed: int,
    length: int = LIST_LENGTH,
) -> dict[str, Ints]:
    """These users' lists by a ranker that is fitted on `kept`, and by the baselines of _LABELS."""
    counts, predictor = ranker.movies.counts.astype(np.float32), NO_PREDICTOR
    baselines = {"popular": lists_by(lambda _: counts.copy(), users, length)}
    if kept.kind_counts[RATING_CODE]:
        predictor = _predictor(kept, users, seed)
        ranker = ranker.with_ties_by(predictor.baseline[:-1])
        by_rating = _by_rating(predictor, users, counts > 0)
        baselines["predicted_rating"] = lists_by(by_rating, users, length)
    lister = Lister(ranker)
    queries = Queries.of(
        [(user.history, user.events) for user in users],
        [(USE_OF_VISIT[visit], False, user.time) for user in users],
    )
    served = lister.lists(queries, lister.everything(), length, predictor=predictor).rows
    return {"ranker": served} | baselines


def _evaluate(
    timelines: Timelines, hold_out: HoldOut, fitter: Fitter, ordering: Ordering, seed: int
) -> HoldOutReport:
    """Fit channels without the hold-out, and measure their lists and the baselines' on it."""
    method, users = hold_out.method, [user for user in hold_out.users if len(user.liked)]
    use, models = USE_OF_VISIT[method.visit], []
    if users:
        kept = without_all(timelines, [hold_out])
        ranker = ordering.applied_to(fitter.fit(kept, ordering.worths))
        for model, rows in make_lists(kept, users, method.visit, ranker, seed).items():
            ndcg, recall, listed = measure(users, rows)
            figures = {
                "ndcg": ndcg.mean(),
                "recall": recall.mean(),
                "coverage": listed / timelines.ratings.n_movies,
            }
            models.append(ListMetrics(model=model, label=_LABELS[model], **figures))
    worths = ordering.worths.tolist()
    return HoldOutReport(
        hold_out=method.name,
        label=method.label,
        visit=method.visit,
        users=len(users),
        validation_users=ordering.users[use],
        settings=ordering.settings(use),
        worths={timelines.kinds[code]: round(worths[code], 3) for code in _codes(timelines)},
        models=models,
    )


def _codes(timelines: Timelines) -> list[int]:
    """Of the kinds that have any events, the commonest first."""
    by_count = np.argsort(-timelines.kind_counts, kind="stable").tolist()
    return [code for code in by_count if code != RATING_CODE and timelines.kind_counts[code]]


def _predictor(kept: Timelines, users: list[HeldOutUser], seed: int) -> Predictor:
    """For these users, from a quick fit of `bayesian` to the kept ratings."""
    ratings, _, user_rows, movie_rows, _ = split_cells(
        replace(kept.ratings, events=None), np.unique(kept.dropped)
    )
    scorer = run_chain(ratings, plan_for(ratings, "fast"), seed, timed=False)
    rows = user_rows.take([user.row for user in users], mode="clip")  # The last is UNKNOWN.
    baseline, movie_factors = (own[movie_rows] for own in scorer.linear_part())
    return Predictor(baseline, movie_factors, scorer.user_factors[rows].astype(np.float32))


def _by_rating(
    predictor: Predictor, users: list[HeldOutUser], is_warm: Mask
) -> Callable[[HeldOutUser], Floats]:
    """Scores that are the predictions for the movies that have any users."""
    baseline = np.where(is_warm, predictor.baseline[:-1], np.float32(-np.inf))
    movie_factors = predictor.movie_factors[:-1].T.copy()
    factors_of = dict(zip((user.row for user in users), predictor.user_factors, strict=True))
    return lambda user: baseline + factors_of[user.row] @ movie_factors
