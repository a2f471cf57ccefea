"""Adding the store's counts up to each run's figures."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from starcast_core.online.report import RunFigures
from starcast_core.store import served, tables

MAX_KINDS = 100
"""Of a run's kinds of event, so many of the most common are reported."""


class Counts:
    """All that has been counted by run, as one transaction sees it."""

    def __init__(self, connection: sa.Connection) -> None:
        self._served = served.read(connection)
        self._events, self._errors = (
            connection.execute(sa.select(table)).all()
            for table in (tables.event_counts, tables.live_errors)
        )

    def served_by(self, run: int, trial: int | None = None) -> served.Served:
        """What the run served in this trial, or by default at any time."""
        parts = (own for origin, own in self._served.items() if _is_of(origin, run, trial))
        return served.Served.total([*parts])

    def figures(self, run: int, trial: int | None = None) -> RunFigures:
        """The run's figures in this trial, or by default at any time."""
        lists, users = self.served_by(run, trial)
        by_kind = Counter[str]()
        for *origin, kind, count in self._events:
            if _is_of(origin, run, trial):
                by_kind[kind] += count
        events = dict(sorted(by_kind.most_common(MAX_KINDS)))
        errors = [row[2:] for row in self._errors if _is_of(row, run, trial)]
        n_ratings, squared = sum(own[0] for own in errors), sum(own[1] for own in errors)
        return {
            "run": run,
            "lists": lists,
            "users": users.count(),
            "events": events,
            "rates": {kind: count / lists for kind, count in events.items() if lists},
            "live_ratings": n_ratings,
            "live_rmse": math.sqrt(squared / n_ratings) if n_ratings else None,
        }


def _is_of(origin: Sequence[Any], run: int, trial: int | None) -> bool:
    """`origin` is any row that begins with a run and a trial."""
    return bool(origin[0] == run and trial in (None, origin[1]))
