"""Deciding whether a run that has just been saved goes live."""

from contextlib import suppress

from starcast_core.errors import DamagedRunError, HeldBackError
from starcast_core.options import Activation
from starcast_core.runs import registry
from starcast_core.runs.run import Run
from starcast_core.store import Store, trials
from starcast_core.store.state import read_state
from starcast_training.compute.cluster import one_blas_thread
from starcast_training.evaluation import soundness

_FEWEST_PAIRS = 0.01
"""As a share of those that the active run learned from."""


def decide(store: Store, saved: registry.RunInfo, run: Run, when: Activation) -> None:
    """Activate the run if `when` allows it, and no trial is on.

    Raises HeldBackError if it fails a check.
    """
    if when == "never":
        return
    try:
        registry.verify(store, saved.id)
    except DamagedRunError as error:
        reason: str | None = f"It cannot be loaded back. {error}"
    else:
        reason = _fault_of(store, saved, run) if when == "checked" else None
    if reason:
        registry.hold_back(store, saved, reason)
        raise HeldBackError(saved.id, reason)
    with store.writing(exclusive=True) as connection:
        is_overtaken = (read_state(connection).active_run or 0) > saved.id  # By another job.
        if not (is_overtaken or trials.present(connection)):
            registry.activate(connection, saved)


def _fault_of(store: Store, saved: registry.RunInfo, run: Run) -> str | None:
    """Why the run is clearly worse than the one that servers answer from, if it is."""
    served = _served_run(store)
    fault = served and (_loss_of_events(served, run) or _fault_of_ratings(served, run))
    if not fault:
        return None
    return (
        f"It is clearly worse than the active run: {fault} Mend them, or restore a backup, and "
        f"train again. To serve it all the same: `starcast runs activate {saved.id}`."
    )


def _loss_of_events(served: Run, run: Run) -> str | None:
    """A fault if next to nothing is left to learn from, as when one stray event follows a gap."""
    before, after = int(served.movie_users.sum()), int(run.movie_users.sum())
    if not len(served.events.movies) or after >= _FEWEST_PAIRS * before:
        return None
    return (
        f"it learned from {after:,} pairs of user and movie, and that one from {before:,}, so "
        "events may be missing, or --days too few."
    )


def _fault_of_ratings(served: Run, run: Run) -> str | None:
    if served.scale is None or not (served.n_raters and run.n_raters):
        return None
    share = soundness.SAMPLE_SIZE / max(len(each.histories.movies) for each in (served, run))
    before, after = (soundness.sample_ratings(each, share) for each in (served, run))
    with one_blas_thread():
        return soundness.find_fault(before, after, served.scale)


def _served_run(store: Store) -> Run | None:
    """The run that a server would load now, or None if there is none."""
    with store.reading() as connection:
        for info in registry.servable(
            registry.list_runs(connection), read_state(connection).active_run
        ):
            with suppress(DamagedRunError):
                return registry.load(connection, info)
    return None
