"""Reading the user, the movie and the time of each row: all that pairs to predict have."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Array, Ints
from starcast_core.data.times import MAX_AHEAD, NO_TIME, now
from starcast_core.errors import InputError
from starcast_core.options import ImportOptions, ReadOptions
from starcast_training.ingest.reading import evidence, roles
from starcast_training.ingest.reading.columns import ColumnFinder, Positions
from starcast_training.ingest.reading.dates import timestamps_of
from starcast_training.ingest.reading.ids import EncodedColumn, ids_of
from starcast_training.ingest.reading.roles import (
    EVENT,
    MOVIE,
    RATING,
    TIME,
    USER,
    VALUE,
    Export,
    Role,
)
from starcast_training.ingest.reading.source import Source, open_table
from starcast_training.ingest.reading.table import Table

_TIME_LIKE = "(?i)date|time|position"


@dataclass
class Pairs:
    """The user id, movie id and timestamp of each row. A missing timestamp is NO_TIME."""

    users: EncodedColumn
    movies: EncodedColumn
    times: Ints
    has_ratings: bool = field(default=False, kw_only=True)
    """Whether the source has a column that is named like one of ratings."""

    def __len__(self) -> int:
        return len(self.times)

    def keep(self, rows: Array) -> None:
        """Keep only the rows at these positions, or where this mask is true."""
        self.users, self.movies = self.users.take(rows), self.movies.take(rows)
        self.times = self.times[rows]

    def cells(self) -> Ints:
        """A number for each row's user and movie, in whose order they sort as their ids do."""
        return self.users.codes.astype(np.int64) * len(self.movies.texts) + self.movies.codes

    def forget_future(self) -> int:
        """Leave empty the timestamps that lie over a day ahead, and return how many."""
        future = (self.times > now() + MAX_AHEAD).nonzero()[0]
        self.times[future] = NO_TIME
        return len(future)


def read_pairs(source: Source, options: ReadOptions) -> Pairs:
    """The pairs to predict, in the source's order and with its repeats. A bad row is refused."""
    rows = PairRows(source, (USER, MOVIE, TIME), options)
    rows.bad_rows.refuse_or_write(None, {}, "")
    has_ratings = bool(ColumnFinder((RATING,), options).matches(RATING, rows.table.header))
    return replace(rows.pairs, has_ratings=has_ratings)


class PairRows:
    """Reads a source to its end: the `cells` of each role that is `wanted`, and their `pairs`.

    If the source is a site's `export`, the `options` gain that site's, and the cells include
    those that describe the movies.
    """

    def __init__(self, source: Source, wanted: tuple[Role, ...], options: ReadOptions) -> None:
        wanted = tuple(role for role in wanted if not (role is USER and options.user_id))
        with open_table(source, options, ColumnFinder(wanted, options)) as table:
            self.table, self.export = table, _export_of(table, options)
            self.options = self.export.added_to(options) if self.export else options
            self.finder = ColumnFinder(wanted, self.options)
            self.positions = self.finder.of_ratings(table)
            self.positions |= _described_by(table) if self.export else {}
            repetitive = [
                self.positions.get(role.name) for role in (USER, MOVIE, RATING, EVENT, VALUE)
            ]
            columns, self.bad_rows = table.read(list(self.positions.values()), repetitive)
        self.cells = {role: columns[at] for role, at in self.positions.items()}
        self.is_by_order = not any(
            (*table.header, options.user_column, options.movie_column, options.user_id)
        )
        """True if only their order tells the column of users from that of movies."""
        self.pairs = Pairs(*self._ids(), self._times())

    def column(self, role: Role) -> pa.ChunkedArray:
        """The role's cells. If it has no column, they are empty, or are the user who was named."""
        text = (self.options.user_id or "").strip() if role is USER else ""
        if role.name in self.cells:
            return self.cells[role.name]
        codes = np.zeros(len(self.bad_rows.good), np.int32)
        return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, [text])])

    def notes(self) -> list[str]:
        """What a user should know of how the pairs were read."""
        notes = [f"This is an export from {self.export.site}."] if self.export else []
        dates = [own for own in self.table.unread(self.positions) if re.search(_TIME_LIKE, own)]
        if dates and TIME.name not in self.positions and not self.options.time_column:
            notes.append(f"If {dates[0]!r} says when each row happened, use --time-column.")
        return notes

    def _ids(self) -> tuple[EncodedColumn, EncodedColumn]:
        table = self.table
        of_users = table if USER.name in self.cells else replace(table, verbatim=True)
        users = ids_of(self.column(USER), USER.name, of_users, self.bad_rows)
        movies = ids_of(self.column(MOVIE), MOVIE.name, table, self.bad_rows)
        if self.is_by_order:
            evidence.check_order_by_shape(table.label, users, movies)
        names = {role: roles.plain(table.header[at]) for role, at in self.positions.items()}
        if names[MOVIE.name] == "title" and not self.options.movie_column:
            evidence.check_title(table.label, table.unread(self.positions), users, movies)
        if names.get(USER.name) == "uid" and not self.options.user_column:
            evidence.check_uid(table.label, table.unread(self.positions), users)
        return users, movies

    def _times(self) -> Ints:
        if TIME.name in self.cells:
            return timestamps_of(
                self.cells[TIME.name], self.options, self.bad_rows, self.table.is_unfinished
            )
        return np.full(len(self.bad_rows.good), NO_TIME)


def _export_of(table: Table, options: ReadOptions) -> Export | None:
    """The site that one person's table came from, if we know it. Refuses a table of many."""
    if not options.user_id:
        return None
    if options.user_column or ColumnFinder([USER], options).names_any(table.header):
        raise InputError(f"{table.label} has a column of users, so leave out --user-id.")
    names = set(table.header)
    known = (own for own in roles.EXPORTS if {own.movie_column, own.rating_column} <= names)
    return next(known, None)


def _described_by(export: Table) -> Positions:
    """The columns in which an export has its movies' titles, genres and years."""
    finder = ColumnFinder(roles.DESCRIPTIONS, ImportOptions(genres_column="Genres"))  # Not "Tags".
    found = {role.name: finder.matches(role, export.header) for role in finder.roles}
    return {name: positions[0] for name, positions in found.items() if positions}
