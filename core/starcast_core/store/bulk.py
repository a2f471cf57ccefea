"""Many rows in one call to the driver, each way.

A call for each row is slow, and in a busy worker each also waits its turn for the interpreter.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec
import sqlalchemy as sa

_AT_ONCE = 2000
"""Rows in one statement. SQLite takes 32,766 parameters."""


def batches[T](rows: Sequence[T]) -> Iterator[Sequence[T]]:
    """The rows in slices, each of which fits one statement."""
    return (rows[start : start + _AT_ONCE] for start in range(0, len(rows), _AT_ONCE))


def upsert(
    connection: sa.Connection, table: sa.Table, rows: Sequence[Sequence[Any]], where: str = ""
) -> None:
    """Insert rows that have every column, and no key twice. A JSON column's value is its text.

    Each replaces a stored row with its key. Give `where`, a condition for that, if few have one.
    Rows are written, and so locked, in their order.
    """
    target = f"INTO {table.name} ({', '.join(table.c.keys())})"
    keys = ", ".join(table.primary_key.columns.keys())
    changes = ", ".join(f"{c.name} = excluded.{c.name}" for c in table.c if not c.primary_key)
    replacing = f"ON CONFLICT ({keys}) DO UPDATE SET {changes} WHERE {where or 'TRUE'}"
    for batch in batches(rows):
        if connection.dialect.name == "sqlite":
            source = "VALUES " + ", ".join([f"({', '.join('?' * len(table.c))})"] * len(batch))
            parameters = tuple(chain.from_iterable(batch))
            # This cannot fail half-way, so SQLite need not first copy each page that it touches.
            adding = f"INSERT OR IGNORE {target} {source}"
            if where and connection.exec_driver_sql(adding, parameters).rowcount == len(batch):
                continue
        else:
            types = (column.type.compile(connection.dialect) for column in table.c)
            cells = (f"(cells->>{at})::{kind}" for at, kind in enumerate(types))
            source = f"SELECT {', '.join(cells)} FROM jsonb_array_elements(%s::jsonb) AS cells"
            parameters = (msgspec.json.encode(batch).decode(),)
        connection.exec_driver_sql(f"INSERT {target} {source} {replacing}", parameters)


def select(connection: sa.Connection, columns: str, rest: str, *parameters: Any) -> list[list[Any]]:
    """The rows of `SELECT columns rest`, as JSON would have them. `columns` are plain names."""
    row, rows = ("json_array", "json_group_array")
    if connection.dialect.name != "sqlite":
        row, rows = "json_build_array", "json_agg"
    query = f"SELECT CAST({rows}({row}({columns})) AS TEXT) FROM (SELECT {columns} {rest}) AS found"
    found: list[list[Any]] = msgspec.json.decode(
        connection.exec_driver_sql(query, parameters).scalar() or "[]"
    )
    return found


def select_by_key(
    connection: sa.Connection, table: sa.Table, keys: Sequence[str]
) -> list[list[Any]]:
    """`select` the whole rows that have these keys, in a table whose first column is its key."""
    names = table.c.keys()
    listed = "SELECT value FROM json_each(?)"
    if connection.dialect.name != "sqlite":
        listed = "SELECT unnest(ARRAY(SELECT json_array_elements_text(%s::json)))"
    rest = f"FROM {table.name} WHERE {names[0]} IN ({listed})"
    return [
        row
        for batch in batches(keys)
        for row in select(connection, ", ".join(names), rest, msgspec.json.encode(batch).decode())
    ]
