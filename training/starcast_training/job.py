"""The training job, from the store to a saved run. `train` reads as its table of contents."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from importlib.util import find_spec

import msgspec
import pyarrow as pa

from starcast_core.data.attribute_columns import columns_of
from starcast_core.data.events import PURCHASE
from starcast_core.data.ids import Vocabulary
from starcast_core.data.times import NO_TIME, now
from starcast_core.data.title_index import TitleIndex
from starcast_core.errors import InputError, StarcastError
from starcast_core.maintenance import erasure
from starcast_core.options import Activation, FitOptions, TrainOptions
from starcast_core.progress import Progress
from starcast_core.ranking.activity import Activity
from starcast_core.runs import registry
from starcast_core.runs.run import Run, attributes_read
from starcast_core.store import Store
from starcast_core.store.versions import DataVersion
from starcast_training.compute import memory
from starcast_training.compute.cluster import Cluster, Threads, one_blas_thread
from starcast_training.dataset.loading import Dataset, load
from starcast_training.dataset.snapshot import read_partition, take_snapshot
from starcast_training.dataset.splits import check_split
from starcast_training.dataset.timelines import Timelines, gather_histories
from starcast_training.evaluation import activation, model_selection
from starcast_training.evaluation.exploration import explore
from starcast_training.evaluation.held_out import HeldOutPredictions
from starcast_training.ranking.given_split import GivenEntries
from starcast_training.ranking.training import train_ranker


def cluster_at(
    ray_address: str | None, threads: int | None = None
) -> AbstractContextManager[Cluster]:
    """The Ray cluster at this address or, with None, so many `threads`: by default one a core."""
    if ray_address is None:
        return nullcontext(Threads(threads))
    if find_spec("ray") is None:
        raise InputError("--ray needs Ray. Install Starcast with its `ray` extra.")
    from starcast_training.compute.ray_cluster import connect

    return connect(ray_address)


@contextmanager
def loaded(
    store: Store, options: FitOptions, cluster: Cluster, progress: Progress
) -> Iterator[tuple[Dataset, DataVersion]]:
    """The store's data, ready to be fitted on, and its version."""
    progress("Loading the data")
    with take_snapshot(store, options) as snapshot, one_blas_thread():
        on_one_machine = isinstance(cluster, Threads)
        memory.require(snapshot.count, snapshot.n_movies, on_one_machine=on_one_machine)
        dataset = load(cluster, read_partition, snapshot.contents)
        if on_one_machine:  # Ray may need to read a lost partition again.
            snapshot.release()
        yield dataset, snapshot.version


def train(
    store: Store,
    options: TrainOptions,
    test: pa.Table | None,
    cluster: Cluster,
    progress: Progress,
    keep: int,
    activate: Activation,
) -> tuple[int, HeldOutPredictions | None]:
    """Fit and save a run, and activate it if `activate` allows.

    Return its number, and the predictions on which it was measured, which are not stored.
    Raises HeldBackError if the run was saved and failed a check. No failure changes what is served.
    """
    with loaded(store, options, cluster, progress) as (dataset, version):
        run, reports, held_out = fit_run(dataset, options, test, progress)
    progress("Saving the run")
    erasure.clear_remnants(store)
    saved = registry.save(store, run, version, reports)
    del dataset
    progress("Checking the run")
    try:
        activation.decide(store, saved, run, activate)
    finally:
        registry.prune(store, keep)
    return saved.id, held_out


def fit_run(
    dataset: Dataset, options: TrainOptions, test: pa.Table | None, progress: Progress
) -> tuple[Run, dict[str, bytes], HeldOutPredictions | None]:
    """Tune and evaluate everything, and refit it on all data.

    Return the run, its reports, and the predictions behind the table of errors.
    """
    ratings, events = dataset.ratings, dataset.events
    check_split(ratings, options)
    timelines = Timelines.of(dataset, options.goal or [PURCHASE])
    histories, event_histories = gather_histories(timelines.users, ratings.n_users)
    timelines = timelines.since(events.selection.since if events else NO_TIME)
    given = None if test is None else GivenEntries.of(dataset, test)
    ranker, ranking = train_ranker(timelines, options, given, progress)
    del timelines
    if not model_selection.is_finite(ranker):
        raise StarcastError("The fit of the ranker is not finite. No run was saved.")
    tuned_recipes, rmse, held_out = model_selection.tune_and_evaluate(
        dataset, options, test, progress
    )
    models = {}
    for done, tuned in enumerate(tuned_recipes):
        progress("Refitting on all ratings", done, len(tuned_recipes))
        model = tuned.fit(ratings)
        scorer = model.scorer.sharing(histories, event_histories)
        models[tuned.recipe.name] = replace(model, scorer=scorer)
    progress("Summarizing the data")
    if rmse.serving:
        ranker = ranker.with_ties_by(models[rmse.serving].scorer.linear_part()[0][:-1])
    run = Run(
        scale=dataset.scale,
        users=Vocabulary.of(dataset.user_ids),
        histories=histories,
        catalogue=ratings.catalogue,
        titles=TitleIndex.of(ratings.catalogue.titles.tolist()),
        movie_counts=ratings.movie_counts,
        movie_sums=ratings.movie_sums,
        movie_users=ranker.movies.counts,
        models=models,
        serving=rmse.serving,
        stored_ranker=ranker,
        events=event_histories,
        user_attributes=dataset.user_attributes.only(attributes_read(models, ranker)),
        impressions=dataset.impressions,
        stored_columns=columns_of(ratings.catalogue.attributes),
        stored_activity=Activity.of(histories, event_histories, ranker, now()),
    )
    reports = {
        "rmse": rmse.model_dump_json().encode(),
        "ranking": ranking.model_dump_json().encode(),
        "exploration": msgspec.json.encode(explore(ratings, models) if ratings.count else {}),
    }
    return run, reports, held_out
