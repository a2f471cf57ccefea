"""Starting and ending trials, and reporting what runs earn."""

import sqlalchemy as sa

from starcast_core.data.times import now
from starcast_core.errors import InputError, NotFoundError
from starcast_core.online.figures import Counts
from starcast_core.online.report import OnlineReport, TrialReport
from starcast_core.online.verdicts import judge
from starcast_core.options import TrialOptions
from starcast_core.runs import registry
from starcast_core.store import Store, trials
from starcast_core.store.state import read_state

_PAST_TRIALS = 20


def report(store: Store) -> OnlineReport:
    """The figures of every kept run, and the verdicts of trials."""
    with store.reading(live=True) as connection:
        counts, trial = Counts(connection), trials.present(connection)
        return {
            "runs": [counts.figures(info.id) for info in registry.list_runs(connection)],
            "trial": judge(connection, trial, counts) if trial else None,
            "past_trials": trials.past_reports(connection, _PAST_TRIALS),
        }


def start(store: Store, run: int, options: TrialOptions) -> None:
    """Serve this run to a share of the users. Raises InputError, NotFoundError or DamagedRunError.

    If it is on trial already with other options, that trial ends and a new one begins.
    """
    info, goal = registry.verify(store, run), sorted(set(options.goal))
    with store.writing(exclusive=True) as connection:
        if info.token not in {own.token for own in registry.list_runs(connection)}:
            raise NotFoundError(f"Run {run} has been deleted meanwhile.")
        active, present = registry.find(connection), trials.present(connection)
        _check_sides(connection, active, info)
        if present and present.run_id != run:
            raise InputError(
                f"Run {present.run_id} is on trial. First end that: `starcast runs try --stop`."
            )
        if present and (present.share, present.goal) == (options.share, goal):
            return
        _end(connection)
        number = trials.next_id(connection)
        trials.begin(connection, trials.Trial(number, run, active.id, options.share, goal, now()))


def stop(store: Store) -> TrialReport | None:
    """End the trial, and return its last report. None if no trial was on."""
    with store.writing(exclusive=True) as connection:
        return _end(connection)


def activate(store: Store, run: int) -> TrialReport | None:
    """Serve this run to everyone. That ends any trial, whose last report is returned."""
    info = registry.verify(store, run)
    with store.writing(exclusive=True) as connection:
        ended = _end(connection)
        registry.activate(connection, info)
    return ended


def _end(connection: sa.Connection) -> TrialReport | None:
    if not (trial := trials.present(connection)):
        return None
    last = judge(connection, trial, Counts(connection))
    last["ended"] = now()
    read_state(connection, lock=True)
    trials.end(connection, trial, last)
    return last


def _check_sides(
    connection: sa.Connection, active: registry.RunInfo, tried: registry.RunInfo
) -> None:
    """Raise InputError unless the tried run can stand in for the active one."""
    if tried.id == active.id:
        raise InputError(
            f"Run {tried.id} is the active one. Try another: `starcast train --activate never` "
            "makes one."
        )
    predicts = [registry.read_report(connection, own, "rmse")["serving"] for own in (active, tried)]
    if predicts[0] and not predicts[1]:
        raise InputError(
            f"Run {tried.id} has no rating model, so its users would get no predictions."
        )
