"""Importing ratings or events, movies and users. It is all or nothing, and safe to repeat."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa

from starcast_core.data.changes import erased_among, erasure_key
from starcast_core.data.scale import Scale
from starcast_core.data.times import NO_TIME, now
from starcast_core.errors import InputError
from starcast_core.options import ImportOptions
from starcast_core.progress import Progress, quietly
from starcast_core.store import (
    Store,
    attribute_types,
    erasures,
    movies,
    precedence,
    state,
    tables,
    versions,
)
from starcast_core.store.edits import Editor
from starcast_core.store.users import USERS
from starcast_training.ingest import download, merging
from starcast_training.ingest.reading import evidence, files
from starcast_training.ingest.reading.described import Described
from starcast_training.ingest.reading.events import ReadEvents, read_events
from starcast_training.ingest.reading.ids import EncodedColumn
from starcast_training.ingest.reading.movies import read_movies
from starcast_training.ingest.reading.pairs import Pairs
from starcast_training.ingest.reading.ratings import ReadRatings, read_ratings
from starcast_training.ingest.reading.source import Source
from starcast_training.ingest.reading.users import read_users
from starcast_training.ingest.storing_descriptions import store_descriptions
from starcast_training.ingest.storing_events import store_events
from starcast_training.ingest.summary import DescriptionCounts, ImportSummary

SAMPLE = Path(__file__).parents[1] / "sample"

_SAMPLED_ROWS = 100_000
"""Of the stored ratings and events, whose movies tell the id column of a movies file."""


@dataclass(frozen=True)
class Import:
    """What to import, and how. The fields are the arguments of `Starcast.import_ratings`.

    `source` may also be `sample`, or the name of a MovieLens edition. `bad_rows` has the file for
    those of the "source", the "movies" and the "users", or nothing if they are to be refused.
    """

    source: Source | None
    options: ImportOptions
    bad_rows: Mapping[str, Path]
    is_of_events: bool = False
    movies: Source | None = None
    users: Source | None = None
    scale: Scale | None = None
    overwrite: bool = False
    overwrite_edits: bool = False
    replace_sample: bool = False
    dry_run: bool = False


def run_import(store: Store, asked: Import, progress: Progress = quietly) -> ImportSummary:
    """Read all the sources, and store them in one transaction. Raises InputError."""
    importer = _Importer(store, asked, progress)
    importer.read()
    importer.store()
    return importer.summary


class _Importer:
    """The steps of one import. Each adds what it finds to the `summary`."""

    def __init__(self, store: Store, asked: Import, progress: Progress) -> None:
        self._store, self._asked, self._progress = store, asked, progress
        self._source = _locate(asked.source, progress)
        self._is_sample = self._source is SAMPLE
        self._rows: ReadRatings | ReadEvents | None = None
        self._movies: Described | None = None
        self._users: Described | None = None
        self._own_movies: dict[str, dict[str, Any]] = {}  # Those that a site's export describes.
        self._changes = 0  # Rows of any table that were added or changed.
        self.summary = ImportSummary(asked.dry_run)
        with store.reading() as connection:
            self._store_scale = self._check_store(connection, asked.scale)
            is_kept = not self._replaces_all(connection)
            self._stored_ids = (
                set(connection.scalars(sa.select(tables.movies.c.movie_id))) if is_kept else set()
            )
            self._is_first = not is_kept or not (
                state.has_ratings(connection, or_tombstones=True)
                or state.has_rows(connection, tables.events)
            )
            self._types = {
                owner: attribute_types.read(connection, owner) if is_kept else {}
                for owner in ("movie", "user")
            }
            self._used_ids = (
                _sampled_movie_ids(connection) if is_kept and self._source is None else set()
            )

    def read(self) -> None:
        """Read every source. Nothing is stored."""
        asked, summary = self._asked, self.summary
        rows = self._rows = None if self._source is None else self._read_source()
        used_ids = self._used_ids if rows is None else _ids_in(rows.movies)
        if (source := self._movies_source()) is not None:
            self._progress("Reading movies")
            self._movies = read_movies(
                source,
                asked.options,
                ratings_file=None if rows is None else rows.file,
                known=evidence.Known(used_ids, self._stored_ids),
                stored_types=self._types["movie"],
                bad_rows_file=asked.bad_rows.get("movies"),
            ).described
        elif isinstance(rows, ReadRatings):
            new = (
                own
                for own in rows.described
                if own.movie_id in used_ids and own.movie_id not in self._stored_ids
            )
            self._own_movies = {
                own.movie_id: {"title": own.title, "year": own.year, "genres": own.genres}
                for own in new
            }
        if asked.users is not None:
            self._progress("Reading users")
            self._users = read_users(
                asked.users, asked.options, self._types["user"], asked.bad_rows.get("users")
            )
        described = self._movies.edits if self._movies else self._own_movies
        summary.files = [own.file for own in (rows, self._movies, self._users) if own is not None]
        summary.skipped = sum(file.skipped for file in summary.files)
        summary.described = len(described)
        if rows is not None:
            known = self._stored_ids | described.keys()
            summary.movies, summary.without_metadata = len(used_ids), len(used_ids - known)
            if rows.is_by_order:
                users = set(rows.users.texts.to_pylist())
                evidence.check_order_by_counts(
                    rows.file.name, users, used_ids, len(rows), known, self._is_first
                )

    def store(self) -> None:
        """Store all that was read, or in a dry run only compare it. Then tell running servers."""
        store, asked, rows = self._store, self._asked, self._rows
        scale = rows.scale if isinstance(rows, ReadRatings) else asked.scale
        with (
            store.reading(temporary_tables=True)
            if asked.dry_run
            else store.writing(exclusive=True) as connection
        ):
            self._check_store(connection, scale)
            before, is_emptied = state.read_state(connection), self._replaces_all(connection)
            erased = {} if is_emptied else erasures.all_dates(connection)
            if not asked.dry_run:
                if is_emptied:
                    state.empty(connection)
                if scale and (
                    scale != before.scale or not state.has_ratings(connection, or_tombstones=True)
                ):
                    # If there is no rating, the state's lock now keeps posts from adding any.
                    state.set_scale(connection, scale, is_sample=self._is_sample)
                    self._changes += scale != before.scale
            if rows is not None:
                self._store_rows(connection, rows, erased, is_emptied)
            changed = self._store_descriptions(connection, erased)
            if self._changes and not asked.dry_run:
                versions.count_import(connection)
            has_runs = state.has_rows(connection, tables.runs)
        self.summary.scale = scale
        if has_runs and not asked.dry_run:
            movies.publish(store, changed)

    def _read_source(self) -> ReadRatings | ReadEvents:
        asked, summary, bad_rows = self._asked, self.summary, self._asked.bad_rows.get("source")
        rows: ReadRatings | ReadEvents
        if asked.is_of_events:
            self._progress("Reading events")
            rows = read_events(self._source, asked.options, bad_rows)
            summary.future = rows.future
        else:
            self._progress("Reading ratings")
            rows = read_ratings(
                self._source, asked.options, asked.scale, self._store_scale, bad_rows
            )
            counts = np.bincount(rows.codes, minlength=len(rows.levels))
            summary.future, summary.unrated = rows.forget_future(), rows.unrated
            summary.ratings, summary.mean = (
                len(rows),
                float(np.nansum(counts * rows.levels)) / len(rows),
            )
        if (events := _events_of(rows)) is not None:
            summary.events, summary.kinds = len(events), events.kind_counts()
        summary.users = int(np.count_nonzero(np.bincount(rows.users.codes)))
        summary.dated = int(np.count_nonzero(rows.times != NO_TIME))
        summary.duplicates = rows.duplicates
        return rows

    def _movies_source(self) -> Source | None:
        """The one that was given, or else the folder or archive of the source, if that has one."""
        is_path = isinstance(self._source, str | os.PathLike) and not self._asked.options.query
        if (
            self._asked.movies is None
            and is_path
            and files.has_movies(Path(self._source).expanduser())
        ):
            return self._source
        return self._asked.movies

    def _store_rows(
        self,
        connection: sa.Connection,
        rows: ReadRatings | ReadEvents,
        erased: Mapping[str, int],
        is_emptied: bool,
    ) -> None:
        summary, dry_run, progress = self.summary, self._asked.dry_run, self._progress
        summary.erased, events = _drop_erased(rows, erased), _events_of(rows)
        if isinstance(rows, ReadEvents):
            outcomes = store_events(connection, rows, is_emptied, dry_run, progress)
        elif is_emptied or not state.has_ratings(connection, or_tombstones=True):
            outcomes = merging.Outcomes(added=len(rows))
            if not dry_run:
                merging.fill(connection, rows, progress)
        else:
            outcomes = merging.merge(connection, rows, self._asked.overwrite, dry_run, progress)
        if events is not None and events is not rows:
            _drop_erased(events, erased)
            unrated = store_events(connection, events, is_emptied, dry_run, progress)
            self._changes += unrated.added + unrated.changed
        self._changes += outcomes.added + outcomes.changed
        summary.added, summary.changed, summary.unchanged, summary.superseded, _ = outcomes

    def _store_descriptions(
        self, connection: sa.Connection, erased: Mapping[str, int]
    ) -> dict[str, list[str]]:
        """Store the movies and the users. Return the fields that changed in each movie."""
        summary, dry_run, changed = self.summary, self._asked.dry_run, {}
        editor: Editor = "overruling import" if self._asked.overwrite_edits else "import"
        if self._movies or self._own_movies:
            self._progress("Storing movies")
            edits, types = (
                (self._movies.edits, self._movies.types) if self._movies else (self._own_movies, {})
            )
            done = store_descriptions(connection, movies.MOVIES, edits, types, editor, dry_run)
            summary.of_movies = DescriptionCounts(
                done.added, done.changed, done.unchanged, done.kept
            )
            changed = done.fields
            self._changes += len(done.fields)
        if self._users:
            self._progress("Storing users")
            left_out = set(erased_among(self._users.edits, erased)) if erased else set()
            edits = self._users.edits.without(left_out)
            done = store_descriptions(connection, USERS, edits, self._users.types, editor, dry_run)
            summary.of_users = DescriptionCounts(
                done.added, done.changed, done.unchanged, done.kept, len(left_out)
            )
            self._changes += len(done.fields)
        return changed

    def _replaces_all(self, connection: sa.Connection) -> bool:
        return self._asked.replace_sample and state.read_state(connection).is_sample

    def _check_store(self, connection: sa.Connection, scale: Scale | None) -> Scale | None:
        """Raise InputError if the store cannot take this import: a `scale` may only widen its own.

        Return the store's scale, or None if the import is to set it.
        """
        before = state.read_state(connection)
        _keep_sample_apart(before, self._is_sample, self._asked.replace_sample)
        if self._is_sample and not (before.is_sample or state.is_unused(connection)):
            raise InputError("The sample loads only into an empty store, and this one is in use.")
        if before.scale is None or self._replaces_all(connection):
            return None
        if scale and not scale.holds(before.scale):
            raise InputError(
                f"The scale {scale} does not take in the store's, {before.scale}. To narrow it, "
                "run `starcast import --scale LOW HIGH` with no file."
            )
        return before.scale


def _events_of(rows: ReadRatings | ReadEvents) -> ReadEvents | None:
    return rows if isinstance(rows, ReadEvents) else rows.unrated_events


def _ids_in(column: EncodedColumn) -> set[str]:
    return set(column.texts.take(np.bincount(column.codes).nonzero()[0]).to_pylist())


def _sampled_movie_ids(connection: sa.Connection) -> set[str]:
    """The movies of some of the stored ratings and events."""
    samples = (
        sa.select(own.c.movie_id).limit(_SAMPLED_ROWS).subquery()
        for own in (tables.ratings, tables.events)
    )
    return {id_ for sample in samples for id_ in connection.scalars(sa.select(sample).distinct())}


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
            if scale != before.scale:
                versions.count_import(connection)


def _keep_sample_apart(before: state.State, is_sample: bool, replace_sample: bool) -> None:
    """Raise InputError if an import would mix a user's own data into the sample."""
    if before.is_sample and not (is_sample or replace_sample):
        raise InputError(
            "This store began with the sample. Add --replace-sample to empty it first, or use "
            "another store."
        )


def _drop_erased(read: Pairs, dates: Mapping[str, int]) -> int:
    """Remove from `read` the rows that erasures of these `dates` keep out, and return how many."""
    if not dates:
        return 0
    user_ids = read.users.texts.to_pylist()
    erased_at = np.array([dates.get(erasure_key(id_), NO_TIME) for id_ in user_ids])
    rows = (erased_at != NO_TIME)[read.users.codes].nonzero()[0]
    users, times = read.users.codes[rows], read.times[rows]
    kept = np.ones(len(read), np.bool_)
    kept[rows] = precedence.follows_erasure(times, erased_at[users], now())
    for at in kept[rows].nonzero()[0].tolist():
        kept[rows[at]] = erasure_key(user_ids[users[at]], int(times[at])) not in dates
    read.keep(kept)
    return len(kept) - len(read)
