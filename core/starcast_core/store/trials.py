"""Trials, in which a share of the users is served another run than the active one."""

from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from xxhash import xxh64_intdigest

from starcast_core.store import tables

_COLUMN = tables.trials.c
_PRESENT = sa.select(*_COLUMN[:-1]).where(_COLUMN.report.is_(None))


class Trial(NamedTuple):
    """A row of the table `starcast_trials`. Its two *sides* are the tried run and the active."""

    id: int
    run_id: int
    active_run_id: int
    share: float
    goal: list[str]
    """The kinds of event that decide it. If empty, all that show an interest."""
    started: int

    def run_for(self, user_id: str) -> int:
        """The run that serves this user.

        Each tried run divides the users anew, and one who gets it at some share does at any higher.
        """
        is_tried = xxh64_intdigest(user_id.encode(), self.run_id) < self.share * 2**64
        return self.run_id if is_tried else self.active_run_id


def present(connection: sa.Connection) -> Trial | None:
    """The trial that has not ended, if there is one."""
    row = connection.execute(_PRESENT).first()
    return None if row is None else Trial(*row)


def next_id(connection: sa.Connection) -> int:
    return (connection.scalar(sa.select(sa.func.max(_COLUMN.id))) or 0) + 1


def begin(connection: sa.Connection, trial: Trial) -> None:
    """Store a trial. The transaction is exclusive, and has found no other to be present."""
    connection.execute(sa.insert(tables.trials), trial._asdict())


def end(connection: sa.Connection, trial: Trial, report: object) -> None:
    """Keep the trial's last report, and delete its counts by user. The state must be locked."""
    ended = sa.update(tables.trials).where(_COLUMN.id == trial.id)
    connection.execute(ended.values(report=msgspec.json.encode(report).decode()))
    connection.execute(sa.delete(tables.trial_counts))


def past_reports(connection: sa.Connection, n: int) -> list[Any]:
    """The reports of the last `n` trials that have ended, newest first."""
    query = sa.select(_COLUMN.report).where(_COLUMN.report.is_not(None))
    reports = connection.scalars(query.order_by(_COLUMN.id.desc()).limit(n))
    return [msgspec.json.decode(report) for report in reports]
