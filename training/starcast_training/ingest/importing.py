"""Importing ratings and movies. An import is all or nothing, and repeating it changes nothing."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from starcast_core.data.changes import erasure_key
from starcast_core.data.scale import Scale
from starcast_core.data.times import MAX_AHEAD, NO_TIME, now
from starcast_core.errors import InputError
from starcast_core.options import ImportOptions
from starcast_core.progress import Progress, quietly
from starcast_core.store import Store, erasures, precedence, state, tables
from starcast_core.store.movies import import_movies
from starcast_training.ingest import download, merging
from starcast_training.ingest.reading import evidence, files
from starcast_training.ingest.reading.movies import read_movies
from starcast_training.ingest.reading.ratings import ReadRatings, read_ratings
from starcast_training.ingest.reading.source import Source
from starcast_training.ingest.reading.table import FileSummary

SAMPLE = Path(__file__).parents[1] / "sample"

MAX_OVERWRITTEN = 100
MAX_OVERWRITTEN_SHARE = 0.1
"""An import that overwrites more ratings than both of these needs `overwrite`."""


@dataclass(frozen=True)
class ImportSummary:
    """What an import did or, in a dry run, would do.

    Each of the `ratings` was `added`, `changed` or `unchanged`; or `superseded` by a later rating
    or deletion in the store; or is of a user who was `erased`. `future` counts dates that were
    dropped for lying over a day ahead. `unrated` and `skipped` rows were left out, and are not
    among the `ratings`. `files` says how each source was understood: the ratings come first.
    """

    ratings: int
    users: int
    movies: int
    scale: Scale
    mean: float
    dated: int
    duplicates: int
    unrated: int
    skipped: int
    erased: int
    described: int
    without_metadata: int
    added: int
    changed: int
    unchanged: int
    superseded: int
    future: int
    dry_run: bool
    files: list[FileSummary]


def import_ratings(
    store: Store,
    source: Source,
    options: ImportOptions,
    *,
    movies: Source | None = None,
    scale: Scale | None = None,
    overwrite: bool = False,
    replace_sample: bool = False,
    bad_rows: Path | None = None,
    bad_movies: Path | None = None,
    dry_run: bool = False,
    progress: Progress = quietly,
) -> ImportSummary:
    """Read ratings, and perhaps `movies`, and store them in one transaction. Raises InputError.

    `source` may also be `sample`, or the name of a MovieLens edition. `bad_movies` is for the bad
    rows of `movies`. The other arguments are those of `Starcast.import_ratings`.
    """
    source = _locate(source, progress)
    is_sample = source is SAMPLE
    is_path = isinstance(source, str | os.PathLike) and not options.query
    with store.reading() as connection:
        store_scale = _check_store(state.read_state(connection), scale, is_sample, replace_sample)
        stored = set(connection.scalars(sa.select(tables.movies.c.movie_id)) if store_scale else ())
        is_first = not store_scale or _is_empty(connection)
    progress("Reading ratings")
    read = read_ratings(source, options, scale, store_scale, bad_rows)
    future = (read.times > now() + MAX_AHEAD).nonzero()[0]
    read.times[future] = NO_TIME
    if movies is None and is_path and files.has_movies(Path(source).expanduser()):
        movies = source
    counts = [np.bincount(column.codes) for column in (read.users, read.movies)]
    found: dict[str, Any] = {
        "ratings": len(read.codes),
        "users": np.count_nonzero(counts[0]),
        "movies": np.count_nonzero(counts[1]),
        "dated": np.count_nonzero(read.times != NO_TIME),
    }
    mean = float(np.nansum(np.bincount(read.codes, minlength=len(read.levels)) * read.levels))
    rated = set(read.movies.texts.take(pa.array(counts[1].nonzero()[0])).to_pylist())
    catalogue = [
        own for own in read.described if own.movie_id in rated and own.movie_id not in stored
    ]
    summaries = [read.file]
    if movies is not None:
        catalogue, movies_file = read_movies(
            movies,
            options,
            ratings_file=read.file,
            known=evidence.Known(rated, stored),
            bad_rows_file=bad_movies,
        )
        summaries.append(movies_file)
    known = stored | {movie.movie_id for movie in catalogue}
    if read.is_by_order:
        users = set(read.users.texts.to_pylist())
        evidence.check_order_by_counts(
            read.file.name, users, rated, len(read.codes), known, is_first
        )
    transaction = store.reading(temporary_tables=True) if dry_run else store.writing(exclusive=True)
    with transaction as connection:
        before = state.read_state(connection)
        _check_store(before, read.scale, is_sample, replace_sample)
        replaces_all = before.is_sample and replace_sample
        erased = 0 if replaces_all else _drop_erased(connection, read)
        is_empty = replaces_all or _is_empty(connection)
        if not dry_run and (is_empty or read.scale != before.scale):
            if replaces_all:
                state.empty(connection)
            state.set_scale(connection, read.scale, is_sample=is_sample)
            is_empty = _is_empty(connection)  # Only now does the state's lock keep posts out.
        if is_empty:
            outcomes = merging.Outcomes(added=len(read.codes))
            if not dry_run:
                merging.fill(connection, read, progress)
        else:
            outcomes = _merge(connection, read, overwrite, dry_run, progress)
        if not dry_run:
            import_movies(connection, catalogue)
    return ImportSummary(
        **{name: int(count) for name, count in found.items()},
        scale=read.scale,
        mean=mean / int(found["ratings"]),
        duplicates=read.duplicates,
        unrated=read.unrated,
        skipped=sum(file.skipped for file in summaries),
        erased=erased,
        described=len(catalogue),
        without_metadata=len(rated - known),
        added=outcomes.added,
        changed=outcomes.changed,
        unchanged=outcomes.unchanged,
        superseded=outcomes.superseded,
        future=len(future),
        dry_run=dry_run,
        files=summaries,
    )


def _locate(source: Source, progress: Progress) -> Source:
    """The path of the sample or of a download, if `source` names one and no file. Else `source`."""
    if isinstance(source, str) and source in ("sample", *download.EDITIONS):  # noqa: SIM102
        if not Path(source).exists():
            return SAMPLE if source == "sample" else download.fetch(source, progress)
    return source


def set_scale(store: Store, scale: Scale, *, replace_sample: bool, dry_run: bool) -> None:
    """Set the scale. Raises InputError if a stored rating lies outside it.

    With `replace_sample`, a store that began with the sample is emptied first.
    """
    rating = tables.ratings.c.rating
    with store.reading() if dry_run else store.writing(exclusive=True) as connection:
        before = state.read_state(connection, lock=not dry_run)
        _keep_sample_apart(before, is_sample=False, replace_sample=replace_sample)
        if before.scale and not before.is_sample and not scale.holds(before.scale):
            query = sa.select(sa.func.min(rating), sa.func.max(rating))
            low, high = connection.execute(query).one()
            if low is not None and (low < scale.low or high > scale.high):
                raise InputError(
                    f"The store has ratings from {low:g} to {high:g}, outside a scale of {scale}."
                )
        if not dry_run:
            if before.is_sample:
                state.empty(connection)
            state.set_scale(connection, scale, is_sample=False)


def _check_store(
    before: state.State, scale: Scale | None, is_sample: bool, replace_sample: bool
) -> Scale | None:
    """Raise InputError if the store cannot take this import: a `scale` may only widen its own.

    Return the store's scale, or None if the import is to set it.
    """
    _keep_sample_apart(before, is_sample, replace_sample)
    if before.scale is None or (before.is_sample and replace_sample):
        return None
    if scale and not scale.holds(before.scale):
        raise InputError(
            f"The scale {scale} does not take in the store's, {before.scale}. To narrow it, run "
            "`starcast import --scale LOW HIGH` with no file."
        )
    return before.scale


def _keep_sample_apart(before: state.State, is_sample: bool, replace_sample: bool) -> None:
    """Raise InputError if an import would mix the sample with a user's own ratings."""
    if is_sample and before.scale and not before.is_sample:
        raise InputError("The sample loads only into an empty store, and this one is in use.")
    if before.is_sample and not (is_sample or replace_sample):
        raise InputError(
            "This store began with the sample. Add --replace-sample to empty it first, or use "
            "another store."
        )


