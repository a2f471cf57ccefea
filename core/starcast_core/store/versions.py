"""Telling whether the store's data has changed since a run was trained."""

from typing import NamedTuple

import sqlalchemy as sa

from starcast_core.store import bulk, tables
from starcast_core.store.state import read_state


class DataVersion(NamedTuple):
    """While this stays the same, so does all that a run is trained on."""

    sequence: int
    """The number of the latest live change."""
    imports: int
    """How many changes were made in bulk, which the log does not hold: imports and prunings."""


def read_version(connection: sa.Connection) -> DataVersion:
    imports = connection.scalar(sa.select(tables.imports.c["count"]))
    return DataVersion(read_state(connection).sequence, imports or 0)


def count_import(connection: sa.Connection) -> None:
    """Call this in an exclusive transaction that changes data without logging it.

    The count is not part of the state, which an import must not lock once it has locked ratings.
    """
    bulk.add(connection, tables.imports, [(1, 1)])
