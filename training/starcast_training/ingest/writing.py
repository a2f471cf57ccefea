"""Writing tables as CSV or Parquet."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from starcast_core.errors import InputError
from starcast_core.files import replacing

ROUNDED = r"\d[.,]\d+E\+\d+$"
"""A long number, as a spreadsheet shortens it."""

ERROR_CELL = r"#(?:N/A|(?:REF|VALUE|NUM|NULL|DIV/0|SPILL|CALC|ERROR)!|NAME\?)$"
"""What a spreadsheet shows for a formula that failed."""

_RISKY = rf"'*(?:[=+@\t\r＝＋－＠]|-.*[^\d]|-?\d+\.0+$|{ROUNDED}|{ERROR_CELL})"
"""Text that a spreadsheet would run, or that our reader would take for a mangled value.

It is written with an apostrophe in front, even if it already begins with one.
"""

_NOT_WRITTEN = (".xlsx", ".xls", ".json", ".jsonl", ".zip", ".feather", ".arrow", ".orc", ".avro")
"""Endings that promise a format which we do not write."""


def escape(texts: pa.Array) -> pa.Array:
    """The texts, with an apostrophe before each that is `_RISKY`."""
    return pc.replace_substring_regex(texts, f"(?s)^({_RISKY})", r"'\1")


def unescape(texts: pa.Array) -> pa.Array:
    """The inverse of `escape`."""
    return pc.replace_substring_regex(texts, f"(?s)^'({_RISKY})", r"\1")


def check_writable(path: Path) -> None:
    """Raise InputError if the path names a format that we do not write, or no place for a file."""
    if path.suffix.lower() in _NOT_WRITTEN:
        raise InputError(f"We write .csv, .csv.gz and .parquet files, not {path.suffix}.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: it is a folder, or is in none that exists.")


def write_table(path: Path, tables: Iterable[pa.Table]) -> int:
    """Write one table or more, all of one schema, to a file. Return the number of rows.

    The path's ending chooses the format: Parquet, gzipped CSV, or else CSV.
    """
    check_writable(path)
    pending, count = iter(tables), 0
    first = next(pending)
    with replacing(path) as file, _writer(path, file, first.schema) as writer:
        for table in chain([first], pending):
            writer.write_table(table)
            count += len(table)
    return count


@contextmanager
def _writer(path: Path, file: BinaryIO, schema: pa.Schema) -> Iterator[Any]:
    """An object whose `write_table` appends a table to the file, in the path's format."""
    if path.suffix.lower() == ".parquet":
        from pyarrow import parquet

        with parquet.ParquetWriter(file, schema) as writer:
            yield writer
    else:
        packed = path.suffix.lower() == ".gz"
        with gzip.GzipFile("", "wb", 4, file, mtime=0) if packed else nullcontext(file) as stream:
            writer = _CsvWriter(stream)
            writer.write_table(pa.table({name: [name] for name in schema.names}))
            yield writer


class _CsvWriter:
    """Writes rows with their text escaped, and quoted only in tables that need it.

    The items of a list have bars between them.
    """

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write_table(self, table: pa.Table) -> None:
        quoting = "none"
        for at, column in enumerate(table.columns):
            if pa.types.is_list(column.type):
                column = pc.binary_join(column.cast(pa.list_(pa.string())), "|")
            if pa.types.is_string(column.type):
                coded = column.combine_chunks().dictionary_encode()
                texts = escape(coded.dictionary)
                if pc.any(pc.match_substring_regex(texts, '[",;\t\r\n]')).as_py():
                    quoting = "needed"
                table = table.set_column(at, table.field(at).name, texts.take(coded.indices))
        options = csv.WriteOptions(include_header=False, quoting_style=quoting, batch_size=8192)
        csv.write_csv(table, self._stream, options)