def _is_empty(connection: sa.Connection) -> bool:
    return not state.has_ratings(connection, or_tombstones=True)


def _merge(
    connection: sa.Connection, read: ReadRatings, overwrite: bool, dry_run: bool, progress: Progress
) -> merging.Outcomes:
    """Merge the ratings into a store that has some. Refuse to overwrite many unless allowed."""
    moment = now()
    with merging.compared(connection, read, moment, progress) as outcomes:
        if outcomes.overwritten > MAX_OVERWRITTEN and not overwrite:
            stored = connection.scalar(sa.select(sa.func.count(tables.ratings.c.rating))) or 0
            if outcomes.overwritten > MAX_OVERWRITTEN_SHARE * stored:
                raise InputError(
                    f"This would change {outcomes.overwritten:,} of the store's {stored:,} ratings "
                    "with no later timestamp, so nothing was imported. Check the source for "
                    "columns that are mixed up. If it is right, add --overwrite."
                )
        if not dry_run:
            progress("Storing ratings")
            merging.merge(connection, moment)
    return outcomes


def _drop_erased(connection: sa.Connection, read: ReadRatings) -> int:
    """Remove from `read` the ratings that erasures keep out, and return how many."""
    dates = erasures.all_dates(connection)
    if not dates:
        return 0
    user_ids = read.users.texts.to_pylist()
    erased_at = np.array([dates.get(erasure_key(id_), NO_TIME) for id_ in user_ids])
    rows = (erased_at != NO_TIME)[read.users.codes].nonzero()[0]
    users, times = read.users.codes[rows], read.times[rows]
    kept = np.ones(len(read.codes), np.bool_)
    kept[rows] = precedence.follows_erasure(times, erased_at[users], now())
    for at in kept[rows].nonzero()[0].tolist():
        kept[rows[at]] = erasure_key(user_ids[users[at]], int(times[at])) not in dates
    read.keep(kept)
    return len(kept) - len(read.codes)
