"""The stored catalogue."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import sqlalchemy as sa

from starcast_core.data.catalogue import Movie
from starcast_core.store import log, tables
from starcast_core.store.database import Store
from starcast_core.store.state import read_state

_DESCRIPTION = ("title", "year", "genres")


def read_movies(connection: sa.Connection) -> list[Movie]:
    """Every stored movie, in no order."""
    return [_movie(row) for row in connection.execute(sa.select(tables.movies))]


def import_movies(connection: sa.Connection, movies: Sequence[Movie]) -> None:
    """Add or update movies, no id twice. Hidden ones stay hidden, and live edits stand."""
    if movies:
        insert = tables.upsert(connection, tables.movies)
        update = {name: insert.excluded[name] for name in _DESCRIPTION}
        statement = insert.on_conflict_do_update(
            index_elements=["movie_id"], set_=update, where=~tables.movies.c.posted
        )
        columns = ("movie_id", "hidden", *_DESCRIPTION)
        rows = [{name: getattr(m, name) for name in columns} | {"posted": False} for m in movies]
        connection.execute(statement, rows)


def put(store: Store, movie_id: str, edits: Mapping[str, Any]) -> Movie:
    """Change the fields named in `edits`, adding the movie if need be. Return it as stored."""
    query = sa.select(tables.movies).where(tables.movies.c.movie_id == movie_id)
    with store.writing(live=True) as connection:
        read_state(connection, lock=True)
        old = connection.execute(query).first()
        movie = replace(_movie(old) if old else Movie(movie_id), **edits)
        posted = bool(old and old.posted) or any(name in edits for name in _DESCRIPTION)
        row = asdict(movie) | {"posted": posted}
        insert = tables.upsert(connection, tables.movies).values(row)
        connection.execute(insert.on_conflict_do_update(index_elements=["movie_id"], set_=row))
        log.append(connection, [movie])
    return movie


def _movie(row: sa.Row[Any]) -> Movie:
    return Movie(row.movie_id, row.title, row.year, tuple(row.genres), row.hidden)
