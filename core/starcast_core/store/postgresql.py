"""Connections to a PostgreSQL server whose settings we did not choose, perhaps through a pooler.

Nothing lasts longer than a transaction: no prepared statement, session setting or session lock.
"""

import time
from collections.abc import Generator
from typing import Any

import psycopg
import sqlalchemy as sa

LIVE_SILENCE = 4
"""Seconds for which the server may be silent while a caller waits, beyond any wait for a lock."""

_SETTINGS = {
    "statement_timeout": "0",
    "lock_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "extra_float_digits": "1",  # Ratings come back to the last digit.
}
_DURABLE = (
    "SELECT set_config('synchronous_commit', 'on', true) "
    "WHERE current_setting('synchronous_commit') = 'off'"  # Any other value was chosen with care.
)


class SilentServerError(psycopg.OperationalError):
    """The server holds the connection open, and does not answer."""


class _Connection(psycopg.Connection[Any]):
    """A connection that gives up on a silent server, which TCP keepalives would not notice."""

    answer_within: float | None = 15
    """Seconds. Each transaction sets its own: this is for the first queries of a connection."""

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        watched = gen if self.answer_within is None else self._watch(gen, self.answer_within)
        return super().wait(watched, *args, **options)

    def _watch(self, steps: Generator[Any, Any, Any], seconds: float) -> Generator[Any, Any, Any]:
        """Pass on psycopg's steps, which it wakes ten times a second even if nothing has come."""
        heard = time.monotonic()
        try:
            step = next(steps)
            while True:
                if ready := (yield step):
                    heard = time.monotonic()
                elif time.monotonic() - heard > seconds:
                    self.pgconn.finish()
                    raise SilentServerError(f"it did not answer in {seconds} s")
                step = steps.send(ready)
        except StopIteration as finished:
            return finished.value


def configure(engine: sa.Engine) -> None:
    """Have the engine make `_Connection`s, which prepare no statements."""

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, args: Any, options: Any) -> _Connection:
        return _Connection.connect(*args, **options, prepare_threshold=None)


def begin_reading(connection: sa.Connection, *, live: bool, temporary_tables: bool) -> None:
    """Make the present transaction a snapshot. With `live`, a silent server is given up on."""
    mode = "REPEATABLE READ" if temporary_tables else "REPEATABLE READ READ ONLY"
    _begin(connection, mode, _SETTINGS, LIVE_SILENCE if live else None)


def begin_writing(connection: sa.Connection, *, lock_wait: int | None) -> None:
    """Make this transaction durable. It waits `lock_wait` seconds for a lock, or for ever."""
    if lock_wait is None:
        return _begin(connection, "READ COMMITTED", _SETTINGS, None, _DURABLE)
    # A worker that froze in the midst of a write must not keep the others out for ever.
    limits = {"lock_timeout": f"{lock_wait}s", "idle_in_transaction_session_timeout": "60s"}
    answer_within = lock_wait + LIVE_SILENCE
    return _begin(connection, "READ COMMITTED", _SETTINGS | limits, answer_within, _DURABLE)


def _begin(
    connection: sa.Connection,
    mode: str,
    settings: dict[str, str],
    answer_within: float | None,
    *more: str,
) -> None:
    """Set the isolation level and `settings`, and run any `more` statements, in one round trip."""
    driver: Any = connection.connection.driver_connection
    driver.answer_within = answer_within
    if driver.pgconn.server_version >= 170_000:
        settings = settings | {"transaction_timeout": "0"}
    statements = [f"SET LOCAL {name} = '{value}'" for name, value in settings.items()]
    connection.exec_driver_sql(
        "; ".join([f"SET TRANSACTION ISOLATION LEVEL {mode}", *statements, *more])
    )
