"""Opening any source as a table."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from starcast_core.errors import InputError
from starcast_core.options import ImportOptions, ReadOptions
from starcast_core.store import sqlite, urls
from starcast_training.ingest.reading import delimited, files, json_records, typed
from starcast_training.ingest.reading.columns import ColumnFinder
from starcast_training.ingest.reading.table import Table
from starcast_training.ingest.reading.text import TextFile

Source = Any
"""A path, a database's URL (with a query), a data frame, an Arrow table or a dict of columns."""


def options_for(subject: str, options: ImportOptions) -> ReadOptions:
    """The options that open the file of "movies", or of "users"."""
    own = {name: getattr(options, f"{subject}_{name}") for name in ("delimiter", "sheet", "query")}
    return ReadOptions(encoding=options.encoding, **own)


@contextmanager
def open_table(source: Source, options: ReadOptions, finder: ColumnFinder) -> Iterator[Table]:
    """Open the table in which `finder` is to find its columns. Raises InputError."""
    query_option = finder.flag("query")
    if not isinstance(source, str | os.PathLike):
        yield typed.read_frame(source)
    elif options.query:
        with typed.read_query(str(source), options.query) as table:
            yield table
    elif urls.is_connection_text(str(source)) and not Path(source).exists():
        raise InputError(f"To read from a database, give its URL and {query_option} 'SELECT ...'.")
    else:
        names = files.NAMES.get(finder.subject, files.RATINGS_NAMES)
        with (
            files.plain_file(Path(source).expanduser(), names) as (path, label),
            _open_by_format(path, label, options, finder) as table,
        ):
            yield table


def _open_by_format(
    path: Path, label: str, options: ReadOptions, finder: ColumnFinder
) -> AbstractContextManager[Table]:
    """Open an unpacked file with the reader for its format, which is told by its content.

    To add a format, write a function that returns a `Table`, and give it a branch here. If the
    format is compressed, that function must call `files.check_unpacked`.
    """
    if path.is_dir() or files.starts_with(path, files.PARQUET_MAGIC):
        return nullcontext(typed.read_parquet(path, label))
    if files.starts_with(path, sqlite.HEADER):
        raise InputError(f"{label} is a SQLite database. Add {finder.flag('query')} 'SELECT ...'.")
    if files.is_workbook(path):
        return typed.read_workbook(path, label, options.sheet, finder)
    text = TextFile(path, label, options.encoding)
    if json_records.is_json(text):
        return nullcontext(json_records.read_json(text, finder.describes))
    return nullcontext(delimited.read_delimited(text, options.delimiter, finder))
