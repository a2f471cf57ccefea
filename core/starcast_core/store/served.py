"""How many lists each run has served, and to which users.

A worker appends one small row for all that it served in the last moments, and now and then merges
the rows. The caller of each function that writes has locked the state.
"""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple, Self

import numpy as np
import sqlalchemy as sa

from starcast_core.data.list_ids import Origin
from starcast_core.data.user_sketch import HASH, UserSketch
from starcast_core.store import tables

_MAX_ROWS = 100
"""Of one origin, before they are merged."""

_COLUMN = tables.served.c


class Served(NamedTuple):
    """A number of lists, and the users who got them."""

    lists: int
    users: UserSketch

    @classmethod
    def total(cls, parts: Collection[Served]) -> Self:
        return cls(sum(own.lists for own in parts), UserSketch.union(own.users for own in parts))


def append(connection: sa.Connection, origin: Origin, served: Served) -> None:
    """Add to the counts of this origin."""
    row = {"id": uuid.uuid4().hex, "run_id": origin.run, "trial_id": origin.trial}
    users = {"ceiling": served.users.ceiling, "hashes": served.users.hashes.tobytes()}
    connection.execute(sa.insert(tables.served), row | users | {"lists": served.lists})


def merge_if_many(connection: sa.Connection, origin: Origin) -> None:
    """Replace the origin's rows with one, if they have grown many."""
    is_own = (_COLUMN.run_id == origin.run) & (_COLUMN.trial_id == origin.trial)
    if connection.execute(sa.select(sa.func.count()).where(is_own)).scalar_one() > _MAX_ROWS:
        rows = connection.execute(sa.delete(tables.served).where(is_own).returning(tables.served))
        append(connection, origin, Served.total([*map(_served_in, rows)]))


def read(connection: sa.Connection) -> dict[Origin, Served]:
    """The counts of every origin that has any."""
    parts = defaultdict(list)
    for row in connection.execute(sa.select(tables.served)):
        parts[Origin(row.run_id, row.trial_id)].append(_served_in(row))
    return {origin: Served.total(own) for origin, own in parts.items()}


def forget(connection: sa.Connection, erasure_keys: Iterable[str]) -> None:
    """Take the users with these keys out of every row. The numbers of lists stay."""
    keys = list(erasure_keys)
    for row in connection.execute(sa.select(tables.served)).all():
        hashes = _served_in(row).users.without(keys).hashes.tobytes()
        if len(hashes) < len(row.hashes):
            update = sa.update(tables.served).where(_COLUMN.id == row.id)
            connection.execute(update.values(hashes=hashes))


def _served_in(row: sa.Row[*tuple[object, ...]]) -> Served:
    return Served(row.lists, UserSketch(np.frombuffer(row.hashes, HASH), row.ceiling))
