"""Handing all the rows of an import to the database, in the quickest way that each has."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from pyarrow import csv

from starcast_core.arrays import Array
from starcast_core.data.times import NO_TIME
from starcast_core.progress import Progress
from starcast_training.ingest.reading.ids import EncodedColumn

_BATCH = 100_000
_STATEMENT_ROWS = 200
"""Rows in one SQLite statement. Running one for each row takes far longer."""


class Incoming:
    """Rows for a table, as its columns by name. In a column that may be null, NO_TIME is null."""

    def __init__(
        self, table: sa.Table, columns: Mapping[str, EncodedColumn | Array], progress: Progress
    ) -> None:
        self._table, self._columns, self._progress = table, columns, progress
        self.names = ", ".join(columns)

    def __len__(self) -> int:
        return len(self._columns["timestamp"])

    def fill(self, connection: sa.Connection, step: str) -> None:
        """Store the rows in the table, which is empty, and which no one else is writing to."""
        if connection.dialect.name == "sqlite":
            self._run_on_rows(
                connection, f"INSERT INTO {self._table.name} ({self.names}) {{}}", step
            )
        else:
            self._copy(connection, self._table.name, step)

    def run(self, connection: sa.Connection, statement: str, step: str) -> None:
        """Run a statement whose `{}` is a query of the rows, or of some of them at a time."""
        if connection.dialect.name == "sqlite":
            return self._run_on_rows(connection, statement, step)
        connection.exec_driver_sql(
            f"CREATE TEMPORARY TABLE starcast_incoming AS SELECT {self.names} "
            f"FROM {self._table.name} LIMIT 0"
        )
        self._copy(connection, "starcast_incoming", step)
        connection.exec_driver_sql("ANALYZE starcast_incoming")
        connection.exec_driver_sql(statement.format("TABLE starcast_incoming"))
        connection.exec_driver_sql("DROP TABLE starcast_incoming")
        return None

    def _batches(self, step: str) -> Iterator[slice]:
        """Slices that cover all the rows, with the progress told of each."""
        for start in range(0, len(self), _BATCH):
            self._progress(step, start, len(self))
            yield slice(start, min(start + _BATCH, len(self)))

    def _nulls(self, name: str, values: Array) -> Array | None:
        return values == NO_TIME if self._table.c[name].nullable else None

    def _run_on_rows(self, connection: sa.Connection, statement: str, step: str) -> None:
        width = len(self._columns)

        def taking(rows: int) -> str:
            return statement.format("VALUES " + ", ".join([f"({', '.join('?' * width)})"] * rows))

        driver: Any = connection.connection.driver_connection
        objects = {
            name: column.texts.to_numpy(zero_copy_only=False).astype(object)
            for name, column in self._columns.items()
            if isinstance(column, EncodedColumn)
        }
        for rows in self._batches(step):
            cells = np.empty((rows.stop - rows.start, width), object)
            for at, (name, column) in enumerate(self._columns.items()):
                if isinstance(column, EncodedColumn):
                    cells[:, at] = objects[name][column.codes[rows]]
                else:
                    cells[:, at] = column[rows]
                    if (nulls := self._nulls(name, column[rows])) is not None:
                        cells[nulls, at] = None
            whole = len(cells) - len(cells) % _STATEMENT_ROWS
            together = cells[:whole].reshape(-1, width * _STATEMENT_ROWS).tolist()
            driver.executemany(taking(_STATEMENT_ROWS), together)
            driver.executemany(taking(1), cells[whole:].tolist())

    def _copy(self, connection: sa.Connection, table: str, step: str) -> None:
        driver: Any = connection.connection.driver_connection
        with driver.cursor().copy(f"COPY {table} ({self.names}) FROM STDIN (FORMAT csv)") as copy:
            for rows in self._batches(step):
                columns = {
                    name: column.texts.take(column.codes[rows])
                    if isinstance(column, EncodedColumn)
                    else pa.array(column[rows], mask=self._nulls(name, column[rows]))
                    for name, column in self._columns.items()
                }
                text = pa.BufferOutputStream()
                csv.write_csv(pa.table(columns), text, csv.WriteOptions(include_header=False))
                copy.write(memoryview(text.getvalue()))
