"""This machine's copy of a run: one file, which every worker maps into memory."""

import mmap
import os
import threading
from collections.abc import Callable, Collection, Iterator, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import filelock
import numpy as np

from starcast_core.data.changes import erased_among
from starcast_core.errors import DamagedRunError, UnavailableError
from starcast_core.runs import blanking, chunks, packing, registry
from starcast_core.store.database import Store


def path_of(store: Store, info: registry.RunInfo) -> Path:
    """Where this machine keeps, or would keep, the run's image."""
    return store.cache_folder / f"{info.token}.run"


def remove_files(store: Store, keep: Collection[CachedRun] = ()) -> bool:
    """Remove all cached images but the very files that `keep` map. False if any could not be."""
    return _remove_unless(store, lambda path: any(own.is_mapped_from(path) for own in keep))


def remove_others(store: Store, runs: Collection[registry.RunInfo]) -> None:
    """Remove, as far as may be, the cached images of all runs but these."""
    _remove_unless(store, {path_of(store, info) for info in runs}.__contains__)


def _remove_unless(store: Store, is_kept: Callable[[Path], bool]) -> bool:
    removed = True
    for path in store.cache_folder.glob("*.run"):
        try:
            if not is_kept(path):
                _remove(path)
        except OSError:
            removed = removed and not path.exists()
    return removed


