"""From rows with ids to sharded `Ratings`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import Array, Ints
from starcast_core.catalogue import Catalogue, Movie
from starcast_core.errors import InputError
from starcast_core.ids import hash_ids
from starcast_core.scale import Scale
from starcast_core.times import NO_TIME
from starcast_training.cluster import Cluster, Threads
from starcast_training.ratings import Ratings
from starcast_training.shards import Entries, Frame, build, cut, frames_for

SCHEMA = pa.schema(
    [
        ("user_id", pa.string()),
        ("movie_id", pa.string()),
        ("rating", pa.float64()),
        ("timestamp", pa.int64()),
    ]
)
"""Ratings as they pass between files, the store and training. Only a timestamp may be null."""


class Part(NamedTuple):
    """Some ratings, whose rows and columns index this part's own lists of ids."""

    user_ids: pa.Array
    movie_ids: pa.Array
    entries: Entries

    @classmethod
    def of(cls, table: pa.Table) -> "Part":
        users = table["user_id"].combine_chunks().dictionary_encode()
        movies = table["movie_id"].combine_chunks().dictionary_encode()
        entries = Entries(
            users.indices.to_numpy(),
            movies.indices.to_numpy(),
            table["rating"].to_numpy().astype(np.float32),
            table["timestamp"].fill_null(NO_TIME).to_numpy(),
        )
        return cls(users.dictionary, movies.dictionary, entries)


class Loaded(NamedTuple):
    ratings: Ratings
    user_ids: list[str]


def load(
    cluster: Cluster,
    read: Callable[[Any], Part],
    sources: Sequence[Any],
    movies: Iterable[Movie],
    scale: Scale,
) -> Loaded:
    """Have workers `read` each source. Only ids and their counts come to the driver."""
    parts = cluster.keep(read, sources)
    users, rated = zip(*cluster.map(_count_ids, parts), strict=True)
    described = {movie.movie_id: movie for movie in movies}
    unrated = _counted(pa.array(list(described), pa.string()), np.zeros(len(described), np.int64))
    user_ids, user_counts = _add_up(users)
    movie_ids, movie_counts = _add_up([*rated, unrated])
    if not len(user_ids):
        raise InputError("The store has no ratings. Run `starcast import FILE` first.")
    frames = frames_for(user_counts, len(movie_ids))
    shards = cluster.shuffle(_cut_numbered, parts, build, frames, user_ids, movie_ids, frames)
    user_list, movie_list = user_ids.to_pylist(), movie_ids.to_pylist()
    catalogue = Catalogue.of([described.get(id_) or Movie(id_) for id_ in movie_list])
    keys = hash_ids(user_list), hash_ids(movie_list)
    ratings = Ratings(cluster, shards, scale, catalogue, *keys, user_counts, movie_counts)
    return Loaded(ratings, user_list)


def load_table(
    table: pa.Table, movies: Iterable[Movie], scale: Scale, cluster: Cluster | None = None
) -> Loaded:
    """Load a table that is in memory and holds no pair twice."""
    return load(cluster or Threads(), Part.of, [table], movies, scale)


def _counted(ids: pa.Array, counts: Array) -> pa.Table:
    return pa.table({"id": ids.cast(pa.string()), "count": counts})


def _count_ids(part: Part) -> tuple[pa.Table, pa.Table]:
    return (
        _counted(part.user_ids, np.bincount(part.entries.rows)),
        _counted(part.movie_ids, np.bincount(part.entries.columns)),
    )


def _add_up(tables: Sequence[pa.Table]) -> tuple[pa.Array, Ints]:
    groups = pa.concat_tables(tables).group_by("id", use_threads=False)
    totals = groups.aggregate([("count", "sum")]).sort_by("id")
    return totals["id"].combine_chunks(), totals["count_sum"].to_numpy()


def _cut_numbered(
    part: Part, user_ids: pa.Array, movie_ids: pa.Array, frames: Sequence[Frame]
) -> list[Entries]:
    users = pc.index_in(part.user_ids, user_ids).to_numpy()
    movies = pc.index_in(part.movie_ids, movie_ids).to_numpy()
    entries = part.entries
    return cut(entries._replace(rows=users[entries.rows], columns=movies[entries.columns]), frames)
