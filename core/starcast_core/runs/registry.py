"""The store's runs: saving, listing, loading, activating and pruning them."""

import mmap
import tempfile
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from starcast_core.data.changes import erased_among
from starcast_core.data.times import now
from starcast_core.errors import DamagedRunError, NotFoundError, UnavailableError
from starcast_core.runs import blanking, chunks, packing
from starcast_core.runs.run import Run
from starcast_core.runs.upgrades import FORMAT
from starcast_core.store import log, tables, trials
from starcast_core.store.database import Store
from starcast_core.store.state import has_ratings_or_events, read_state
from starcast_core.store.versions import DataVersion, read_version

REPORTS = ("rmse", "ranking", "exploration")
NO_RUN = "There is no trained run yet. Run `starcast import FILE`, then `starcast train`."
NONE_ACTIVE = (
    "No run is active. Choose one of `starcast runs list` with `starcast runs activate N`."
)


class RunInfo(NamedTuple):
    """A row of the table `starcast_runs`. `size` is that of the run's image, in bytes."""

    id: int
    token: str
    created: int
    sequence: int
    """The last live change that the run took in."""
    format: int
    size: int
    was_active: bool = False
    """Whether it is, or ever was, the active run. Only such runs stand in for a damaged one."""
    held_back: str | None = None
    """Why `train` did not activate it."""
    imports: int | None = None
    """With `sequence`, the `DataVersion` that it was trained on. None if that is not known."""

    @property
    def chunk_numbers(self) -> range:
        return packing.chunks_under(slice(0, self.size))


def list_runs(connection: sa.Connection) -> list[RunInfo]:
    """The kept runs, newest first."""
    rows = connection.execute(sa.select(tables.runs).order_by(tables.runs.c.id.desc()))
    return [RunInfo(*row) for row in rows]


def find(connection: sa.Connection, run: int | None = None) -> RunInfo:
    """The run with that id, or by default the active one. Raises NotFoundError."""
    wanted = read_state(connection).active_run if run is None else run
    runs = {info.id: info for info in list_runs(connection)}
    if not runs or wanted is None:
        raise NotFoundError(NONE_ACTIVE if runs else NO_RUN)
    if wanted not in runs:
        raise NotFoundError(f"There is no run {wanted}. Kept: {', '.join(map(str, runs))}.")
    return runs[wanted]


def servable(
    kept: list[RunInfo], active: int | None, served_token: str | None = None
) -> list[RunInfo]:
    """The runs that a server may answer from, in the order to try them.

    First is the active one, then the one with the `served_token`, which it is serving now, and
    then any other that has once been active.
    """
    once_active = [info for info in kept if info.was_active or info.id == active]
    return sorted(once_active, key=lambda info: (info.id != active, info.token != served_token))


def read_manifest(connection: sa.Connection, info: RunInfo) -> bytes:
    """The run's manifest. Raises DamagedRunError if it is damaged, or of a newer format."""
    if info.format > FORMAT:
        raise DamagedRunError(f"Run {info.id} was written by a newer Starcast. Upgrade to use it.")
    return chunks.read_document(connection, info.id, chunks.MANIFEST)


def read_report(connection: sa.Connection, info: RunInfo, name: str) -> dict[str, Any]:
    """One of a run's REPORTS, with the run's id added."""
    body: dict[str, Any] = msgspec.json.decode(chunks.read_document(connection, info.id, name))
    return body | {"run": info.id}


def report_of(store: Store, name: str, run: int | None = None) -> dict[str, Any]:
    """One of the REPORTS of that run, or by default of the active one."""
    with store.reading(live=True) as connection:
        return read_report(connection, find(connection, run), name)


class RunSummary(NamedTuple):
    """`rmse` and `ranking` are the run's reports, or None if they are damaged."""

    info: RunInfo
    active: bool
    rmse: dict[str, Any] | None
    ranking: dict[str, Any] | None


def summaries(store: Store) -> list[RunSummary]:
    """Of the kept runs, newest first."""
    found = []
    with store.reading(live=True) as connection:
        active = read_state(connection).active_run
        for info in list_runs(connection):
            try:
                rmse, ranking = (
                    read_report(connection, info, name) for name in ("rmse", "ranking")
                )
                found.append(RunSummary(info, info.id == active, rmse, ranking))
            except DamagedRunError:
                found.append(RunSummary(info, info.id == active, None, None))
    return found


