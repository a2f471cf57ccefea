"""Sources whose values have types: Parquet, workbooks, queries and data frames."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice, starmap
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from starcast_core.errors import InputError
from starcast_core.store import Store
from starcast_training.ingest.reading import files, grid
from starcast_training.ingest.reading.cells import text_of, texts_of, texts_of_values
from starcast_training.ingest.reading.columns import ColumnFinder
from starcast_training.ingest.reading.table import BLOCK_ROWS, Block, Table

MAX_WORKBOOK = 2**30


def _from_batches(label: str, batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
    """The blocks of Arrow's batches, with rows numbered from 1."""
    first = 1
    try:
        for batch in filter(len, batches):
            yield Block(np.arange(first, first + len(batch)), [*map(texts_of, batch.columns)])
            first += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {label} after row {first - 1}: {error}") from None


def read_parquet(path: Path, label: str) -> Table:
    """Open a Parquet file, or a folder of parts, where a folder `name=value` gives a column."""
    from pyarrow import dataset

    if (path / "_delta_log").exists() or any(path.glob("../metadata/*.metadata.json")):
        raise InputError(
            f"{label} is a Delta or Iceberg table, whose files may hold deleted rows. Export it "
            "as plain Parquet."
        )
    parts = files.parts_in(path) if path.is_dir() else [path]
    folders = parts[0].relative_to(path).parent.parts
    keys = pa.schema([(name.partition("=")[0], pa.string()) for name in folders if "=" in name])
    try:
        whole = dataset.dataset(
            list(map(str, parts)),
            partitioning=dataset.partitioning(keys, flavor="hive"),
            partition_base_dir=str(path),
        )
        fragments = list(whole.get_fragments())
        unpacked = sum(group.total_byte_size for part in fragments for group in part.row_groups)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{label} is a truncated or damaged Parquet file: {error}") from None
    if len({frozenset(part.physical_schema.names) for part in fragments}) > 1:
        raise InputError(f"{label} holds Parquet files with different columns. Give one at a time.")
    files.check_unpacked(label, unpacked, sum(part.stat().st_size for part in parts))
    header = whole.schema.names

    def blocks(wanted: Sequence[int]) -> Iterator[Block]:
        names = [header[at] for at in wanted]
        return _from_batches(label, whole.to_batches(names, batch_size=BLOCK_ROWS))

    form = "Parquet" + f", in {len(parts):,} parts" * (len(parts) > 1)
    return Table(label, form, header, blocks, verbatim=True)


def read_frame(frame: Any) -> Table:
    """Open a pandas or Polars frame, an Arrow table, or a dict of columns."""
    label = "The table"
    if any(getattr(getattr(frame, "index", None), "names", ())):
        frame = frame.reset_index(allow_duplicates=True)
    names = list(
        frame.column_names if isinstance(frame, pa.Table) else getattr(frame, "columns", frame)
    )

    def blocks(wanted: Sequence[int]) -> Iterator[Block]:
        columns = {str(at): _arrow(frame[names[at]]) for at in wanted}
        return _from_batches(label, pa.table(columns).to_batches(BLOCK_ROWS))

    return Table(label, "a data frame", [str(name) for name in names], blocks)


def _arrow(column: Any) -> pa.Array:
    """A frame's column as an Arrow array: of text, if its values have several types."""
    if isinstance(column, pa.ChunkedArray):
        return column
    try:
        return pa.array(column, from_pandas=True)
    except pa.ArrowException, OverflowError:  # It holds values of several types.
        cells = column.astype(object).where(column.notna()) if hasattr(column, "notna") else column
        return texts_of_values(list(cells))


def _in_batches(rows: Iterable[Sequence[Any]]) -> Iterator[tuple[range, list[Sequence[Any]]]]:
    """Some rows at a time, with their numbers from 1."""
    pending, first = iter(rows), 1
    while batch := list(islice(pending, BLOCK_ROWS // 10)):
        yield range(first, first + len(batch)), batch
        first += len(batch)


@contextmanager
def read_workbook(
    path: Path, label: str, sheet: str | None, finder: ColumnFinder
) -> Iterator[Table]:
    """Open the named sheet of an xlsx file, or else its only sheet with any rows."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    files.check_unpacked(label, unpacked, path.stat().st_size, MAX_WORKBOOK)

    def rows(page: Any) -> Iterator[Any]:
        page.reset_dimensions()  # Some writers state them wrongly, which would drop rows.
        with _workbook_errors(label):
            yield from page.iter_rows(values_only=True)

    with path.open("rb") as file:
        with _workbook_errors(label):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            filled = {page.title: page for page in book.worksheets if any(map(any, rows(page)))}
            if sheet not in filled and (sheet or len(filled) != 1):
                names = ", ".join(filled) or "none with any rows"
                raise InputError(
                    f"{label} has these sheets: {names}. Choose one with {finder.flag('sheet')}."
                )
            page = filled[sheet or next(iter(filled))]
            texts = ([*map(text_of, row)] for row in rows(page))
            cells = starmap(grid.Rows.of, _in_batches(texts))
            yield grid.table_of(label, f"xlsx, sheet {page.title}", "row", cells, finder, {})


@contextmanager
def _workbook_errors(label: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
        raise InputError(f"{label} is a damaged workbook: {error}") from None


@contextmanager
def read_query(url: str, query: str) -> Iterator[Table]:
    """Open the result of a query, which runs in a transaction that cannot write."""
    with Store(url, migrate=False) as database:
        if database.is_sqlite and not database.path.is_file():
            raise InputError(f"There is no database at {database}.")
        with database.reading() as connection:
            if database.is_sqlite:
                connection.exec_driver_sql("PRAGMA query_only = ON")
            streaming = connection.execution_options(yield_per=BLOCK_ROWS, no_parameters=True)
            try:
                result = streaming.exec_driver_sql(query)
                header = list(result.keys())
            except sa.exc.ResourceClosedError:
                raise InputError("The query must be a SELECT.") from None

            def blocks(wanted: Sequence[int]) -> Iterator[Block]:
                for numbers, rows in _in_batches(result.columns(*wanted)):
                    yield Block(numbers, [*map(texts_of_values, zip(*rows, strict=True))])

            yield Table("The query", "SQL", header, blocks)
