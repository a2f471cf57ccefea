"""The stored catalogue."""

from collections.abc import Mapping
from typing import NamedTuple

import sqlalchemy as sa

from starcast_core.data.attributes import Value
from starcast_core.data.catalogue import Movie
from starcast_core.data.changes import MovieEdited
from starcast_core.data.limits import MOVIE_FIELDS
from starcast_core.store import attribute_types, bulk, log, tables
from starcast_core.store.database import Store
from starcast_core.store.edits import EditableTable, Edits, Row
from starcast_core.store.state import read_state

MOVIES = EditableTable(
    "movie", tables.movies, {"title": None, "year": None, "genres": [], "hidden": False}
)


class StoredMovie(NamedTuple):
    movie: Movie
    attributes: dict[str, Value]


def read_movies(connection: sa.Connection) -> list[Movie]:
    """Every stored movie, in no order."""
    query = sa.select(*(tables.movies.c[name] for name in MOVIE_FIELDS))
    return [
        Movie(id_, title, year, tuple(genres), hidden)
        for id_, title, year, genres, hidden in connection.execute(query)
    ]


def put_many(store: Store, edits: Edits) -> None:
    """Post these fields of these movies, adding any that is new. It is all or nothing."""
    with store.writing(live=True) as connection:
        _put(connection, edits)


def put(store: Store, movie_id: str, fields: Mapping[str, Value]) -> StoredMovie:
    """`put_many` for one movie. Return it as it is stored."""
    with store.writing(live=True) as connection:
        _put(connection, {movie_id: fields})
        (row,) = MOVIES.read(connection, [movie_id])
    return StoredMovie(_change(row, []), row.attributes)


def publish(store: Store, changed: Mapping[str, list[str]]) -> None:
    """Tell running servers of an import, which `changed` these fields of these movies.

    The import could not log them itself: it would have had to keep every live write waiting.
    """
    for ids in map(list, bulk.batches(list(changed))):
        with store.writing() as connection:
            read_state(connection, lock=True)
            _log(connection, {id_: changed[id_] for id_ in ids})


def _put(connection: sa.Connection, edits: Edits) -> None:
    read_state(connection, lock=True)
    tables.lock(connection, tables.movies)
    attributes = (
        (id_, {name: value for name, value in fields.items() if name not in MOVIES.blank})
        for id_, fields in edits.items()
    )
    attribute_types.admit(connection, "movie", attributes)
    _log(connection, MOVIES.edit(connection, edits, "post").fields)


def _log(connection: sa.Connection, changed: Mapping[str, list[str]]) -> None:
    """Log these movies as they are stored now, each with those of its attributes that changed."""
    for ids in map(list, bulk.batches(list(changed))):
        rows = MOVIES.read(connection, ids)
        log.append(connection, [_change(row, changed[row.id]) for row in rows])


def _change(row: Row, changed: list[str]) -> MovieEdited:
    title, year, genres, hidden = row.columns.values()
    attributes = {name: row.attributes.get(name) for name in changed if name not in row.columns}
    return MovieEdited(row.id, title, year, tuple(genres), bool(hidden), attributes)
