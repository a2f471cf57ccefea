"""Finding the table in a folder or an archive, and unpacking it within limits."""

import gzip
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import IO

from starcast_core.errors import InputError

MAX_UNPACKED = 32 * 2**30
MAX_RATIO = 200
"""Unpacked to packed size, once past ANY_RATIO bytes. Real tables stay under 30."""
ANY_RATIO = 64 * 2**20

RATINGS_NAMES = ("u.data", "*.inter", "ratings")
MOVIES_NAMES = ("*.item", "movies")
NAMES = {"movies": MOVIES_NAMES, "users": ("*.user", "users"), "events": ("*.inter", "events")}
"""Of the file to take from a folder or an archive, by its subject. For any other, RATINGS_NAMES."""

PARQUET_MAGIC = b"PAR1"
_MAX_NESTING = 2


def check_unpacked(name: str, unpacked: int, packed: int, most: int = MAX_UNPACKED) -> None:
    """Raise InputError if `packed` bytes unpack to more than the limits allow."""
    if unpacked > min(most, max(ANY_RATIO, MAX_RATIO * packed)):
        raise InputError(
            f"{name} unpacks to more than the limit: {most // 2**30} GB, or {MAX_RATIO} times its "
            "size. If it is a real table, unpack it to CSV yourself."
        )


def is_workbook(path: Path) -> bool:
    """Whether the file is an xlsx workbook, whatever its name."""
    if not starts_with(path, b"PK\x03\x04"):
        return False
    with zipfile.ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def has_movies(path: Path) -> bool:
    """Whether this is a folder or a zip with a movies file beside the ratings."""
    if path.is_dir():
        return bool(_named(_listing(path), MOVIES_NAMES))
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with zipfile.ZipFile(path) as archive:
        members = _members(archive)
    return len(members) > 1 and bool(_named(members, MOVIES_NAMES))


@contextmanager
def plain_file(path: Path, names: Sequence[str]) -> Iterator[tuple[Path, str]]:
    """The path of the table itself, unpacked and seekable, and what messages should call it.

    `path` may be a file, a gzip or zip archive, a folder or a pipe. `names` say which of several
    files to take. A folder that is one table, in Parquet parts, stays a folder.
    """
    label = str(path)
    with tempfile.TemporaryDirectory(prefix="starcast-") as scratch:
        try:
            if path.is_dir():
                path = _table_in(path, names)
                label = str(path)
            if not (path.is_file() or path.is_dir()):  # A pipe, or nothing at all.
                with path.open("rb") as pipe:
                    path = _copy(pipe, Path(scratch, "piped"), label, MAX_UNPACKED)
            size = path.stat().st_size
            for depth in range(_MAX_NESTING if path.is_file() else 0):
                target = Path(scratch, str(depth))
                if starts_with(path, b"\x1f\x8b"):
                    with gzip.open(path) as packed:
                        path = _copy(packed, target, label, size)
                elif starts_with(path, b"PK\x03\x04") and not is_workbook(path):
                    with zipfile.ZipFile(path) as archive:
                        member = _pick(label, _members(archive), names)
                        check_unpacked(label, archive.getinfo(member).file_size, size)
                        label = f"{member} in {label}"
                        with archive.open(member) as inner:
                            path = _copy(inner, target, label, size)
        except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
            raise InputError(f"{label} is a truncated or damaged archive: {error}.") from None
        except (RuntimeError, UnicodeError) as error:  # Encrypted, or packed in an unknown way.
            raise InputError(f"Cannot unpack {label}: {error}.") from None
        except OSError as error:
            raise InputError(f"Cannot read {label}: {error.strerror or error}.") from None
        yield path, label


def _table_in(folder: Path, names: Sequence[str]) -> Path:
    """The folder's table that has one of `names`, or itself if it is one table in parts."""
    listing = _listing(folder)
    if len(_named(listing, names)) != 1 and parts_in(folder):
        return folder
    return folder / _pick(str(folder), listing, names)


def parts_in(folder: Path) -> list[Path]:
    """The Parquet files in and under a folder, if it has no other files but notes and movies."""
    parts = []
    for path in folder.rglob("*"):
        inside = path.relative_to(folder).parts
        if path.is_file() and _is_data(*inside) and not _named(inside[:1], MOVIES_NAMES):
            if not starts_with(path, PARQUET_MAGIC):
                return []
            parts.append(path)
    return sorted(parts)


def _is_data(*names: str) -> bool:
    """False if any of a path's names is of something hidden, a note, or bad rows that we wrote."""
    return not any(re.search(r"(?i)^\.|^_[^=]*$|readme|\.bad-rows", name) for name in names)


def starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def _copy(source: IO[bytes] | gzip.GzipFile, target: Path, label: str, packed: int) -> Path:
    """Write a stream to `target`, within the limit for what came from `packed` bytes."""
    with target.open("wb") as file:
        while data := source.read(1 << 22):
            file.write(data)
            check_unpacked(label, file.tell(), packed)
    return target


def _listing(folder: Path) -> list[str]:
    """A folder's tables or, if it only wraps another folder as an unpacked zip does, that one's."""
    entries = [entry for entry in sorted(folder.iterdir()) if _is_data(entry.name)]
    if len(entries) == 1 and entries[0].is_dir():
        entries = sorted(entries[0].iterdir())
    tables = [
        entry
        for entry in entries
        if entry.is_file()
        or (_named([entry.name], RATINGS_NAMES + MOVIES_NAMES) and parts_in(entry))
    ]
    return [entry.relative_to(folder).as_posix() for entry in tables if _is_data(entry.name)]


def _members(archive: zipfile.ZipFile) -> list[str]:
    """The names of an archive's files, less hidden ones and notes."""
    names = [name for name in archive.namelist() if not name.endswith("/")]
    return [name for name in names if _is_data(PurePosixPath(name).name)]


def _named(files: Sequence[str], names: Sequence[str]) -> list[str]:
    """Those files whose name, up to a dot and in any case, matches one of `names`."""
    return [
        file
        for file in files
        if any(fnmatchcase(f"{PurePosixPath(file).name.lower()}.", f"{name}.*") for name in names)
    ]


def _pick(label: str, files: Sequence[str], names: Sequence[str]) -> str:
    """The one file that has one of `names`, or else the only file. Raises InputError."""
    found = _named(files, names) or files
    if len(found) != 1:
        listing = ", ".join(found[:8]) or "nothing"
        raise InputError(
            f"{label} holds {listing}. Give the one file that has the {names[-1]}, or a folder "
            "of only their Parquet parts."
        )
    return found[0]
