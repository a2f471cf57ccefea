"""Whole jobs in one call, each on a store that it opens."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from starcast.api import Starcast
from starcast.arguments import AnyPath, Source
from starcast_core.errors import InputError
from starcast_core.maintenance import backup
from starcast_core.options import ImportOptions
from starcast_core.store import Store

if TYPE_CHECKING:
    from starcast_training.analysis.result import Evaluation


def fit(
    ratings: Source | None = None,
    movies: Source | None = None,
    *,
    events: Source | None = None,
    users: Source | None = None,
    scale: tuple[float, float] | None = None,
    db: AnyPath | None = None,
    **options: Any,
) -> Starcast:
    """Import and train in one call. `options` are fields of `ImportOptions` or `TrainOptions`."""
    starcast = Starcast(db)
    _import_all(starcast, ratings, events, options, movies=movies, users=users, scale=scale)
    starcast.train(**options)
    return starcast


def evaluate(
    ratings: Source | None = None,
    movies: Source | None = None,
    *,
    events: Source | None = None,
    users: Source | None = None,
    scale: tuple[float, float] | None = None,
    **options: Any,
) -> Evaluation:
    """`Starcast.evaluate` on these tables, in a temporary store. It takes `ImportOptions` too."""
    with Starcast() as starcast:
        _import_all(starcast, ratings, events, options, movies=movies, users=users, scale=scale)
        return starcast.evaluate(**options)


def _import_all(
    starcast: Starcast,
    ratings: Source | None,
    events: Source | None,
    options: dict[str, Any],
    **described: Any,
) -> None:
    """Import with the fields of `ImportOptions`, which it takes out of `options`."""
    reading = {name: options.pop(name) for name in ImportOptions.model_fields if name in options}
    if ratings is None and events is None:
        raise InputError("Give ratings, events or both.")
    if ratings is not None:
        kind = reading.get("event") if events is None else None
        starcast.import_ratings(ratings, **described, **reading | {"event": kind})
    if events is not None:
        starcast.import_events(events, **(described if ratings is None else {}), **reading)


def restore(path: AnyPath, db: AnyPath) -> backup.Restored:
    """Replace the SQLite store at `db`, which may be in use, damaged or missing, with a backup."""
    with Store(str(db), migrate=False) as store:
        return backup.restore(store, Path(path))
