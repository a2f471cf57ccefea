"""Sources whose values have types: Parquet, workbooks, queries and data frames."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from starcast_core.errors import InputError
from starcast_core.store import Store
from starcast_training.ingest.reading.files import check_unpacked
from starcast_training.ingest.reading.raw_table import BLOCK_ROWS, Block, RawTable

MAX_WORKBOOK = 2**30
_EXACT = 2**53
"""Past this, a float has lost the last digits of a whole number."""


def text_of(value: Any) -> str:
    """A value as the text that a CSV file would have for it. A missing one is empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        if value.is_integer():
            return str(int(value)) if abs(value) < _EXACT else f"{value:E}"
        return "" if value != value else str(value)
    if isinstance(value, list | tuple):
        return "|".join(map(str, value))
    return "" if value is None else str(value)


def _texts_of(column: pa.Array) -> pa.Array:
    """`text_of` for a whole Arrow column."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _texts_of(column.dictionary).take(column.indices)
    if pa.types.is_timestamp(kind):
        return column.cast(pa.timestamp(kind.unit)).cast(pa.string())  # That drops the zone: UTC.
    if pa.types.is_float64(kind):
        coded = column.dictionary_encode()
        texts = pa.array(map(text_of, coded.dictionary.to_pylist()), pa.string())
        return texts.take(coded.indices)
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return pa.array(map(text_of, column.to_pylist()), pa.string())
    return column.cast(pa.string())


def _from_batches(label: str, batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
    """The blocks of Arrow's batches, with rows numbered from 1."""
    first = 1
    try:
        for batch in batches:
            if len(batch):
                yield Block.of_columns(first, [_texts_of(column) for column in batch.columns])
            first += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {label} after row {first - 1}: {error}") from None


def read_parquet(path: Path, label: str) -> RawTable:
    """Open a Parquet file. Only the columns that are asked for are read."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(path)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{label} is a truncated or damaged Parquet file: {error}") from None
    header, groups = file.schema_arrow.names, range(file.num_row_groups)
    unpacked = sum(file.metadata.row_group(group).total_byte_size for group in groups)
    check_unpacked(label, unpacked, path.stat().st_size)

    def blocks(wanted: Sequence[int]) -> Iterator[Block]:
        batches = file.iter_batches(BLOCK_ROWS, columns=[header[at] for at in wanted])
        return _from_batches(label, batches)

    return RawTable(label, "row", header, blocks, verbatim=True)


def read_frame(frame: Any) -> RawTable:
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

    return RawTable(label, "row", [str(name) for name in names], blocks)


def _arrow(column: Any) -> pa.Array:
    """A frame's column as an Arrow array: of text, if its values have several types."""
    if isinstance(column, pa.ChunkedArray):
        return column
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # It holds values of several types.
        cells = column.astype(object).where(column.notna()) if hasattr(column, "notna") else column
        return pa.array(map(text_of, cells), pa.string())


def _from_rows(rows: Iterable[Iterable[Any]]) -> Iterator[Block]:
    pending, first = iter(rows), 1
    while batch := [list(map(text_of, row)) for row in islice(pending, BLOCK_ROWS // 10)]:
        yield Block.of(range(first, first + len(batch)), batch)
        first += len(batch)


@contextmanager
def read_workbook(path: Path, label: str, sheet: str | None) -> Iterator[RawTable]:
    """Open the named sheet of an xlsx file, or else its only sheet with any rows."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_unpacked(label, unpacked, path.stat().st_size, MAX_WORKBOOK)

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
                raise InputError(f"{label} has these sheets: {names}. Choose one with --sheet.")
            page = filled[sheet or next(iter(filled))]
            yield RawTable(label, "row", None, lambda _: _from_rows(rows(page)))


@contextmanager
def _workbook_errors(label: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
        raise InputError(f"{label} is a damaged workbook: {error}") from None


@contextmanager
def read_query(url: str, query: str) -> Iterator[RawTable]:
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
                return _from_rows(result.columns(*wanted))

            yield RawTable("The query", "row", header, blocks)
