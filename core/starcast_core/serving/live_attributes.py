"""Movies' attributes as they are now: by movie, and as the columns that rules test."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import count

import numpy as np

from starcast_core.data import attributes
from starcast_core.data.attribute_columns import EMPTY_COLUMN, Column, code_of_label
from starcast_core.data.attributes import AttributeType, Value, from_json, to_json
from starcast_core.data.catalogue import NO_YEAR, Catalogue, Movie
from starcast_core.runs.run import Run

_PENDING_EDITS = 10_000
"""About so many values of an attribute may wait to join its column."""

_versions = count()


@dataclass(frozen=True, eq=False)
class LiveColumn:
    """The run's column, which is made on first use, and the `edits` that replace rows of it."""

    kind: AttributeType
    fitted: Callable[[], Column] = lambda: EMPTY_COLUMN
    edits: Column = EMPTY_COLUMN
    version: int = field(default_factory=_versions.__next__)
    """No other column, and no other state of this one, has the same."""

    def whole(self, size: int) -> Column:
        """The values of the first so many movies, with no NaN."""
        rows, numbers = self.fitted().overlaid(self.edits)
        is_kept = (rows < size) & ~np.isnan(numbers)
        return Column(rows.compress(is_kept), numbers.compress(is_kept))


class _Columns:
    """Columns by name. An edit shows in `by_name` once it is published."""

    def __init__(self, by_name: dict[str, LiveColumn]) -> None:
        self.by_name = by_name
        self._kinds = {name: column.kind for name, column in by_name.items()}
        self._pending: dict[str, dict[int, Value]] = {}

    def edit(self, row: int, values: Mapping[str, Value]) -> None:
        for name, value in values.items():
            kind = self._kinds.get(name)
            if value is None and kind is None:
                continue
            if kind is None or not (value in (None, []) or attributes.fits(value, kind)):
                kind = self._kinds[name] = attributes.type_of(value)
            pending = self._pending.setdefault(name, {})
            pending[row] = None if kind == "vector" else value
            if len(pending) > _PENDING_EDITS and 4 * len(pending) > self._edited(name):
                self._publish(name)

    def publish(self) -> None:
        for name in list(self._pending):
            self._publish(name)

    def _edited(self, name: str) -> int:
        return len(self.by_name[name].edits.rows) if name in self.by_name else 0

    def _publish(self, name: str) -> None:
        kind = self._kinds[name]
        old, edits = self.by_name.get(name) or LiveColumn(kind), self._pending.pop(name)
        column = LiveColumn(kind, old.fitted, old.edits.overlaid(Column.of(kind, edits.items())))
        self.by_name = self.by_name | {name: column}


class LiveAttributes:
    """One thread at a time may edit them, while any number read."""

    def __init__(self, run: Run) -> None:
        self._fitted = run.catalogue.attributes
        self._changed: dict[int, str] = {}  # As JSON. Null is a removal.
        self._own = _Columns(
            {
                name: LiveColumn(kind, partial(_stored_column, run, name))
                for name, kind in self._fitted.types.items()
            }
        )
        self._built_in = _Columns(_built_in_columns(run))

    def __getitem__(self, row: int) -> dict[str, Value]:
        """All of one movie's."""
        values = self._fitted[row] | from_json(self.changed(row))
        return {name: value for name, value in values.items() if value is not None}

    def some(self, row: int, names: tuple[str, ...]) -> dict[str, Value]:
        """Those of these names, in their order, with None for any that the movie lacks."""
        values, pick = dict.fromkeys(names), attributes.picker(names)
        for document in self._fitted.document(row), self._changed.get(row):
            if document:
                values.update(pick(document))
        return values

    def changed(self, row: int) -> str:
        """Those of the movie's that were changed since the run, as JSON."""
        return self._changed.get(row, "")

    def column(self, name: str) -> LiveColumn | None:
        """An attribute's or, if none has that name, that of a field which works as one."""
        return self._own.by_name.get(name) or self._built_in.by_name.get(name)

    def kind(self, name: str) -> AttributeType | None:
        """The type of the attribute, if there is one of that name."""
        column = self._own.by_name.get(name)
        return column.kind if column else None

    def kinds(self) -> dict[str, AttributeType]:
        """The type of each attribute, by name."""
        return {name: column.kind for name, column in self._own.by_name.items()}

    def column_names(self) -> list[str]:
        return list(self._own.by_name | self._built_in.by_name)

    def edit(self, row: int, values: Mapping[str, Value]) -> None:
        """Set some of a movie's attributes. None removes one."""
        self._changed[row] = to_json(from_json(self.changed(row)) | dict(values))
        self._own.edit(row, values)

    def describe(self, row: int, movie: Movie, is_added: bool) -> None:
        """Take in a movie's new year and genres."""
        fields = {"year": movie.year, "genres": list(movie.genres)}
        added = {"movie_id": row, "count": 0, "users": 0} if is_added else {}
        self._built_in.edit(row, fields | added)

    def publish(self) -> None:
        """Have the columns show all edits so far."""
        self._own.publish()
        self._built_in.publish()


def _stored_column(run: Run, name: str) -> Column:
    return run.columns.get(name, EMPTY_COLUMN)


def _built_in_columns(run: Run) -> dict[str, LiveColumn]:
    """The number of a `movie_id` is the movie's row."""
    movies = run.catalogue
    return {
        "year": LiveColumn("number", cache(partial(_years, movies))),
        "genres": LiveColumn("labels", cache(partial(_genres, movies))),
        "count": LiveColumn("number", cache(lambda: Column.of_each(run.counts))),
        "users": LiveColumn("number", cache(lambda: Column.of_each(run.movie_users))),
        "movie_id": LiveColumn("number", cache(lambda: Column.of_each(np.arange(len(movies))))),
    }


def _years(movies: Catalogue) -> Column:
    return Column.of_each(np.where(movies.years == NO_YEAR, np.nan, movies.years))


def _genres(movies: Catalogue) -> Column:
    codes = np.array([code_of_label(name) for name in movies.genre_names])
    rows, numbers = movies.movie_of_each_code().astype(np.int32), codes[movies.genre_codes]
    if len(set(codes.tolist())) < len(codes):  # A movie may have both "Drama" and "drama".
        distinct = np.unique([rows, numbers], axis=1)
        rows, numbers = distinct[0].astype(np.int32), distinct[1]
    return Column(rows, numbers)
