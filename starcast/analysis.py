"""Evaluating models, as the Python API and the command ask for it."""

import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starcast.arguments import Source, validated
from starcast_core.errors import InputError
from starcast_core.options import EvaluateOptions, ReadOptions
from starcast_core.progress import Progress, quietly
from starcast_core.store import Store

if TYPE_CHECKING:
    from starcast_training.analysis.own_models import OwnModel
    from starcast_training.analysis.result import Evaluation


def evaluate(
    store: Store,
    *,
    test: Source | None = None,
    reading: ReadOptions | None = None,
    own_models: Mapping[str, OwnModel] | None = None,
    ray: str | None = None,
    progress: Progress = quietly,
    **options: Any,
) -> Evaluation:
    """See `Starcast.evaluate`."""
    from starcast_training import job
    from starcast_training.analysis import evaluating
    from starcast_training.analysis.own_models import check_own_models
    from starcast_training.ingest.test_file import read_test_file
    from starcast_training.models import check_names

    models = options.get("models")
    if isinstance(models, list | tuple) and not all(isinstance(own, str) for own in models):
        raise InputError("`models` takes names. Give your own as own_models={'mine': MyModel()}.")
    asked, own_models = validated(EvaluateOptions, **options), own_models or {}
    check_names(asked)
    check_own_models(own_models)
    if test is not None:
        if asked.split != "random" or asked.folds > 1 or asked.test_size:
            raise InputError("A test file takes the place of a split, folds and a test size.")
        test = read_test_file(store, test, reading or ReadOptions())
    with job.cluster_at(ray) as cluster, job.loaded(store, asked, cluster, progress) as loaded:
        return evaluating.evaluate(loaded[0], asked, test, own_models, progress)


def load_own_model(place: str) -> tuple[str, Any]:
    """The name and the model at `FILE.py:NAME`. A class is called with no arguments."""
    path, _, name = place.rpartition(":")
    if not path.endswith(".py") or not Path(path).is_file():
        raise InputError(f"Name a model as FILE.py:NAME. There is no such file in {place!r}.")
    defined = runpy.run_path(path)
    if name not in defined:
        raise InputError(f"{path} defines no {name!r}.")
    return name, defined[name]() if isinstance(defined[name], type) else defined[name]
