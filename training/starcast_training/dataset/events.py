"""The events that a fit may learn from: those with a value above zero, less impressions."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Ints, Mask
from starcast_core.data.times import LATEST, NO_TIME
from starcast_training.compute.cluster import Handle
from starcast_training.dataset.shards import Entries


class Selection(NamedTuple):
    """Which loaded events count, and the row that each loaded user and movie now has, or UNKNOWN.

    Events count from `since` to `until`, and if they are undated.
    """

    user_rows: Ints
    movie_rows: Ints
    since: int = NO_TIME
    until: int = LATEST

    def of(self, entries: Entries) -> Entries:
        """Those of these loaded entries that count, with their present rows."""
        rows, columns = self.user_rows[entries.rows], self.movie_rows[entries.columns]
        is_kept = is_since(entries.times, self.since) & (entries.times <= self.until)
        is_kept &= (rows != UNKNOWN) & (columns != UNKNOWN)
        return entries._replace(rows=rows, columns=columns).take(is_kept)


def is_since(times: Ints, since: int) -> Mask:
    """Whether each time is no earlier than `since`, or is missing."""
    counts: Mask = (times >= since) | (times == NO_TIME)
    return counts


@dataclass(frozen=True, eq=False)
class Events:
    """`pieces` are `Entries` on the cluster, in no order, whose values are positions in `kinds`.

    The two arrays of counts are by present row, and take in events that the `selection` leaves out.
    """

    pieces: list[Handle]
    kinds: list[str]
    selection: Selection
    user_counts: Ints
    movie_counts: Ints

    def renumbered(self, user_rows: Ints, movie_rows: Ints, until: int = LATEST) -> Events:
        """The events up to `until`, given the new row of each present one, and then of UNKNOWN."""
        users, movies, since, last = self.selection
        return replace(
            self,
            selection=Selection(user_rows[users], movie_rows[movies], since, min(last, until)),
            user_counts=self.user_counts[user_rows[:-1] != UNKNOWN],
            movie_counts=self.movie_counts[movie_rows[:-1] != UNKNOWN],
        )


def renumber(is_kept: Mask) -> Ints:
    """Each old row's number among the kept ones, or UNKNOWN. Shape: (rows + 1,)."""
    return np.append(np.where(is_kept, np.cumsum(is_kept) - 1, UNKNOWN), UNKNOWN).astype(np.int32)
