"""Who is training on the store, and how the last job ended.

A job holds a *lease*, which lapses unless it is renewed, so one that is killed blocks no other for
long. Times are in seconds by the database's clock, since those of several machines may differ.
"""

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from starcast_core.errors import UnavailableError
from starcast_core.store import tables
from starcast_core.store.database import Store

LEASE, RENEW_EVERY = 20, 2
"""Seconds."""

Result = Literal["activated", "saved", "held back", "failed"]
"""What became of a job's run. One that is `saved` was not to be activated, or a trial was on."""


class Outcome(NamedTuple):
    """A job's result, and the same in words."""

    result: Result
    message: str


class LastJob(NamedTuple):
    """The last job that ended. `failures` counts those in a row that have failed."""

    result: Result
    message: str
    started: float
    ended: float
    failures: int


class Status(NamedTuple):
    """`holder` has the lease, or had it last and never gave it back."""

    now: float
    holder: str | None
    is_training: bool
    last: LastJob | None


def read_status(connection: sa.Connection) -> Status:
    clock = "extract(epoch FROM clock_timestamp())"
    if connection.dialect.name == "sqlite":
        clock = "(julianday('now') - 2440587.5) * 86400"
    now = float(connection.exec_driver_sql(f"SELECT {clock}").scalar_one())
    row = connection.execute(sa.select(tables.training)).first()
    if row is None:
        return Status(now, None, False, None)
    last = LastJob(*(getattr(row, name) for name in LastJob._fields)) if row.result else None
    return Status(now, row.holder, row.holder is not None and row.expires > now, last)


class Lease:
    """One job's right to train. Another job may take it away, and `is_lost` then says so."""

    def __init__(self, store: Store) -> None:
        self._store, self._id, self._started = store, uuid.uuid4().hex, 0.0
        self.is_lost = False

    def take(self, only_if: Callable[[sa.Connection, Status], bool] | None = None) -> bool:
        """Take the lease, even from another job, unless `only_if` says no. True if we did."""
        with self._locked(live=only_if is not None) as (connection, status):
            if only_if and not only_if(connection, status):
                return False
            self._started = status.now
            if status.holder and not status.is_training:
                killed = Outcome("failed", "A job stopped with no word. It may have been killed.")
                self._record(connection, status, killed)
            _set(connection, holder=self._id, expires=status.now + LEASE)
        return True

    @contextmanager
    def renewed(self) -> Iterator[None]:
        """Keep the lease, from a thread, until the block ends."""
        done = threading.Event()

        def renew() -> None:
            while not (done.wait(RENEW_EVERY) or self.is_lost):
                with suppress(UnavailableError, OSError), self._locked() as (connection, status):
                    self.is_lost = status.holder != self._id
                    if not self.is_lost:
                        _set(connection, expires=status.now + LEASE)

        threading.Thread(target=renew, name="starcast-lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def give_back(self, outcome: Outcome | None) -> None:
        """End the lease, if it is still ours. A job that was called off has no outcome."""
        with self._locked() as (connection, status):
            if status.holder == self._id:
                _set(connection, holder=None)
                if outcome:
                    self._record(connection, status, outcome)

    def _record(self, connection: sa.Connection, status: Status, outcome: Outcome) -> None:
        earlier = status.last.failures if status.last else 0
        failures = earlier + 1 if outcome.result == "failed" else 0
        _set(connection, **LastJob(*outcome, self._started, status.now, failures)._asdict())

    @contextmanager
    def _locked(self, live: bool = True) -> Iterator[tuple[sa.Connection, Status]]:
        """A transaction in which the row exists, and nobody else can change it."""
        with self._store.writing(live=live) as connection:
            insert = tables.upsert(connection, tables.training).values(id=1)
            connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"id": 1}))
            yield connection, read_status(connection)


def _set(connection: sa.Connection, **values: Any) -> None:
    connection.execute(sa.update(tables.training).values(values))
