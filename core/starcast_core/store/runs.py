"""Saving, listing, activating and pruning runs."""

import mmap
import tempfile
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from starcast_core.changes import erased_among
from starcast_core.errors import DamagedRunError, NotFoundError, UnavailableError
from starcast_core.run import Run
from starcast_core.store import blanking, log, packing, parts, tables
from starcast_core.store.database import Store
from starcast_core.store.state import read_state
from starcast_core.times import now

REPORTS = ("rmse", "ranking", "exploration")
NO_RUN = "There is no trained run yet. Run `starcast import FILE`, then `starcast train`."
NONE_ACTIVE = (
    "No run is active. Choose one of `starcast runs list` with `starcast runs activate N`."
)


class RunInfo(NamedTuple):
    id: int
    token: str
    created: int
    sequence: int
    """The last live change that the run took in."""
    format: int
    size: int
    was_active: bool = False
    """Whether it is, or ever was, the active run. No other is served when that one is damaged."""
    held_back: str | None = None
    """Why `train` did not activate it."""

    @property
    def chunks(self) -> range:
        return packing.chunks_under(0, self.size)


def stored(connection: sa.Connection) -> list[RunInfo]:
    """Newest first."""
    rows = connection.execute(sa.select(tables.runs).order_by(tables.runs.c.id.desc()))
    return [RunInfo(*row) for row in rows]


def find(connection: sa.Connection, run: int | None = None) -> RunInfo:
    """That run, or else the active one."""
    wanted = read_state(connection).active_run if run is None else run
    runs = {info.id: info for info in stored(connection)}
    if not runs or wanted is None:
        raise NotFoundError(NONE_ACTIVE if runs else NO_RUN)
    if wanted not in runs:
        raise NotFoundError(f"There is no run {wanted}. Kept: {', '.join(map(str, runs))}.")
    return runs[wanted]


def servable(kept: list[RunInfo], active: int | None, present: str | None = None) -> list[RunInfo]:
    """The active run, the one whose token is `present`, and the others that have been active."""
    once_active = [info for info in kept if info.was_active or info.id == active]
    return sorted(once_active, key=lambda info: (info.id != active, info.token != present))


def manifest(connection: sa.Connection, info: RunInfo) -> bytes:
    if info.format > packing.FORMAT:
        raise DamagedRunError(f"Run {info.id} was written by a newer Starcast. Upgrade to use it.")
    return parts.document(connection, info.id, parts.MANIFEST)


def document(connection: sa.Connection, info: RunInfo, name: str) -> dict[str, Any]:
    """One of a run's REPORTS."""
    body: dict[str, Any] = msgspec.json.decode(parts.document(connection, info.id, name))
    return body | {"run": info.id}


def report(store: Store, name: str, run: int | None = None) -> dict[str, Any]:
    with store.reading(live=True) as connection:
        return document(connection, find(connection, run), name)


class RunSummary(NamedTuple):
    """`rmse` and `ranking` are the run's reports, or None if they are damaged."""

    info: RunInfo
    active: bool
    rmse: dict[str, Any] | None
    ranking: dict[str, Any] | None


def history(store: Store) -> list[RunSummary]:
    """Newest first."""
    summaries = []
    with store.reading(live=True) as connection:
        active = read_state(connection).active_run
        for info in stored(connection):
            try:
                rmse, ranking = (document(connection, info, name) for name in ("rmse", "ranking"))
                summaries.append(RunSummary(info, info.id == active, rmse, ranking))
            except DamagedRunError:
                summaries.append(RunSummary(info, info.id == active, None, None))
    return summaries


def save(store: Store, run: Run, sequence: int, reports: Mapping[str, bytes]) -> RunInfo:
    """Store a run that took in the changes up to `sequence`. It is not yet active."""
    packed = packing.Packed(run)
    with store.writing(exclusive=True) as connection:
        if sequence < read_state(connection).log_floor:
            raise UnavailableError(
                "The store was emptied or restored, or newer runs replaced all others, while this "
                "one was training. It was not saved: train again."
            )
        number = max((info.id for info in stored(connection)), default=0) + 1
        info = RunInfo(number, uuid.uuid4().hex, now(), sequence, packing.FORMAT, packed.size)
        connection.execute(sa.insert(tables.runs), info._asdict())
        parts.write(connection, number, parts.IMAGE, packed.chunks())
        for name, body in {parts.MANIFEST: packed.manifest, **reports}.items():
            parts.write(connection, number, name, [body])
        if keys := log.erasures_after(connection, sequence):
            erased = erased_among(run.users.ids.tolist(), keys)
            blanking.blank(connection, number, packed.size, erased)
    return info


def load(connection: sa.Connection, info: RunInfo) -> Run:
    """A private copy of a stored run, mapped from a file with no name."""
    described = manifest(connection, info)
    with tempfile.TemporaryFile() as file:
        for _, data in parts.read(connection, info.id, parts.IMAGE, info.chunks):
            file.write(data)
        file.flush()
        return packing.unpack(described, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def verify(store: Store, run: int) -> RunInfo:
    """Read a run back as a server would. Raises DamagedRunError if one could not serve it."""
    with store.reading() as connection:
        info = find(connection, run)
        packing.unpack(manifest(connection, info), mmap.mmap(-1, info.size))
        for name in REPORTS:
            document(connection, info, name)
        for _ in parts.read(connection, run, parts.IMAGE, info.chunks):
            pass
    return info


def activate(store: Store, verified: RunInfo, *, unless_newer: bool = False) -> None:
    """Serve this run from now on. With `unless_newer`, a newer active run stays as it is."""
    with store.writing(exclusive=True) as connection:
        if not (unless_newer and (read_state(connection).active_run or 0) > verified.id):
            _update(connection, verified, was_active=True, held_back=None)
            connection.execute(sa.update(tables.state).values(active_run=verified.id))


def hold_back(store: Store, info: RunInfo, reason: str) -> None:
    with store.writing(exclusive=True) as connection:
        _update(connection, info, held_back=reason)


def prune(store: Store, keep: int) -> list[int]:
    """Delete all runs but the newest `keep` and the active one. Return those deleted."""
    with store.writing(exclusive=True) as connection:
        runs, active = stored(connection), read_state(connection).active_run
        gone = [info.id for info in runs[max(keep, 1) :] if info.id != active]
        if gone:
            floor = min(info.sequence for info in runs if info.id not in gone)
            for column in tables.run_parts.c.run_id, tables.runs.c.id:
                connection.execute(sa.delete(column.table).where(column.in_(gone)))
            connection.execute(sa.delete(tables.changes).where(tables.changes.c.sequence <= floor))
            connection.execute(sa.update(tables.state).values(log_floor=floor))
    return gone


def _update(connection: sa.Connection, info: RunInfo, **values: Any) -> None:
    update = sa.update(tables.runs).where(tables.runs.c.token == info.token).values(values)
    if not connection.execute(update).rowcount:
        raise NotFoundError(f"Run {info.id} has been deleted meanwhile.")
