"""Many rows in one call to the driver, each way.

A call for each row is slow, and in a busy worker each also waits its turn for the interpreter.
"""

from collections.abc import Iterable, Iterator, Sequence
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
    replacing = _on_conflict(table, "excluded.{0}") + f" WHERE {where or 'TRUE'}"
    for batch in batches(rows):
        source, parameters = _as_query(connection, table.c, batch)
        if where and connection.dialect.name == "sqlite":
            # This cannot fail half-way, so SQLite need not first copy each page that it touches.
            adding = f"INSERT OR IGNORE {_into(table)} {source}"
            if connection.exec_driver_sql(adding, parameters).rowcount == len(batch):
                continue
        connection.exec_driver_sql(f"INSERT {_into(table)} {source} {replacing}", parameters)


def add(connection: sa.Connection, table: sa.Table, rows: Sequence[Sequence[Any]]) -> None:
    """`upsert`, but a row's numbers are added to those of a stored row with its key."""
    adding = _on_conflict(table, table.name + ".{0} + excluded.{0}")
    for batch in batches(rows):
        source, parameters = _as_query(connection, table.c, batch)
        connection.exec_driver_sql(f"INSERT {_into(table)} {source} {adding}", parameters)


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
    connection: sa.Connection, table: sa.Table, keys: Sequence[Sequence[Any]], where: str = "TRUE"
) -> list[list[Any]]:
    """`select` the whole rows that have these distinct primary keys, and meet `where`."""
    columns = table.primary_key.columns
    names, found = ", ".join(f"given_{column.name}" for column in columns), []
    is_given = " AND ".join(f"{column.name} = given_{column.name}" for column in columns)
    # Either way each key is looked up, and the planner cannot choose to scan the table.
    looked_up = f"{table.name} WHERE {is_given} AND {where}"
    if connection.dialect.name != "sqlite":
        looked_up = f"LATERAL (SELECT * FROM {looked_up} LIMIT 1) AS stored"
    for batch in batches(keys):
        source, parameters = _as_query(connection, columns, batch)
        given = f"(WITH given ({names}) AS ({source}) SELECT * FROM given) AS given"
        rest = f"FROM {given} CROSS JOIN {looked_up}"
        found += select(connection, ", ".join(table.c.keys()), rest, *parameters)
    return found


def _into(table: sa.Table) -> str:
    return f"INTO {table.name} ({', '.join(table.c.keys())})"


def _on_conflict(table: sa.Table, new_value: str) -> str:
    """The clause that sets each column outside the key to `new_value`, where {0} is its name."""
    keys = ", ".join(table.primary_key.columns.keys())
    changes = (f"{c.name} = {new_value.format(c.name)}" for c in table.c if not c.primary_key)
    return f"ON CONFLICT ({keys}) DO UPDATE SET {', '.join(changes)}"


def _as_query(
    connection: sa.Connection, columns: Iterable[sa.Column[Any]], rows: Sequence[Sequence[Any]]
) -> tuple[str, tuple[Any, ...]]:
    """SQL that gives these rows, whose cells are for these columns, and its parameters."""
    if connection.dialect.name == "sqlite":
        marks = f"({', '.join('?' * len(rows[0]))})"
        return f"VALUES {', '.join([marks] * len(rows))}", tuple(chain.from_iterable(rows))
    types = (column.type.compile(connection.dialect) for column in columns)
    cells = ", ".join(f"(cells->>{at})::{kind}" for at, kind in enumerate(types))
    source = f"SELECT {cells} FROM jsonb_array_elements(%s::jsonb) AS cells"
    return source, (msgspec.json.encode(rows).decode(),)
