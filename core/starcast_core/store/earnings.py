"""Counting what lists earn, and how far off predictions were.

This is done in the transaction that stores the events or ratings, with the state locked. So the
counts are as durable as those, and a write that is repeated counts once.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from starcast_core.data.events import IMPRESSION
from starcast_core.data.list_ids import Origin
from starcast_core.data.user_sketch import UserSketch
from starcast_core.store import bulk, served, tables, trials


class Earning(NamedTuple):
    """An event of this `kind` that carried the id of a list from this `origin`."""

    origin: Origin
    user_id: str
    kind: str


def credit(connection: sa.Connection, earnings: Sequence[Earning]) -> None:
    """Count these for their runs, if those are still kept, and for the present trial."""
    if not earnings:
        return
    kept = kept_runs(connection)
    counts = Counter((origin, kind) for origin, _, kind in earnings if origin.run in kept)
    rows = [(*origin, kind, count) for (origin, kind), count in counts.items()]
    bulk.add(connection, tables.event_counts, rows)
    in_trials = [own for own in earnings if own.origin.trial and own.kind != IMPRESSION]
    if in_trials and (trial := trials.present(connection)):
        _credit_users(connection, trial.id, in_trials)


def add_errors(connection: sa.Connection, errors: Iterable[tuple[Origin, float]]) -> None:
    """Count these differences between a prediction and the rating that followed."""
    squares = defaultdict(list)
    for origin, error in errors:
        squares[origin].append(error**2)
    rows = [(*origin, len(own), sum(own)) for origin, own in squares.items()]
    bulk.add(connection, tables.live_errors, rows)


def kept_runs(connection: sa.Connection) -> set[int]:
    return set(connection.exec_driver_sql("SELECT id FROM starcast_runs").scalars())


def _credit_users(connection: sa.Connection, trial_id: int, earnings: list[Earning]) -> None:
    """Count by user what they did with the lists of this trial."""
    counts = Counter(
        (user_id, origin.run, kind)
        for origin, user_id, kind in earnings
        if origin.trial == trial_id
    )
    known = {
        tuple(row[:2]) for row in bulk.select_by_key(connection, tables.trial_counts, [*counts])
    }
    bulk.add(connection, tables.trial_counts, [(*key, n) for key, n in sorted(counts.items())])
    # Whoever has a count must be among the side's users, even if their worker died unsaved.
    newcomers = defaultdict(set)
    for user_id, run, _ in counts:
        if (user_id, run) not in known:
            newcomers[Origin(run, trial_id)].add(user_id)
    for origin, user_ids in newcomers.items():
        served.append(connection, origin, served.Served(0, UserSketch.of(user_ids)))
