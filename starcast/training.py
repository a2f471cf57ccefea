"""One training job, as `train` and the trainer both run it, and how it ended."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from starcast.arguments import Source
from starcast_core.errors import HeldBackError, InputError, StarcastError, UnavailableError
from starcast_core.options import Activation, ReadOptions, TrainOptions
from starcast_core.progress import Progress
from starcast_core.runs import registry
from starcast_core.store import Store, trials
from starcast_core.store.training import Lease, Outcome

if TYPE_CHECKING:
    from starcast_training.evaluation.held_out import HeldOutPredictions

type Trained = tuple[int, HeldOutPredictions | None]
"""A run's number, and the predictions on which it was measured."""


@dataclass(frozen=True)
class Job:
    """The arguments of `Starcast.train`."""

    options: TrainOptions
    test: Source | None
    reading: ReadOptions | None
    ray: str | None
    keep: int
    activate: Activation

    def check(self) -> None:
        """Raise InputError if the job is wrong, whatever the store holds."""
        if self.test is not None and self.options.split != "random":
            raise InputError("Give either a test file or --split time.")
        if self.options.models:  # With the preset's, no check can fail, and the import is slow.
            from starcast_training.models import check_names

            check_names(self.options)

    def run(self, store: Store, progress: Progress, threads: int | None = None) -> Trained:
        """Train, on so many threads or on all cores. See `starcast_training.job.train`."""
        from starcast_training import job
        from starcast_training.ingest.test_file import read_test_file

        test = self.test
        if test is not None:
            test = read_test_file(store, test, self.reading or ReadOptions())
        with job.cluster_at(self.ray, threads) as cluster:
            return job.train(store, self.options, test, cluster, progress, self.keep, self.activate)


def train_now(store: Store, job: Job, progress: Progress) -> Trained:
    """Run a job that someone has asked for, and record its outcome. A trainer gives way to it."""
    lease, outcome = Lease(store), None
    lease.take()
    try:
        with lease.renewed():
            trained = job.run(store, progress)
        outcome = outcome_of_run(store, trained[0])
        return trained
    except Exception as error:
        outcome = outcome_of_error(error)
        raise
    finally:
        with suppress(UnavailableError):  # The lease then lapses.
            lease.give_back(outcome)


def outcome_of_run(store: Store, run: int) -> Outcome:
    """Of a job that saved this run, and did not hold it back."""
    with store.reading(live=True) as connection:
        if any(info.id == run and info.was_active for info in registry.list_runs(connection)):
            return Outcome("activated", f"Run {run} is active.")
        why = ", since a trial is on" if trials.present(connection) else ""
    return Outcome("saved", f"Run {run} is saved, and was not activated{why}.")


def outcome_of_error(error: Exception) -> Outcome:
    """Of a job that raised this. Only our own errors are quoted, since they show no secret."""
    if isinstance(error, HeldBackError):
        return Outcome("held back", str(error))
    if isinstance(error, StarcastError):
        return Outcome("failed", str(error))
    return Outcome("failed", f"It ended with {type(error).__name__}.")
