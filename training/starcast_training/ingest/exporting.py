"""Reading a store's ratings, events, movies and users out, as tables that import back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import msgspec
import pyarrow as pa
import sqlalchemy as sa

from starcast_core.data.attribute_rows import Attributes
from starcast_core.data.times import NO_TIME
from starcast_core.store import Store, attribute_types, tables
from starcast_core.store.edits import EditableTable
from starcast_core.store.movies import MOVIES, read_movies
from starcast_core.store.users import USERS
from starcast_training.ingest.reading.attribute_values import Spelling, infer_type
from starcast_training.ingest.reading.cells import texts_of
from starcast_training.schema import EVENT_SCHEMA, SCHEMA

_BATCH = 100_000
_ARROW_TYPES = {"number": pa.float64(), "flag": pa.bool_()}


def all_ratings(store: Store) -> Iterator[pa.Table]:
    """Yield one table of SCHEMA or more: all ratings as of one moment, by user and movie."""
    column = tables.ratings.c
    query = sa.select(*(column[name] for name in SCHEMA.names)).where(column.rating.is_not(None))
    return _tables_of(store, query.order_by(*tables.ratings.primary_key), SCHEMA)


def all_events(store: Store) -> Iterator[pa.Table]:
    """The same for events, in tables of EVENT_SCHEMA and `list_id`."""
    column = tables.events.c
    timestamp = sa.func.nullif(column.timestamp, sa.literal_column(str(NO_TIME)))
    query = sa.select(
        column.user_id, column.movie_id, column.event, timestamp, column.value, column.list_id
    )
    schema = EVENT_SCHEMA.append(pa.field("list_id", pa.string()))
    return _tables_of(store, query.order_by(*tables.events.primary_key), schema)


def all_movies(store: Store) -> list[pa.Table]:
    """A table of `movie_id, title, genres, year`, then `hidden` if any is, and each attribute."""
    with store.reading() as connection:
        movies = sorted(read_movies(connection), key=lambda movie: movie.movie_id)
        ids = [movie.movie_id for movie in movies]
        attributes = _attribute_columns(connection, MOVIES, ids)
    columns = {
        "movie_id": pa.array(ids, pa.string()),
        "title": pa.array([movie.title for movie in movies], pa.string()),
        "genres": pa.array([_joined(movie.genres) for movie in movies], pa.string()),
        "year": pa.array([movie.year for movie in movies], pa.int16()),
    }
    if any(movie.hidden for movie in movies):
        columns["hidden"] = pa.array([movie.hidden for movie in movies])
    return [pa.table(columns | attributes)]


def all_users(store: Store) -> list[pa.Table]:
    """A table of `user_id` and each attribute."""
    with store.reading() as connection:
        ids = sorted(connection.scalars(sa.select(tables.users.c.user_id)))
        attributes = _attribute_columns(connection, USERS, ids)
    return [pa.table({"user_id": pa.array(ids, pa.string())} | attributes)]


def _tables_of(store: Store, query: sa.Select[Any], schema: pa.Schema) -> Iterator[pa.Table]:
    yield schema.empty_table()
    with store.reading() as connection:
        driver: Any = connection.connection.driver_connection
        cursor = driver.cursor() if store.is_sqlite else driver.cursor("export", binary=True)
        cursor.execute(str(query.compile(connection)))
        while rows := cursor.fetchmany(_BATCH):
            yield pa.Table.from_struct_array(pa.array(rows, pa.struct(schema)))
        cursor.close()


def _attribute_columns(
    connection: sa.Connection, table: EditableTable, ids: Sequence[str]
) -> dict[str, pa.Array]:
    """Lists are written as JSON. A name is followed by its type if that cannot be inferred."""
    types, documents = attribute_types.read(connection, table.owner), table.documents(connection)
    attributes, columns = Attributes.of(types, [documents.get(id_, "") for id_ in ids]), {}
    for name, values in attributes.columns(types, len(ids)).items():
        kind = types[name]
        if kind in ("labels", "vector"):
            values = (own and msgspec.json.encode(own).decode() for own in values)
        elif kind == "number":
            values = (None if own is None else float(own) for own in values)
        column = pa.array(values, _ARROW_TYPES.get(kind, pa.string()))
        texts = texts_of(column).unique().drop_null().to_pylist()
        is_plain = infer_type(name, texts, len(ids), Spelling()).type == kind and ":" not in name
        columns[name if is_plain else f"{name}:{kind}"] = column
    return columns


def _joined(genres: tuple[str, ...]) -> str:
    """Genres between bars. A lone one ends with a bar if it would be read as a list."""
    return "|".join(genres) + "|" * (len(genres) == 1 and bool(set(",;[{(") & set(genres[0])))


TABLES: dict[str, Callable[[Store], Iterable[pa.Table]]] = {
    "ratings": all_ratings,
    "events": all_events,
    "movies": all_movies,
    "users": all_users,
}
