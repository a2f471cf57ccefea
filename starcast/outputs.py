"""Which files a command may write over."""

import gzip
import os
import re
import zlib
from collections.abc import Mapping
from pathlib import Path

from starcast_core.errors import InputError
from starcast_core.store import Store, sqlite

_OUR_RESULTS = re.compile(
    rb"""user_id,movie_id,rating,low,high\b
    | user_id,rank,movie_id,score,rating\b
    | user_id,movie_id,timestamp,fold,actual\b
    | model,(rmse|k,ndcg),difference,low,high,
    | (user_id|movie_id,title),bias(,factor_1\b|\r?\n)
    | "?(user|movie)_id"?,(.*,)?"?(line|row)"?,"?problem"?\r?\n
    | <!doctype\ html>""",
    re.VERBOSE | re.IGNORECASE,
)
"""How predictions, lists, evaluations, factors, bad rows and reports begin. All can be remade."""

_TABLE = re.compile(rb"[,;\t|\0]|::|\d +\d")
"""Any delimiter that we read, or a byte of a binary format."""

_BEGINNING = 4096
"""Bytes of a file that are looked at."""


def for_export(store: Store, path: Path) -> Path:
    """The path, or InputError if it is a database. An export is meant to replace an older table."""
    _beginning_unless_database(store, path)
    return path


def for_result(store: Store, path: Path, *sources: object) -> Path:
    """The path, if a result made from `sources` may replace it. Otherwise raise InputError.

    It may replace an earlier result, but not its own source, a database or any other table.
    """
    inputs = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    if path.is_file() and any(_is_same(path, source) for source in inputs):
        raise InputError(f"{path} is the input too. Choose another file to write.")
    beginning = _beginning_unless_database(store, path)
    is_page = path.suffix.lower() in (".html", ".htm")
    if _TABLE.search(beginning) and not (is_page or _OUR_RESULTS.match(beginning)):
        raise InputError(
            f"{path} holds other data, which this would replace. Choose another file to write, or "
            "delete that one first."
        )
    return path


def for_tables(store: Store, paths: Mapping[str, Path | None], *sources: object) -> dict[str, Path]:
    """`for_result` for each table that has a path, so that a long job is not in vain."""
    from starcast_training.ingest.writing import check_writable

    targets = {name: for_result(store, path, *sources) for name, path in paths.items() if path}
    require_distinct(targets)
    for path in targets.values():
        check_writable(path)
    return targets


def require_distinct(targets: Mapping[str, Path]) -> None:
    """Raise InputError if two of these tables, by name, would be written to one file."""
    files = [path.resolve() for path in targets.values() if not path.is_char_device()]
    if len(set(files)) < len(files):
        raise InputError(f"The {' and the '.join(targets)} need a file each.")


def for_bad_rows(path: Path) -> dict[str, Path]:
    """The file for each table's bad rows: `x-movies.csv` for movies, if the source has `x.csv`."""

    def beside(subject: str) -> Path:
        if path.exists() and not path.is_file():
            return path
        return path.with_name(re.sub(r"(?=(\.csv)?(\.\w+)?$)", f"-{subject}", path.name, count=1))

    return {"source": path, "movies": beside("movies"), "users": beside("users")}


def _is_same(path: Path, source: Path) -> bool:
    return path.resolve() == source.expanduser().resolve()


def _beginning_unless_database(store: Store, path: Path) -> bytes:
    if store.owns(path):  # Before any read: closing the file would release SQLite's locks on it.
        raise InputError(f"{path} is the store itself. Choose another file to write.")
    if (beginning := _beginning(path)).startswith(sqlite.HEADER):
        raise InputError(f"{path} is a database. Choose another file to write.")
    return beginning


def _beginning(path: Path) -> bytes:
    """A file's first bytes, unpacked, or a Parquet file's header as CSV. Empty if there is none."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        beginning = file.read(_BEGINNING)
    try:
        if beginning.startswith(b"\x1f\x8b"):
            with gzip.open(path) as packed:
                return packed.read(_BEGINNING)
        if beginning.startswith(b"PAR1"):
            from pyarrow import parquet

            return ",".join(parquet.read_schema(path).names).encode() + b"\n"
    except OSError, EOFError, ValueError, zlib.error:
        pass
    return beginning
