"""Tuning the rating models on validation data, evaluating them, and choosing the one to serve."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Floats
from starcast_core.errors import StarcastError
from starcast_core.options import TrainOptions
from starcast_core.progress import Progress
from starcast_core.rating.model import RATING, Model
from starcast_core.rating.report import ModelMetrics, Protocol, RmseReport
from starcast_core.rating.scorer import Scorer
from starcast_core.runs.packing import field_names
from starcast_training.dataset import splits
from starcast_training.dataset.loading import Dataset
from starcast_training.dataset.ratings import Ratings, Split
from starcast_training.evaluation.calibration import calibrate
from starcast_training.evaluation.held_out import HeldOutPredictions, held_out_pairs
from starcast_training.evaluation.metrics import Evaluator
from starcast_training.evaluation.replay import replay
from starcast_training.models import recipes_for
from starcast_training.models.recipe import Params, Recipe, rmse, root_mean_square


class TunedRecipe(NamedTuple):
    """A model's recipe, and all that validation data decided about it."""

    recipe: Recipe
    fit_scorer: Callable[[Ratings], Scorer]
    params: Params
    curves: dict[str, list[tuple[float, float]]]
    error_quantiles: Floats
    chance_curve: Floats
    validation_rmse: float | None

    def fit(self, ratings: Ratings) -> Model:
        """Fit it on these ratings with the chosen settings. Raises if the fit is not finite."""
        scorer = self.fit_scorer(ratings)
        if not is_finite(scorer):
            raise StarcastError(f"The fit of {self.recipe.name} is not finite. No run was saved.")
        return Model(scorer, ratings.scale, self.error_quantiles, self.chance_curve)


class MeasuredModels(NamedTuple):
    """The models that were tuned and fitted on what a split kept, and how they did on the rest."""

    tuned: list[TunedRecipe]
    models: dict[str, Model]
    metrics: list[ModelMetrics]
    predicted: dict[str, Floats]
    """By model, for each held-out rating."""
    n_validation: int
    n_cold: int
    n_replayed: int


def is_finite(value: Any) -> bool:
    """Whether a fitted dataclass has no NaN or infinity, in any field or any field of those."""
    if names := field_names(value):
        return all(is_finite(getattr(value, name)) for name in names)
    if isinstance(value, dict):
        return all(map(is_finite, value.values()))
    return not isinstance(value, np.ndarray | float) or bool(np.isfinite(value).all())


def tune(
    recipes: Sequence[Recipe], train: Ratings, options: TrainOptions, progress: Progress
) -> tuple[list[TunedRecipe], int]:
    """Tune and calibrate each recipe on a validation split of `train`. Also return its size."""
    inner, validation, *_ = splits.split_validation(train, options)
    models = []
    for done, recipe in enumerate(recipes):
        progress("Tuning on validation ratings", done, len(recipes))
        tuned = recipe.tune(inner, validation, options)
        calibration = calibrate(tuned, train.scale, validation)
        error = rmse(tuned.scorer, train.scale, validation) if len(validation.values) else None
        models.append(
            TunedRecipe(recipe, tuned.fit, tuned.params, tuned.curves, *calibration, error)
        )
    return models, len(validation.values)


