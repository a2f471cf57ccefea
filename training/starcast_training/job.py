"""The training job: from the store, to a run, and back to the store."""

import tempfile
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec

import msgspec
import numpy as np
import pyarrow as pa

from starcast_core.arrays import starts_of
from starcast_core.errors import InputError, StarcastError
from starcast_core.history import Histories
from starcast_core.ids import Vocabulary
from starcast_core.options import Activation, TrainOptions
from starcast_core.progress import Progress
from starcast_core.run import Run
from starcast_core.search import TitleIndex
from starcast_core.store import Store, erasure, runs
from starcast_training import activation, contest, memory
from starcast_training.cluster import Cluster, Threads, one_blas_thread
from starcast_training.exploration import explore
from starcast_training.loading import Loaded, load
from starcast_training.models import check_names
from starcast_training.ranking import train_ranker
from starcast_training.ratings import Ratings
from starcast_training.snapshot import read_part, take_snapshot
from starcast_training.splits import in_order


def cluster_at(ray_address: str | None) -> AbstractContextManager[Cluster]:
    if ray_address is None:
        return nullcontext(Threads())
    if find_spec("ray") is None:
        raise InputError("--ray needs Ray. Install Starcast with its `ray` extra.")
    from starcast_training.ray_cluster import connect

    return connect(ray_address)


def train(
    store: Store,
    options: TrainOptions,
    test: pa.Table | None,
    cluster: Cluster,
    progress: Progress,
    keep: int,
    activate: Activation,
) -> int:
    """Fit and save a run, activate it if `activate` allows, and return its number.

    Raises HeldBackError if the run was saved and failed a check. No failure changes what is served.
    """
    check_names(options)
    progress("Loading ratings")
    with take_snapshot(store) as snapshot, one_blas_thread():
        memory.require(snapshot.count, len(snapshot.movies), cluster)
        loaded = load(cluster, read_part, snapshot.sources, snapshot.movies, snapshot.scale)
        if isinstance(cluster, Threads):  # A cluster's workers may need to read their part again.
            snapshot.release()
        run, reports = fit_run(loaded, options, test, progress)
    progress("Saving the run")
    erasure.clear_remnants(store)
    saved = runs.save(store, run, snapshot.sequence, reports)
    del loaded
    progress("Checking the run")
    try:
        activation.decide(store, saved, run, activate)
    finally:
        runs.prune(store, keep)
    return saved.id


def fit_run(
    loaded: Loaded, options: TrainOptions, test: pa.Table | None, progress: Progress
) -> tuple[Run, dict[str, bytes]]:
    ratings = loaded.ratings
    entrants, rmse = contest.judge(loaded, options, test, progress)
    ranker, ranking = train_ranker(ratings, options, progress)
    if not contest.is_finite(ranker):
        raise StarcastError("The fit of the ranker is not finite. No run was saved.")
    models = {}
    for done, entrant in enumerate(entrants):
        progress("Refitting on all ratings", done, len(entrants))
        models[entrant.recipe.name] = entrant.fit(ratings, options)
    progress("Summarizing the data")
    run = Run(
        scale=ratings.scale,
        users=Vocabulary.of(loaded.user_ids),
        histories=_gather_histories(ratings),
        catalogue=ratings.catalogue,
        titles=TitleIndex.of(ratings.catalogue.titles.tolist()),
        movie_counts=ratings.movie_counts,
        movie_sums=ratings.movie_sums,
        models=models,
        serving=rmse.serving,
        ranker=ranker,
    )
    return run, {
        "rmse": rmse.model_dump_json().encode(),
        "ranking": ranking.model_dump_json().encode(),
        "exploration": msgspec.json.encode(explore(ratings, models)),
    }


def _gather_histories(ratings: Ratings) -> Histories:
    """Through files with no name, so that the driver need not hold all the ratings in memory."""
    with (
        tempfile.TemporaryFile() as movies,
        tempfile.TemporaryFile() as values,
        tempfile.TemporaryFile() as times,
    ):
        files = movies, values, times
        for part in ratings.map_users(in_order, ratings.user_keys, ratings.movie_keys):
            for file, column in zip(files, part, strict=True):
                file.write(column.data)
        mapped = [np.memmap(f, column.dtype, "r") for f, column in zip(files, part, strict=True)]
    return Histories(starts_of(ratings.user_counts), *mapped)
