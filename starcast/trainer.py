"""The *trainer* of `train --every`: a small process that starts a job whenever one is due.

Each job is a process of its own, so its memory is given back, and the trainer outlives its death.
"""

import logging
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Set
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection

import sqlalchemy as sa

from starcast.training import Job, outcome_of_error, outcome_of_run
from starcast_core.errors import DamagedRunError, NotFoundError, StarcastError, UnavailableError
from starcast_core.options import TrainOptions
from starcast_core.progress import quietly
from starcast_core.runs import registry
from starcast_core.store import Store
from starcast_core.store.training import LastJob, Lease, Outcome, Status, read_status

POLL = 5
"""Seconds between looks at the store, at most."""

FIRST_RETRY = 60
"""Seconds after a failed job. The wait doubles with each failure in a row, up to the interval."""

NICENESS = 10
"""On a core that a server wants too, the job then gets about a tenth of the time."""

_logger = logging.getLogger("starcast")


class Trainer:
    """Runs the `job` whenever the store has changed, at most once in `every` seconds.

    Of the job's options, only the `given` ones are used. The rest are the active run's, so that
    what someone has chosen by hand is not undone a few hours later.
    """

    def __init__(self, db: str, job: Job, given: Set[str], every: float) -> None:
        self._db, self._store = db, Store(db, migrate=False)
        self._job, self._given, self._every = job, given, every
        self._pause = min(every, POLL)
        self._is_started = False
        self._overdue_after: LastJob | None = None  # No wait follows this job: see `_start`.
        self._said: str | None = None

    def keep_training(self) -> None:
        """Go on until a signal ends the process."""
        while True:
            try:
                self.train_if_due()
            except (StarcastError, OSError) as error:
                self._say(f"Waiting. {error}")
            except Exception:
                _logger.exception("Something unforeseen went wrong. Trying again.")
            time.sleep(self._pause)

    def train_if_due(self) -> None:
        """Look at the store once. If a job is due, run it and record its outcome."""
        if not self._is_started:
            self._start()
        with self._store.reading(live=True) as connection:  # An idle trainer writes nothing.
            if reason := self._reason_to_wait(connection, read_status(connection)):
                return self._say(reason)
        lease, outcome = Lease(self._store), None
        if lease.take(only_if=lambda *seen: not self._reason_to_wait(*seen)):
            self._say("Training.")
            try:
                with lease.renewed():
                    outcome = self._supervise(lease)
            finally:
                self._give_back(lease, outcome)
        return None

    def _start(self) -> None:
        """Open the store. If it has changed already, the first job need not wait its turn."""
        self._store.migrate()
        with self._store.reading(live=True) as connection:
            if self._has_news(connection):
                self._overdue_after = read_status(connection).last
        self._is_started = True

    def _has_news(self, connection: sa.Connection) -> bool:
        return registry.is_outdated(connection, any_run_will_do=self._job.activate == "never")

    def _reason_to_wait(self, connection: sa.Connection, status: Status) -> str | None:
        if status.is_training:
            return "Another job is training."
        if not self._has_news(connection):
            return "There is nothing new to learn."
        if (last := status.last) and last != self._overdue_after:
            due = next_time(last, self._every)
            if status.now < due:
                return f"The next job is due at {time.strftime('%F %T', time.gmtime(due))} UTC."
        return None

    def _supervise(self, lease: Lease) -> Outcome | None:
        """Run the job in a process of its own. None if it was called off, as no longer wanted."""
        job, context = self._next_job(), multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_work, args=(self._db, job, theirs), daemon=True)
        process.start()
        theirs.close()
        try:
            while not ours.poll(1):
                with suppress(UnavailableError):  # The job may well outlast an outage.
                    if lease.is_lost or self._next_job() != job:
                        self._say("The job gives way to one that was started or activated by hand.")
                        return None
            outcome: Outcome = ours.recv()
            return outcome
        except EOFError:
            process.join()
            cause = f"The job died with status {process.exitcode}."
            is_killed = process.exitcode == -9
            return Outcome("failed", cause + " It may have run out of memory." * is_killed)
        finally:
            process.kill()
            process.join()
            ours.close()

    def _next_job(self) -> Job:
        """The job, with the active run's options wherever none was given."""
        inherited = {}
        with suppress(NotFoundError, DamagedRunError):
            stored = registry.report_of(self._store, "rmse")["protocol"]["options"]
            inherited = dict(TrainOptions.model_validate(stored))
        own = {name: value for name, value in self._job.options if name in self._given}
        return replace(self._job, options=TrainOptions(**inherited | own))

    def _give_back(self, lease: Lease, outcome: Outcome | None) -> None:
        """An outcome waits for the database to come back. Without one, the lease may just lapse."""
        if outcome:
            self._say(
                f"Training failed. {outcome.message}"
                if outcome.result == "failed"
                else outcome.message
            )
        while True:
            try:
                return lease.give_back(outcome)
            except UnavailableError as error:
                if outcome is None:
                    return None
                self._say(f"Waiting. {error}")
                time.sleep(self._pause)

    def _say(self, message: str) -> None:
        """Log the message, unless it is the last one again."""
        if message != self._said:
            _logger.info(message)
        self._said = message


def next_time(last: LastJob, every: float) -> float:
    """When the job after this one may start."""
    if not last.failures:
        return last.started + every
    retry = last.ended + FIRST_RETRY * 2.0 ** min(last.failures - 1, 30)
    return min(last.started + every, retry)


def _work(db: str, job: Job, pipe: Connection[Outcome, None]) -> None:
    """Run the job at a low priority on half of the cores, and send its outcome."""
    if hasattr(os, "nice"):
        os.nice(NICENESS)  # Before any thread starts, since each has a priority of its own.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the trainer too, which ends us.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        from joblib import cpu_count

        with Store(db) as store:
            run, _ = job.run(store, quietly, threads=max(cpu_count() // 2, 1))
            pipe.send(outcome_of_run(store, run))
    except Exception as error:
        if not isinstance(error, StarcastError):
            traceback.print_exc()
        pipe.send(outcome_of_error(error))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
