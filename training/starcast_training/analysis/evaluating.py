"""`evaluate`: fitting and measuring on each fold, as `train` does on its one, with no run saved."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from starcast_core.data.events import PURCHASE
from starcast_core.data.times import NO_TIME
from starcast_core.errors import InputError
from starcast_core.options import EvaluateOptions
from starcast_core.progress import Progress
from starcast_core.rating.model import to_scale
from starcast_core.rating.report import ModelMetrics
from starcast_training.analysis import comparison, lists
from starcast_training.analysis.comparison import FoldMetrics
from starcast_training.analysis.folds import Fold, plan_folds
from starcast_training.analysis.own_models import OwnModel, fit_own_models
from starcast_training.analysis.result import Evaluation
from starcast_training.dataset import splits
from starcast_training.dataset.loading import Dataset
from starcast_training.dataset.timelines import Timelines
from starcast_training.evaluation.held_out import COLUMNS, HeldOutPredictions, held_out_pairs
from starcast_training.evaluation.model_selection import fit_and_measure
from starcast_training.ranking import given_split
from starcast_training.ranking.goals import choose_goal
from starcast_training.ranking.metrics import LIST_LENGTH


class _FoldRatings(NamedTuple):
    metrics: FoldMetrics
    predictions: HeldOutPredictions
    predictors: dict[str, lists.Predict]


def evaluate(
    dataset: Dataset,
    options: EvaluateOptions,
    test: pa.Table | None,
    own_models: Mapping[str, OwnModel],
    progress: Progress,
) -> Evaluation:
    """Measure on `test`, or else on the options' folds. Raises InputError if one is empty."""
    ratings, training = dataset.ratings, options.for_training()
    if own_models and not ratings.count:
        raise InputError("A model of your own predicts ratings, and the store has none.")
    lengths = sorted(set(options.k)) or ([] if ratings.count else [LIST_LENGTH])
    timelines = None
    if lengths:
        timelines = Timelines.of(dataset, options.goal or [PURCHASE])
        timelines = timelines.since(dataset.events.selection.since if dataset.events else NO_TIME)
        goal = choose_goal(timelines, options.goal)
    folds = [None] if test is not None else _plan(dataset, timelines, options)
    metrics, predictions, measured = [], [], []
    for number, fold in enumerate(folds, 1):
        told = _of_fold(progress, number, len(folds))
        predictors = {}
        if ratings.count:
            own = _measure_ratings(dataset, fold, test, options, own_models, told)
            metrics.append(own.metrics)
            predictions.append(own.predictions.table(number))
            predictors = own.predictors
        if timelines:
            told("Measuring lists")
            hold_out = (
                lists.hold_out_of(fold, timelines, goal)
                if fold
                else given_split.split_given(
                    timelines, goal, given_split.GivenEntries.of(dataset, test)
                )
            )
            measured.append(
                lists.measure_lists(timelines, goal, hold_out, predictors, training, lengths)
            )
    pooled = pa.concat_tables(predictions) if metrics else pa.table({own: [] for own in COLUMNS})
    tables = {
        "ratings": comparison.compare_ratings(pooled, metrics),
        "lists": comparison.compare_lists(measured, ratings.n_movies),
        "predictions": pooled,
        "reliability": comparison.pool_reliability(metrics),
    }
    return Evaluation(_describe(options, test is not None, tables, bool(lengths)), tables)


def _plan(dataset: Dataset, timelines: Timelines | None, options: EvaluateOptions) -> list[Fold]:
    """Folds of the ratings or, if there are none, of the events."""
    ratings = dataset.ratings
    side, dated, user_hashes = ratings.users, ratings.dated, ratings.user_hashes
    if timelines:
        user_hashes = timelines.user_hashes
        side, dated = (side, dated) if ratings.count else (timelines.users, timelines.dated)
    if options.split == "time" and not dated:
        raise InputError("--split time needs timestamps, and this data has none.")
    return plan_folds(options, side, dated, user_hashes, ratings.movie_hashes)


def _of_fold(progress: Progress, number: int, count: int) -> Progress:
    def told(step: str, done: float = 0, total: float | None = None) -> None:
        progress(f"Fold {number} of {count}: {step.lower()}", done, total)

    return told if count > 1 else progress


def _measure_ratings(
    dataset: Dataset,
    fold: Fold | None,
    test: pa.Table | None,
    options: EvaluateOptions,
    own_models: Mapping[str, OwnModel],
    progress: Progress,
) -> _FoldRatings:
    """On the fold or, with none, on `test`. A user's own models go first, to show faults soon."""
    split = fold.split(dataset.ratings) if fold else splits.split_given(dataset, test)
    if not (count := len(split.held_out.values)) or not split.kept.count:
        raise InputError(
            f"A fold would fit on {split.kept.count:,} ratings and test on {count:,}. It needs "
            "some of each: choose other folds, another test size or another split."
        )
    pairs, scale = held_out_pairs(dataset, split, test), split.kept.scale
    fitted = fit_own_models(own_models, dataset, split)
    theirs = {own.name: to_scale(own.predict(pairs), scale) for own in fitted}
    measured = fit_and_measure(dataset, split, options.for_training(), progress)
    unknown: dict[str, Any] = {"label": "", "validation_rmse": None, "params": {}, "curves": {}}
    rows = [ModelMetrics(model=own.name, fit_seconds=own.seconds, **unknown) for own in fitted]
    return _FoldRatings(
        FoldMetrics({row.model: row for row in measured.metrics + rows}, count),
        HeldOutPredictions(pairs, split.held_out.values, measured.predicted | theirs),
        dict(lists.predictors_of(dataset, split, measured.models, fitted)) if options.k else {},
    )


def _describe(
    options: EvaluateOptions, is_of_file: bool, tables: Mapping[str, pa.Table], has_lists: bool
) -> str:
    """The protocol, in words."""
    count, share = len(tables["predictions"]), f"{100 * options.share:.3g}%"
    of = "ratings" if count else "events" if options.split == "time" else "pairs"
    held = {
        "random": f"{share} of the {of} at random (seed {options.seed})",
        "user": f"{share} of each user's {of} at random (seed {options.seed})",
        "time": f"the latest {share} of the {of}",
    }[options.split]
    if options.folds > 1 and options.split == "time":
        held = f"{share} of the {of}, from the latest ones, and was fitted on all before them"
    who = "The fit" if options.folds == 1 else f"Each of {options.folds} folds"
    text = f"{who} held out {'the test file' if is_of_file else held}."
    if count:
        text += f" Errors are over {count:,} ratings. Settings were chosen without them."
    if users := tables["lists"]["users"].to_pylist():
        text += (
            f" Lists are of {users[0]:,} users, from the whole catalogue. A hit is a held-out "
            "movie on which they reached the goal, such as a liked rating."
        )
    elif has_lists:
        text += " No user has both a history and a held-out hit, so no list was measured."
    return f"{text} Intervals are paired, with each user as one draw."
