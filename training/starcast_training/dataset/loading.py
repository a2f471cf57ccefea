"""From tables of ratings with ids to sharded `Ratings`, in which ids have become rows."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import Array, Ints
from starcast_core.data.catalogue import Catalogue, Movie
from starcast_core.data.ids import hash_ids
from starcast_core.data.scale import Scale
from starcast_core.data.times import NO_TIME
from starcast_core.errors import InputError
from starcast_training.compute.cluster import Cluster, Threads
from starcast_training.dataset.ratings import Ratings
from starcast_training.dataset.shards import Entries, ShardBounds, build_shard, plan_shards, scatter


class Partition(NamedTuple):
    """Some of the ratings. Their entries' rows index `user_ids`, and their columns `movie_ids`."""

    user_ids: pa.Array
    movie_ids: pa.Array
    entries: Entries

    @classmethod
    def of(cls, table: pa.Table) -> "Partition":
        """From a table with the columns of SCHEMA."""
        users = table["user_id"].combine_chunks().dictionary_encode()
        movies = table["movie_id"].combine_chunks().dictionary_encode()
        entries = Entries(
            users.indices.to_numpy(),
            movies.indices.to_numpy(),
            table["rating"].to_numpy().astype(np.float32),
            table["timestamp"].fill_null(NO_TIME).to_numpy(),
        )
        return cls(users.dictionary, movies.dictionary, entries)


class Dataset(NamedTuple):
    """The ratings, and the id of each user's row. The movies' ids are in their catalogue."""

    ratings: Ratings
    user_ids: list[str]


def load(
    cluster: Cluster,
    read: Callable[[Any], Partition],
    sources: Sequence[Any],
    movies: Iterable[Movie],
    scale: Scale,
) -> Dataset:
    """Have workers `read` each source into a partition, then number the ids, and make shards.

    Only ids and their counts come to the driver. Raises InputError if there is no rating.
    """
    partitions = cluster.keep(read, sources)
    users, rated = zip(*cluster.map(_count_ids, partitions), strict=True)
    described = {movie.movie_id: movie for movie in movies}
    unrated = _counted(pa.array(list(described), pa.string()), np.zeros(len(described), np.int64))
    user_ids, user_counts = _add_up(users)
    movie_ids, movie_counts = _add_up([*rated, unrated])
    if not len(user_ids):
        raise InputError("The store has no ratings. Run `starcast import FILE` first.")
    layout = plan_shards(user_counts, len(movie_ids))
    shards = cluster.shuffle(
        _scatter_numbered, partitions, build_shard, layout, user_ids, movie_ids, layout
    )
    user_list, movie_list = user_ids.to_pylist(), movie_ids.to_pylist()
    catalogue = Catalogue.of([described.get(id_) or Movie(id_) for id_ in movie_list])
    keys = hash_ids(user_list), hash_ids(movie_list)
    ratings = Ratings(cluster, shards, scale, catalogue, *keys, user_counts, movie_counts)
    return Dataset(ratings, user_list)


def load_table(
    table: pa.Table, movies: Iterable[Movie], scale: Scale, cluster: Cluster | None = None
) -> Dataset:
    """`load`, for a table of SCHEMA that is in memory and holds no pair twice."""
    return load(cluster or Threads(), Partition.of, [table], movies, scale)


def _counted(ids: pa.Array, counts: Array) -> pa.Table:
    return pa.table({"id": ids.cast(pa.string()), "count": counts})


def _count_ids(partition: Partition) -> tuple[pa.Table, pa.Table]:
    """Two tables of id and count: of the partition's users, and of its movies."""
    return (
        _counted(partition.user_ids, np.bincount(partition.entries.rows)),
        _counted(partition.movie_ids, np.bincount(partition.entries.columns)),
    )


def _add_up(tables: Sequence[pa.Table]) -> tuple[pa.Array, Ints]:
    """The distinct ids of these tables of id and count, sorted, and the total count of each."""
    groups = pa.concat_tables(tables).group_by("id", use_threads=False)
    totals = groups.aggregate([("count", "sum")]).sort_by("id")
    return totals["id"].combine_chunks(), totals["count_sum"].to_numpy()


def _scatter_numbered(
    partition: Partition, user_ids: pa.Array, movie_ids: pa.Array, layout: Sequence[ShardBounds]
) -> list[Entries]:
    """`scatter`, once the partition's own numbers are replaced by positions among all ids."""
    users = pc.index_in(partition.user_ids, user_ids).to_numpy()
    movies = pc.index_in(partition.movie_ids, movie_ids).to_numpy()
    entries = partition.entries
    return scatter(
        entries._replace(rows=users[entries.rows], columns=movies[entries.columns]), layout
    )
