"""The log of live changes, which every worker lays over its run.

A change is logged only if it took effect, so replaying the log needs no rule of precedence. A
posted event takes a number too, but is not copied here: it keeps the number in its own row.
"""

from collections.abc import Sequence

import msgspec
import sqlalchemy as sa

from starcast_core.data.changes import Change, Erased, MovieEdited, Rated, UserEdited
from starcast_core.store import bulk, tables

_KINDS: dict[str, type[Change]] = {
    "rated": Rated,
    "erased": Erased,
    "movie": MovieEdited,
    "user": UserEdited,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_DECODERS = {name: msgspec.json.Decoder(kind) for name, kind in _KINDS.items()}


def take_numbers(connection: sa.Connection, count: int) -> range:
    """The log's next numbers. The counter stays locked until commit, so they commit in order."""
    advance = f"UPDATE starcast_state SET sequence = sequence + {count} RETURNING sequence"
    last = connection.exec_driver_sql(advance).scalar_one()
    return range(last - count + 1, last + 1)


def append(connection: sa.Connection, changes: Sequence[Change]) -> None:
    """Add the changes to the log, with the next numbers."""
    if not changes:
        return
    rows = [
        (
            number,
            _NAMES[type(change)],
            change.user_id if isinstance(change, Rated | UserEdited) else None,
            msgspec.json.encode(change).decode(),
        )
        for number, change in zip(take_numbers(connection, len(changes)), changes, strict=True)
    ]
    bulk.upsert(connection, tables.changes, rows)


def read(connection: sa.Connection, after: int, up_to: int) -> list[Change]:
    """The changes whose numbers lie above `after`, and no higher than `up_to`, in order."""
    rest = f"FROM starcast_changes WHERE sequence > {after} AND sequence <= {up_to}"
    rows = sorted(bulk.select(connection, "sequence, kind, body", rest))
    return [_DECODERS[kind].decode(body) for _, kind, body in rows]


def erasures_after(connection: sa.Connection, sequence: int) -> set[str]:
    """The `erasure_key` of each user who was erased after the change numbered `sequence`."""
    column = tables.changes.c
    query = sa.select(column.body).where(column.sequence > sequence, column.kind == "erased")
    return {msgspec.json.decode(body, type=Erased).key for body in connection.scalars(query)}
