"""Counting distinct users in bounded space, so that the counts of several workers can be merged.

This is the *k minimum values* sketch. It keeps the users' hashes and, once those are too many,
only the smallest: a uniform sample, whose share of all users is known from where it was cut.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from starcast_core.arrays import Ints
from starcast_core.data.changes import erasure_key

MAX_HASHES = 2**17
"""A count is exact up to here, and beyond has a standard error under 0.3%. They take 1 MB."""

HASH = np.dtype("<i8")
_DIGITS = 15
_TOP = 1 << 4 * _DIGITS


@dataclass(frozen=True, slots=True)
class UserSketch:
    """`hashes` are those of all the users whose hash is below `ceiling`, in ascending order."""

    hashes: Ints
    ceiling: int = _TOP

    @classmethod
    def of(cls, user_ids: Iterable[str]) -> Self:
        return cls.union([cls(_hashes_of(map(erasure_key, user_ids)))])

    @classmethod
    def union(cls, sketches: Iterable[UserSketch]) -> Self:
        """The sketch of everyone who is in any of these."""
        parts = [UserSketch(np.empty(0, HASH)), *sketches]
        ceiling = min(part.ceiling for part in parts)
        hashes = np.sort(np.concatenate([part.hashes for part in parts]))
        hashes = hashes[(np.diff(hashes, prepend=-1) > 0) & (hashes < ceiling)]
        if len(hashes) > MAX_HASHES:
            return cls(hashes[:MAX_HASHES], hashes.item(MAX_HASHES))
        return cls(hashes, ceiling)

    def without(self, erasure_keys: Iterable[str]) -> UserSketch:
        """Less the users who have these keys."""
        is_kept = np.isin(self.hashes, _hashes_of(erasure_keys), invert=True)
        return UserSketch(self.hashes[is_kept], self.ceiling)

    def count(self) -> int:
        """The number of users."""
        return round(len(self.hashes) * _TOP / self.ceiling)

    def relative_variance(self) -> float:
        """The variance of `count` over its square. It is 0 while the count is exact."""
        return (1 - self.ceiling / _TOP) / max(len(self.hashes), 1)

    def count_below(self, ceiling: int) -> int:
        """Exactly how many users have a hash below this, which is at most our own `ceiling`."""
        return int(self.hashes.searchsorted(ceiling))


def _hashes_of(erasure_keys: Iterable[str]) -> Ints:
    """A hash is the start of the key, so that an erasure can be applied without the user's id."""
    return np.fromiter((int(key[:_DIGITS], 16) for key in erasure_keys), HASH)
