"""Reading all ratings and movies out of the store, as tables that import back."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from starcast_core.store import Store, tables
from starcast_core.store.movies import read_movies
from starcast_training.schema import SCHEMA

_BATCH = 100_000


def all_ratings(store: Store) -> Iterator[pa.Table]:
    """Yield one table of SCHEMA or more: all ratings as of one moment, by user and movie."""
    column = tables.ratings.c
    query = sa.select(*(column[name] for name in SCHEMA.names)).where(column.rating.is_not(None))
    yield SCHEMA.empty_table()
    with store.reading() as connection:
        sql = str(query.order_by(column.user_id, column.movie_id).compile(connection))
        driver: Any = connection.connection.driver_connection
        cursor = driver.cursor() if store.is_sqlite else driver.cursor("export", binary=True)
        cursor.execute(sql)
        while rows := cursor.fetchmany(_BATCH):
            yield pa.Table.from_struct_array(pa.array(rows, pa.struct(SCHEMA)))
        cursor.close()


def all_movies(store: Store) -> pa.Table:
    """A table of `movie_id, title, genres, year`, by id."""
    with store.reading() as connection:
        movies = sorted(read_movies(connection), key=lambda movie: movie.movie_id)
    return pa.table(
        {
            "movie_id": pa.array([movie.movie_id for movie in movies], pa.string()),
            "title": pa.array([movie.title for movie in movies], pa.string()),
            "genres": pa.array([_joined(movie.genres) for movie in movies], pa.string()),
            "year": pa.array([movie.year for movie in movies], pa.int16()),
        }
    )


def _joined(genres: tuple[str, ...]) -> str:
    """Genres between bars. A lone one ends with a bar if it would be read as a list."""
    return "|".join(genres) + "|" * (len(genres) == 1 and bool(set(",;[{(") & set(genres[0])))