def is_outdated(connection: sa.Connection, *, any_run_will_do: bool = False) -> bool:
    """Whether the store has data, and no run was trained on it as it is now.

    A run that is neither held back nor was ever active counts only if `any_run_will_do`, or while
    a trial keeps it from being activated.
    """
    version = read_version(connection)
    current = [info for info in list_runs(connection) if (info.sequence, info.imports) == version]
    if any(info.was_active or info.held_back for info in current):
        return False
    if current and (any_run_will_do or trials.present(connection)):
        return False
    return has_ratings_or_events(connection)


def save(store: Store, run: Run, version: DataVersion, reports: Mapping[str, bytes]) -> RunInfo:
    """Store a run that was trained on this version of the data. It is not yet active."""
    sequence, imports = version
    packed = packing.Packed(run)
    with store.writing(exclusive=True) as connection:
        if sequence < read_state(connection).log_floor:
            raise UnavailableError(
                "The store was emptied or restored, or newer runs replaced all others, while this "
                "one was training. It was not saved: train again."
            )
        number = max((info.id for info in list_runs(connection)), default=0) + 1
        info = RunInfo(
            number, uuid.uuid4().hex, now(), sequence, FORMAT, packed.size, imports=imports
        )
        connection.execute(sa.insert(tables.runs), info._asdict())
        chunks.write(connection, number, chunks.IMAGE, packed.chunks())
        for name, body in {chunks.MANIFEST: packed.manifest, **reports}.items():
            chunks.write(connection, number, name, [body])
        if keys := log.erasures_after(connection, sequence):
            erased = erased_among(run.users.ids.tolist(), keys)
            blanking.blank(connection, number, packed.size, erased)
    return info


def load(connection: sa.Connection, info: RunInfo) -> Run:
    """A private copy of a stored run, mapped from a temporary file. Servers use `CachedRun`."""
    manifest = read_manifest(connection, info)
    with tempfile.TemporaryFile() as file:
        for _, data in chunks.read(connection, info.id, chunks.IMAGE, info.chunk_numbers):
            file.write(data)
        file.flush()
        return packing.unpack(manifest, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def verify(store: Store, run: int) -> RunInfo:
    """Read a run back as a server would. Raises DamagedRunError if one could not serve it."""
    with store.reading() as connection:
        info = find(connection, run)
        packing.unpack(read_manifest(connection, info), mmap.mmap(-1, info.size))
        for name in REPORTS:
            read_report(connection, info, name)
        for _ in chunks.read(connection, run, chunks.IMAGE, info.chunk_numbers):
            pass
    return info


def activate(connection: sa.Connection, info: RunInfo) -> None:
    """Serve this run, which `verify` has passed. The transaction is exclusive, with no trial on."""
    _update(connection, info, was_active=True, held_back=None)
    connection.execute(sa.update(tables.state).values(active_run=info.id))


def hold_back(store: Store, info: RunInfo, reason: str) -> None:
    """Record why a run was not activated."""
    with store.writing(exclusive=True) as connection:
        _update(connection, info, held_back=reason)


def prune(store: Store, keep: int) -> list[int]:
    """Delete all runs but the newest `keep`, and those that are `_needed`. Return those deleted."""
    with store.writing(exclusive=True) as connection:
        runs = list_runs(connection)
        needed = _needed(connection, runs, keep)
        gone = [info.id for info in runs[max(keep, 1) :] if info.id not in needed]
        if gone:
            floor = min(info.sequence for info in runs if info.id not in gone)
            for column in tables.run_parts.c.run_id, tables.runs.c.id:
                connection.execute(sa.delete(column.table).where(column.in_(gone)))
            connection.execute(sa.delete(tables.changes).where(tables.changes.c.sequence <= floor))
            connection.execute(sa.update(tables.state).values(log_floor=floor))
            for table in tables.RUN_TABLES:  # Now that the state is locked.
                connection.execute(sa.delete(table).where(table.c.run_id.in_(gone)))
    return gone


def _needed(connection: sa.Connection, runs: list[RunInfo], keep: int) -> set[int | None]:
    """The runs that newer ones must not push out, however many of those are held back.

    They are the active run, the one on trial, the newest that was not held back and, unless only
    one is to be kept, the last to roll back to.
    """
    active, trial = read_state(connection).active_run, trials.present(connection)
    sound = [info.id for info in runs if not info.held_back]
    earlier = [info.id for info in runs if info.was_active and info.id != active and keep > 1]
    return {active, trial.run_id if trial else None, *sound[:1], *earlier[:1]}


def _update(connection: sa.Connection, info: RunInfo, **values: Any) -> None:
    update = sa.update(tables.runs).where(tables.runs.c.token == info.token).values(values)
    if not connection.execute(update).rowcount:
        raise NotFoundError(f"Run {info.id} has been deleted meanwhile.")
