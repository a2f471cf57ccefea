"""The log of live changes, which every worker lays over its run.

A change is logged only if it took effect, so replaying the log needs no rule of precedence.
"""

from collections.abc import Sequence

import msgspec
import sqlalchemy as sa

from starcast_core.data.catalogue import Movie
from starcast_core.data.changes import Change, Erased, Rated
from starcast_core.store import tables

_KINDS: dict[str, type[Change]] = {"rated": Rated, "erased": Erased, "movie": Movie}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_DECODERS = {name: msgspec.json.Decoder(kind) for name, kind in _KINDS.items()}

_ADVANCE = (
    sa.update(tables.state)
    .values(sequence=tables.state.c.sequence + sa.bindparam("count"))
    .returning(tables.state.c.sequence)
)
_AFTER = (
    sa.select(tables.changes.c.sequence, tables.changes.c.kind, tables.changes.c.body)
    .where(tables.changes.c.sequence > sa.bindparam("after"))
    .order_by(tables.changes.c.sequence)
    .limit(sa.bindparam("limit", type_=sa.Integer))
)


def append(connection: sa.Connection, changes: Sequence[Change]) -> None:
    """Add the changes to the log, with the next numbers.

    The counter stays locked until the transaction commits, so numbers commit in order.
    """
    if not changes:
        return
    last = connection.execute(_ADVANCE, {"count": len(changes)}).scalar_one()
    rows = [
        {
            "sequence": sequence,
            "kind": _NAMES[type(change)],
            "user_id": change.user_id if isinstance(change, Rated) else None,
            "body": msgspec.json.encode(change).decode(),
        }
        for sequence, change in enumerate(changes, last - len(changes) + 1)
    ]
    connection.execute(sa.insert(tables.changes), rows)


def read(connection: sa.Connection, after: int, limit: int) -> tuple[list[Change], int]:
    """Up to `limit` changes with numbers above `after`, in order, and the last number read."""
    rows = connection.execute(_AFTER, {"after": after, "limit": limit}).all()
    return [_DECODERS[kind].decode(body) for _, kind, body in rows], rows[-1][0] if rows else after


def erasures_after(connection: sa.Connection, sequence: int) -> set[str]:
    """The `erasure_key` of each user who was erased after the change numbered `sequence`."""
    column = tables.changes.c
    query = sa.select(column.body).where(column.sequence > sequence, column.kind == "erased")
    return {msgspec.json.decode(body, type=Erased).key for body in connection.scalars(query)}
