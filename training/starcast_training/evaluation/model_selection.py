"""Tuning the rating models on validation data, evaluating them, and choosing the one to serve."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Floats
from starcast_core.errors import StarcastError
from starcast_core.options import TrainOptions
from starcast_core.progress import Progress
from starcast_core.rating.model import Model
from starcast_core.rating.report import ModelMetrics, Protocol, RmseReport
from starcast_core.runs.packing import field_names
from starcast_training.dataset import splits
from starcast_training.dataset.loading import Dataset
from starcast_training.dataset.ratings import Ratings
from starcast_training.evaluation.metrics import Evaluator, calibrate
from starcast_training.models import recipes_for
from starcast_training.models.recipe import Params, Recipe, errors_of, root_mean_square


class TunedRecipe(NamedTuple):
    """A model's recipe, and all that validation data decided about it."""

    recipe: Recipe
    params: Params
    error_quantiles: Floats
    curves: dict[str, list[tuple[float, float]]]
    validation_rmse: float | None

    def fit(self, ratings: Ratings, options: TrainOptions) -> Model:
        """Fit it on these ratings with the chosen settings. Raises if the fit is not finite."""
        scorer = self.recipe.fit(ratings, self.params, options)
        if not is_finite(scorer):
            raise StarcastError(f"The fit of {self.recipe.name} is not finite. No run was saved.")
        return Model(scorer, ratings.scale, self.error_quantiles)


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
        errors = errors_of(tuned.scorer, train.scale, validation)
        quantiles = calibrate(tuned.scorer, validation, errors)
        rmse = root_mean_square(errors) if len(errors) else None
        models.append(TunedRecipe(recipe, tuned.params, quantiles, tuned.curves, rmse))
    return models, len(validation.values)


def tune_and_evaluate(
    dataset: Dataset, options: TrainOptions, test: pa.Table | None, progress: Progress
) -> tuple[list[TunedRecipe], RmseReport]:
    """The tuned models, and the report of their errors, which names the one to serve.

    They are measured on `test`, a table of SCHEMA, or else on a split of the dataset. Nothing that
    is decided or fitted here depends on a held-out rating.
    """
    ratings = dataset.ratings
    if not ratings.count:
        return [], _report_of_no_ratings(options)
    train, held_out, *_ = (
        splits.split_test(ratings, options) if test is None else splits.split_given(dataset, test)
    )
    models, n_validation = tune(recipes_for(options, train), train, options, progress)
    evaluator, rows = Evaluator(train, held_out, options.min_ratings), []
    for done, tuned in enumerate(models):
        progress("Evaluating on held-out ratings", done, len(models))
        started = time.perf_counter()
        model = tuned.fit(train, options)
        rows.append(
            ModelMetrics(
                model=tuned.recipe.name,
                label=tuned.recipe.label,
                fit_seconds=round(time.perf_counter() - started, 4),
                validation_rmse=tuned.validation_rmse,
                params=tuned.params,
                curves=tuned.curves,
                **evaluator.measure(model),
            )
        )
    protocol = Protocol(
        description="",
        split=options.split if test is None else "file",
        seed=options.seed,
        ratings=ratings.count,
        train=train.count,
        validation=n_validation,
        test=len(held_out.values),
        test_cold=int((evaluator.support == 0).sum()),
        test_in_store=ratings.count - train.count,
        options=options,
    )
    protocol.description = _describe(protocol)
    best = min(models[::-1], key=lambda m: (not m.recipe.is_default, m.validation_rmse or 0))
    return models, RmseReport(run=0, serving=best.recipe.name, protocol=protocol, models=rows)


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
    return (
        f"Models were fitted on {protocol.train:,} ratings and measured on {protocol.test:,} "
        f"others, {how}. Of those, {protocol.test_cold:,} have a user or movie that the fit never "
        f"saw. Settings, and the model to serve, were chosen on {protocol.validation:,} validation "
        f"ratings taken from the first set. The served fit then took in all {protocol.ratings:,} "
        "stored ratings, held-out ones too."
    )