def fit_and_measure(
    dataset: Dataset, split: Split, options: TrainOptions, progress: Progress
) -> MeasuredModels:
    """Nothing that is decided or fitted here depends on a held-out rating."""
    train, held_out = split.kept, split.held_out
    recipes, n_validation = tune(recipes_for(options, train), train, options, progress)
    evaluator = Evaluator(train, held_out, options.min_ratings)
    models, predicted, metrics = {}, {}, dict[str, ModelMetrics]()
    for done, tuned in enumerate(recipes):
        progress("Evaluating on held-out ratings", done, len(recipes))
        name, base, started = tuned.recipe.name, tuned.recipe.base, time.perf_counter()
        models[name] = tuned.fit(train)
        seconds = time.perf_counter() - started
        seconds += metrics[base.name].fit_seconds if base and base.name in metrics else 0
        answers = models[name].predict(held_out.users, held_out.movies, held_out.times)
        predicted[name] = answers[:, RATING].astype(np.float32)
        metrics[name] = ModelMetrics(
            model=name,
            label=tuned.recipe.label,
            fit_seconds=round(seconds, 4),
            validation_rmse=tuned.validation_rmse,
            params=tuned.params,
            curves=tuned.curves,
            **evaluator.measure(answers),
        )
    n_cold, n_replayed = int((evaluator.support == 0).sum()), 0
    if options.split == "time" and len(held_out.values):
        progress("Replaying the held-out ratings")
        for name, errors in replay(dataset, split, models, options.seed).items():
            metrics[name].rmse_replay, n_replayed = root_mean_square(errors), len(errors)
    counts = n_validation, n_cold, n_replayed
    return MeasuredModels(recipes, models, list(metrics.values()), predicted, *counts)


def tune_and_evaluate(
    dataset: Dataset, options: TrainOptions, test: pa.Table | None, progress: Progress
) -> tuple[list[TunedRecipe], RmseReport, HeldOutPredictions | None]:
    """The tuned models, the report that names the one to serve, and the predictions behind it.

    They are measured on `test`, a table of SCHEMA, or else on a split of the dataset.
    """
    ratings = dataset.ratings
    if not ratings.count:
        return [], _report_of_no_ratings(options), None
    split = (
        splits.split_test(ratings, options) if test is None else splits.split_given(dataset, test)
    )
    measured = fit_and_measure(dataset, split, options, progress)
    protocol = Protocol(
        description="",
        split=options.split if test is None else "file",
        seed=options.seed,
        ratings=ratings.count,
        train=split.kept.count,
        validation=measured.n_validation,
        test=len(split.held_out.values),
        test_cold=measured.n_cold,
        test_in_store=ratings.count - split.kept.count,
        replayed=measured.n_replayed,
        options=options,
    )
    protocol.description = _describe(protocol)
    serving = min(measured.tuned[::-1], key=_preference).recipe.name
    report = RmseReport(run=0, serving=serving, protocol=protocol, models=measured.metrics)
    pairs = held_out_pairs(dataset, split, test)
    return (
        measured.tuned,
        report,
        HeldOutPredictions(pairs, split.held_out.values, measured.predicted),
    )


def _preference(tuned: TunedRecipe) -> tuple[bool, float, bool]:
    """The lowest is served."""
    return not tuned.recipe.is_default, tuned.validation_rmse or 0, tuned.recipe.base is not None


def _report_of_no_ratings(options: TrainOptions) -> RmseReport:
    counts = dict.fromkeys(
        ("ratings", "train", "validation", "test", "test_cold", "test_in_store"), 0
    )
    description = "There are no ratings, so this run makes lists and predicts no rating."
    protocol = Protocol(
        description=description, split=options.split, seed=options.seed, options=options, **counts
    )
    return RmseReport(run=0, serving=None, protocol=protocol, models=[])


def _describe(protocol: Protocol) -> str:
    """The protocol in words, for the report."""
    how = {
        "random": f"drawn at random (seed {protocol.seed})",
        "time": "the latest by date",
        "file": f"from a test file ({protocol.test_in_store:,} of its pairs were in the store too, "
        "and were kept from the fit)",
    }[protocol.split]
    replayed = (
        f" In the replay, {protocol.replayed:,} of the held-out ratings were each predicted after "
        "folding in all that their user had done before, as the service does."
    )
    return (
        f"Models were fitted on {protocol.train:,} ratings and measured on {protocol.test:,} "
        f"others, {how}. Of those, {protocol.test_cold:,} have a user or movie that the fit never "
        f"saw. Settings, and the model to serve, were chosen on {protocol.validation:,} validation "
        f"ratings taken from the first set. The served fit then took in all {protocol.ratings:,} "
        "stored ratings, held-out ones too."
    ) + replayed * (protocol.replayed > 0)
