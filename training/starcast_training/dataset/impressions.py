"""The impressions that a run keeps. No fit reads them."""

from collections.abc import Iterable

import numpy as np

from starcast_core.arrays import starts_of
from starcast_core.data.impressions import (
    MAX_IMPRESSIONS,
    MAX_SHOWINGS,
    NO_IMPRESSION_HISTORIES,
    ImpressionHistories,
)
from starcast_training.dataset.shards import Entries


def latest_impressions(entries: Entries) -> Entries:
    """Each user's latest MAX_IMPRESSIONS, by user and time."""
    order = np.lexsort((entries.columns, entries.times, entries.rows))
    rows = entries.rows[order]
    later = rows.searchsorted(rows, "right") - np.arange(len(rows))
    return entries.take(order[later <= MAX_IMPRESSIONS])


def gather_impressions(parts: Iterable[Entries], n_users: int) -> ImpressionHistories:
    """From parts that may each have some of any user's."""
    if not (pieces := [part for part in parts if len(part.rows)]):
        return NO_IMPRESSION_HISTORIES
    rows, movies, values, times = latest_impressions(Entries.join(pieces))
    showings = np.ceil(values.clip(max=MAX_SHOWINGS)).astype(np.uint8)
    starts = starts_of(np.bincount(rows, minlength=n_users))
    return ImpressionHistories(starts, movies.astype(np.int32), times, showings)