class CachedRun:
    """A `run` whose arrays are views of this machine's cache file, and its `reports`.

    Making one fills or checks the file. That is marked read-only, since truncating it kills the
    processes that map it.
    """

    def __init__(self, store: Store, info: registry.RunInfo) -> None:
        self.store, self.info, self.path = store, info, path_of(store, info)
        self.store_damage: str | None = None
        """What is wrong with the store's copy, if only ours is whole."""
        self.unblanked: set[str] = set()
        """Erased users whom the file still holds, since it cannot be written."""
        self._checksums: list[str] = []  # Of the file's chunks, when it was last known to be good.
        self._checked_mtime: int | None = None
        self._file_lock = filelock.FileLock(self.path.with_name("lock"))
        self._position_lock = threading.Lock()
        with store.reading(live=True) as connection:
            manifest = registry.read_manifest(connection, info)
            self.reports = {
                name: registry.read_report(connection, info, name) for name in registry.REPORTS
            }
        with self._explained():
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with self._file_lock:
                self._file = _open_to_write(self.path)
                try:
                    self._sync()
                except OSError, DamagedRunError:
                    self._file.close()
                    _remove(self.path)
                    raise
                mapped = mmap.mmap(self._file.fileno(), info.size, access=mmap.ACCESS_READ)
                self._image = np.frombuffer(mapped, np.uint8)
                self.run = packing.unpack(manifest, self._image)

    def __del__(self) -> None:
        if file := vars(self).get("_file"):
            file.close()

    def is_mapped_from(self, path: Path) -> bool:
        """Whether this is the very file that we have open."""
        return os.path.samestat(path.stat(), os.fstat(self._file.fileno()))

    def check(self) -> None:
        """Repair the file if another program has written to it, and retry `unblanked`."""
        with self._position_lock, self._explained():
            self._write_zeros()
            if os.fstat(self._file.fileno()).st_mtime_ns != self._checked_mtime:
                self._sync()

    def erase(self, keys: Set[str]) -> None:
        """Blank the users with these erasure keys. Those whom we cannot blank join `unblanked`.

        The store has the chunks with the users blanked. If it cannot give them, we find the users
        ourselves, which takes longer.
        """
        with self._position_lock:
            with suppress(OSError, UnavailableError):
                self._sync()
                if not self.store_damage:
                    return
            self.unblanked |= set(erased_among(self.run.users.ids.tolist(), keys))
            with suppress(OSError):
                self._write_zeros()

    def _write_zeros(self) -> None:
        """Blank the `unblanked` users in the file."""
        if not self.unblanked:
            return
        spans = blanking.spans_of_users(self.run, self._image, self.unblanked)
        for span in reversed(spans):  # The id goes last, so that a second try still finds the user.
            self._write(span.start, bytes(span.stop - span.start))
        self.unblanked = set()

    def _sync(self) -> None:
        """Make the file match the store's image, or else note in `store_damage` why it cannot.

        Raises DamagedRunError if neither of the two can be trusted.
        """
        status = os.fstat(self._file.fileno())  # Before we look, so that no later write is missed.
        if status.st_size != self.info.size:
            self._file.truncate(self.info.size)
        expected = self._stored_checksums()
        found = self._file_checksums(
            expected, is_untouched=status.st_mtime_ns == self._checked_mtime
        )
        wrong = [
            number for number, checksum in enumerate(found) if checksum != expected.get(number)
        ]
        try:
            if not expected:
                raise DamagedRunError(f"Run {self.info.id} is gone from the store. Train again.")
            if wrong:
                self._fetch(wrong, found)
            self.store_damage = None
        except DamagedRunError as error:
            if status.st_size != self.info.size or not self._is_as_before(found, expected):
                raise
            self.store_damage = str(error)
        self._checksums, self._checked_mtime = found, status.st_mtime_ns

    def _stored_checksums(self) -> dict[int, str]:
        """Of the store's chunks, by number. Empty if the store no longer has the image."""
        with self.store.reading(live=True) as connection:
            is_kept = any(info.token == self.info.token for info in registry.list_runs(connection))
            return chunks.checksums(connection, self.info.id) if is_kept else {}

    def _file_checksums(self, expected: dict[int, str], *, is_untouched: bool) -> list[str]:
        """Of the file's chunks. Of an untouched file, we read only those that the store changed."""
        found = []
        for number in self.info.chunk_numbers:
            if is_untouched and self._checksums[number] == expected.get(number):
                found.append(self._checksums[number])
            else:
                self._file.seek(number * packing.CHUNK)
                found.append(chunks.checksum(self._file.read(packing.CHUNK)))
        return found

    def _is_as_before(self, found: list[str], expected: dict[int, str]) -> bool:
        """Whether each chunk is as the store has it, or as it was when the file was last good."""
        if not self._checksums:
            return False
        if not expected:
            # With the store's image gone, workers blank users by themselves, and none can check.
            return True
        return all(
            checksum in (expected.get(n), self._checksums[n]) for n, checksum in enumerate(found)
        )

    def _fetch(self, numbers: list[int], checksums: list[str]) -> None:
        """Copy these chunks from the store into the file, and update their `checksums`."""
        # A process reads the store only once it has the lock, so none writes back an older chunk.
        with self._file_lock, self.store.reading(live=True) as connection:
            for number, data in chunks.read(connection, self.info.id, chunks.IMAGE, numbers):
                self._write(number * packing.CHUNK, data)
                checksums[number] = chunks.checksum(data)

    def _write(self, position: int, data: bytes) -> None:
        """Write to the file, and keep its mtime, by which workers notice other programs' writes."""
        descriptor = self._file.fileno()
        before = os.fstat(descriptor)
        self._file.seek(position)
        while data:
            data = data[self._file.write(data) :]
        with suppress(OSError):  # Each worker then checks the whole file, which only takes longer.
            file = descriptor if os.utime in os.supports_fd else self.path
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn the system's error into one that tells the user what to do."""
        try:
            yield
        except OSError as error:
            raise UnavailableError(
                f"Cannot keep run {self.info.id} in {self.path.parent}: {error.strerror}. "
                "Free some space, or set STARCAST_CACHE_DIR."
            ) from None


def _open_to_write(path: Path) -> BinaryIO:
    """Open the file, creating it if need be, and leave it marked read-only for others."""
    if not path.exists():
        path.touch(0o600)
    path.chmod(0o600)
    file = path.open("r+b", buffering=0)
    path.chmod(0o400)
    return file


def _remove(path: Path) -> None:
    path.chmod(0o600)  # Windows removes no read-only file.
    path.unlink()
