"""This machine's copy of a run: one file, which every worker maps into memory."""

import mmap
import os
import threading
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import filelock
import numpy as np
from xxhash import xxh3_64_hexdigest

from starcast_core.changes import erased_among
from starcast_core.errors import DamagedRunError, UnavailableError
from starcast_core.store import blanking, packing, parts, runs
from starcast_core.store.database import Store


def path_of(store: Store, info: runs.RunInfo) -> Path:
    return store.cache_folder / f"{info.token}.run"


def remove_files(store: Store, keep: "CachedRun | None") -> bool:
    """Remove the files of all runs but that one. False if any is left."""
    removed = True
    for path in store.cache_folder.glob("*.run"):
        try:
            if not (keep and keep.is_mapped_from(path)):
                _remove(path)
        except OSError:
            removed = removed and not path.exists()
    return removed


class CachedRun:
    """A run whose arrays are views of the file. Opening one removes the files of other runs.

    The file is marked read-only, since truncating it kills the processes that map it.
    """

    def __init__(self, store: Store, info: runs.RunInfo) -> None:
        self.store, self.info, self.path = store, info, path_of(store, info)
        self.store_damage: str | None = None
        """What is wrong with the store's copy, if only ours is whole."""
        self.unblanked: set[str] = set()
        """Erased users whom the file still holds, since it cannot be written."""
        self._checksums: list[str] = []  # Of the file's chunks, when it was last known to be good.
        self._file_lock = filelock.FileLock(self.path.with_name("lock"))
        self._seeking = threading.Lock()
        with store.reading(live=True) as connection:
            manifest = runs.manifest(connection, info)
            self.reports = {name: runs.document(connection, info, name) for name in runs.REPORTS}
        with self._explained():
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with self._file_lock:
                self._file = _open_to_write(self.path)
                try:
                    self._mend()
                except (OSError, DamagedRunError):
                    self._file.close()
                    _remove(self.path)
                    raise
                mapped = mmap.mmap(self._file.fileno(), info.size, access=mmap.ACCESS_READ)
                self._image = np.frombuffer(mapped, np.uint8)
                self.run = packing.unpack(manifest, self._image)
                remove_files(store, keep=self)

    def __del__(self) -> None:
        if file := vars(self).get("_file"):
            file.close()

    def is_mapped_from(self, path: Path) -> bool:
        return os.path.samestat(path.stat(), os.fstat(self._file.fileno()))

    def check(self) -> None:
        """Make the file match the store again, if anything has written to it."""
        with self._seeking, self._explained():
            self._write_zeros()
            if os.fstat(self._file.fileno()).st_mtime_ns != self._checked:
                self._mend()

    def erase(self, keys: Set[str]) -> None:
        """Blank the users with these erasure keys. Those whom we cannot blank join `unblanked`.

        The store has the chunks with the users blanked. If it cannot give them, we find the users
        ourselves, which takes longer.
        """
        with self._seeking:
            with suppress(OSError, UnavailableError):
                self._mend()
                if not self.store_damage:
                    return
            self.unblanked |= set(erased_among(self.run.users.ids.tolist(), keys))
            with suppress(OSError):
                self._write_zeros()

    def _write_zeros(self) -> None:
        for span in blanking.trace_spans(self.run, self._image, self.unblanked)[::-1]:  # Ids last.
            self._write(span.start, bytes(span.stop - span.start))
        self.unblanked = set()

    def _mend(self) -> None:
        """Fetch the chunks that differ from the store's. Raises if neither has a good copy."""
        status = os.fstat(self._file.fileno())  # Before we look, so that no later write is missed.
        if status.st_size != self.info.size:
            self._file.truncate(self.info.size)
        with self.store.reading(live=True) as connection:
            is_kept = any(info.token == self.info.token for info in runs.stored(connection))
            expected = parts.checksums(connection, self.info.id) if is_kept else {}
        self._file.seek(0)
        found = [xxh3_64_hexdigest(self._file.read(packing.CHUNK)) for _ in self.info.chunks]
        wrong = [number for number, own in enumerate(found) if own != expected.get(number)]
        try:
            if not expected:
                raise DamagedRunError(f"Run {self.info.id} is gone from the store. Train again.")
            if wrong:
                self._fetch(wrong, found)
            self.store_damage = None
        except DamagedRunError as error:
            # With the store's copy gone, other workers blank erased users in the file themselves.
            is_intact = bool(self._checksums) and (
                not expected
                or all(found[n] in (expected.get(n), self._checksums[n]) for n in wrong)
            )
            if not is_intact or status.st_size != self.info.size:
                raise
            self.store_damage = str(error)
        self._checksums, self._checked = found, status.st_mtime_ns

    def _fetch(self, numbers: list[int], checksums: list[str]) -> None:
        """Processes read the store only in their turn, so none writes back an older chunk."""
        with self._file_lock, self.store.reading(live=True) as connection:
            for number, data in parts.read(connection, self.info.id, parts.IMAGE, numbers):
                self._write(number * packing.CHUNK, data)
                checksums[number] = xxh3_64_hexdigest(data)

    def _write(self, position: int, data: bytes) -> None:
        self._file.seek(position)
        while data:
            data = data[self._file.write(data) :]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnavailableError(
                f"Cannot keep run {self.info.id} in {self.path.parent}: {error.strerror}. "
                "Free some space, or set STARCAST_CACHE_DIR."
            ) from None


def _open_to_write(path: Path) -> BinaryIO:
    if not path.exists():
        path.touch(0o600)
    path.chmod(0o600)
    file = path.open("r+b", buffering=0)
    path.chmod(0o400)
    return file


def _remove(path: Path) -> None:
    path.chmod(0o600)  # Windows removes no read-only file.
    path.unlink()
