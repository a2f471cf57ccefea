"""Ids are text at the boundary and row numbers inside."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from xxhash import xxh3_64_intdigest

from starcast_core.arrays import UNKNOWN, Array, Ints, Mask, starts_of


def hash_ids(ids: Iterable[str]) -> Array:
    """A uint64 hash of each id, the same on every machine. Shape: (ids,)."""
    return np.fromiter((xxh3_64_intdigest(id_.encode()) for id_ in ids), np.uint64)


@dataclass(frozen=True, eq=False)
class Texts:
    """A list of strings as two arrays, so that processes can share it through a memory map."""

    utf8: Array
    starts: Ints

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        encoded = [text.encode() for text in texts]
        utf8 = np.frombuffer(bytearray().join(encoded), np.uint8)
        return cls(utf8, starts_of([len(text) for text in encoded]))

    @cached_property
    def views(self) -> tuple[memoryview, memoryview]:
        """The two arrays as memory views, which index several times faster than NumPy."""
        return self.utf8.data, self.starts.data

    def __reduce__(self) -> tuple[type[Self], tuple[Array, Ints]]:
        return type(self), (self.utf8, self.starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> str:
        utf8, starts = self.views
        return str(utf8[starts[row] : starts[row + 1]], "utf-8")

    def tolist(self) -> list[str]:
        return [self[row] for row in range(len(self))]

    def take(self, is_kept: Mask) -> Texts:
        """Only the texts that this mask keeps."""
        lengths = np.diff(self.starts)
        return Texts(self.utf8[is_kept.repeat(lengths)], starts_of(lengths[is_kept]))


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Ids and their row numbers: a hash table with linear probing, held in arrays.

    A dict would be a private copy in every worker, and would have to be built at start-up.
    """

    ids: Texts
    slots: Ints

    @classmethod
    def of(cls, ids: Sequence[str]) -> Self:
        """Number these distinct ids from 0, in their order."""
        slots = [UNKNOWN] * (2 * len(ids) + 1)  # Half empty, so that a search ends soon.
        for row, slot in enumerate((hash_ids(ids) % np.uint64(len(slots))).tolist()):
            while slots[slot] != UNKNOWN:
                slot -= 1
            slots[slot] = row
        return cls(Texts.of(ids), np.array(slots, np.int32))

    @cached_property
    def _views(self) -> tuple[memoryview, memoryview, memoryview]:
        return self.slots.data, *self.ids.views

    def __reduce__(self) -> tuple[type[Self], tuple[Texts, Ints]]:
        return type(self), (self.ids, self.slots)

    def __len__(self) -> int:
        return len(self.ids)

    def row(self, id_: str) -> int:
        """The id's row, or UNKNOWN."""
        slots, utf8, starts = self._views
        key = id_.encode()
        slot = xxh3_64_intdigest(key) % len(slots)
        while (row := slots[slot]) != UNKNOWN and utf8[starts[row] : starts[row + 1]] != key:
            slot -= 1
        return row

    def rows(self, ids: Sequence[str]) -> Ints:
        """Each id's row, or UNKNOWN. Shape: (ids,)."""
        found = {id_: self.row(id_) for id_ in set(ids)}
        return np.fromiter(map(found.__getitem__, ids), np.int32, len(ids))
