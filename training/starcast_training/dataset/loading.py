"""From tables of ratings and events with ids to a `Dataset`, in which ids have become rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import UNKNOWN, Array, Ints
from starcast_core.data.attribute_rows import Attributes
from starcast_core.data.attributes import AttributeType
from starcast_core.data.catalogue import Catalogue, Movie
from starcast_core.data.events import FIXED_KINDS, code_of
from starcast_core.data.ids import hash_ids
from starcast_core.data.impressions import ImpressionHistories
from starcast_core.data.limits import MAX_KINDS
from starcast_core.data.scale import Scale
from starcast_core.data.times import NO_TIME
from starcast_core.errors import InputError
from starcast_core.features.matrix import FeatureMatrix
from starcast_training.compute.cluster import Cluster, Threads
from starcast_training.dataset.events import Events, Selection, renumber
from starcast_training.dataset.impressions import gather_impressions, latest_impressions
from starcast_training.dataset.ratings import Ratings
from starcast_training.dataset.shards import Entries, ShardBounds, build_shard, plan_shards, scatter

_UNUSED_SCALE = Scale(0, 1)
"""Of a set of no ratings, in a store that has no scale."""


class Partition(NamedTuple):
    """Some ratings, events or impressions. Their entries' rows index `user_ids`, and their columns
    `movie_ids`. The values of events index `kinds`."""

    user_ids: pa.Array
    movie_ids: pa.Array
    entries: Entries
    kinds: Sequence[str] = ()

    @classmethod
    def of(cls, table: pa.Table) -> Partition:
        """From a table with the ids, the timestamp, and a `rating`, an `event` or a `value`."""
        users = table["user_id"].combine_chunks().dictionary_encode()
        movies = table["movie_id"].combine_chunks().dictionary_encode()
        if "event" in table.column_names:
            coded = table["event"].combine_chunks().dictionary_encode()
            values, kinds = coded.indices.to_numpy(), coded.dictionary.to_pylist()
        else:
            name = "rating" if "rating" in table.column_names else "value"
            values, kinds = table[name].to_numpy().astype(np.float32), ()
        times = table["timestamp"].fill_null(NO_TIME).to_numpy()
        entries = Entries(users.indices.to_numpy(), movies.indices.to_numpy(), values, times)
        return cls(users.dictionary, movies.dictionary, entries, kinds)


class StoredAttributes(NamedTuple):
    """The types of movies' attributes, or of users', and by id each one's as JSON."""

    types: Mapping[str, AttributeType] = {}
    documents: Mapping[str, str] = {}

    def of(self, ids: Sequence[str]) -> Attributes:
        """With a row for each of these ids."""
        types = self.types if self.documents else {}
        return Attributes.of(types, [self.documents.get(id_, "") for id_ in ids if types])


class Contents(NamedTuple):
    """What a store holds. Each source is for a function that reads it into a `Partition`."""

    scale: Scale | None
    rating_sources: Sequence[Any]
    movies: Iterable[Movie] = ()
    event_sources: Sequence[Any] = ()
    movie_attributes: StoredAttributes = StoredAttributes()
    user_attributes: StoredAttributes = StoredAttributes()
    since: int = NO_TIME
    """Events before this teach nothing. Any that are loaded only say what a user already has."""
    impression_sources: Sequence[Any] = ()


class Dataset(NamedTuple):
    """The users of `ratings` have the first rows, and any others follow. Movies' rows are those of
    its catalogue. `events` are those of all users, or None if there is none."""

    ratings: Ratings
    user_ids: list[str]
    events: Events | None
    user_attributes: Attributes
    scale: Scale | None
    impressions: ImpressionHistories


class _Counts(NamedTuple):
    """Of one partition: tables of id and count, and the count of each kind."""

    users: pa.Table
    movies: pa.Table
    kinds: Counter[str]


def load(cluster: Cluster, read: Callable[[Any], Partition], contents: Contents) -> Dataset:
    """Have workers `read` each source into a partition, then number the ids, and make shards.

    Only ids and their counts come to the driver. Raises InputError if there is nothing to learn.
    """
    rating_parts = cluster.keep(read, contents.rating_sources)
    event_parts = cluster.keep(read, contents.event_sources)
    impression_parts = cluster.keep(read, contents.impression_sources)
    rated, had, shown = (
        list(cluster.map(_count_ids, parts))
        for parts in (rating_parts, event_parts, impression_parts)
    )
    described = {movie.movie_id: movie for movie in contents.movies}
    movie_ids = _sorted_ids([own.movies for own in rated + had], described)
    rater_ids = _sorted_ids([own.users for own in rated], ())
    if not any(len(own.users) for own in rated + had):
        raise InputError("The store is empty of ratings and events. Run `starcast import FILE`.")
    others = _sorted_ids([own.users for own in had + shown], contents.user_attributes.documents)
    user_ids = pa.concat_arrays([rater_ids, others.filter(pc.invert(pc.is_in(others, rater_ids)))])

    user_list, movie_list = user_ids.to_pylist(), movie_ids.to_pylist()
    movies = [described.get(id_) or Movie(id_) for id_ in movie_list]
    catalogue = Catalogue.of(movies, contents.movie_attributes.of(movie_list))
    user_attributes = contents.user_attributes.of(user_list)
    is_rater = np.arange(len(user_ids)) < len(rater_ids)
    events = _events(cluster, event_parts, had, user_ids, movie_ids, contents.since)
    user_counts = _totals([own.users for own in rated], rater_ids)
    layout = plan_shards(user_counts, len(movie_ids))
    ratings = Ratings(
        cluster,
        cluster.shuffle(_scatter, rating_parts, build_shard, layout, rater_ids, movie_ids, layout),
        contents.scale or _UNUSED_SCALE,
        catalogue,
        hash_ids(user_list[: len(rater_ids)]),
        hash_ids(movie_list),
        user_counts,
        _totals([own.movies for own in rated], movie_ids),
        FeatureMatrix.of_users(user_attributes.take(is_rater), len(rater_ids)),
        FeatureMatrix.of_movies(catalogue),
        events.renumbered(renumber(is_rater), _unchanged(len(movie_ids))) if events else None,
    )
    seen = cluster.map(_numbered_impressions, impression_parts, user_ids, movie_ids)
    impressions = gather_impressions(seen, len(user_ids))
    return Dataset(ratings, user_list, events, user_attributes, contents.scale, impressions)


def load_table(
    table: pa.Table,
    movies: Iterable[Movie],
    scale: Scale | None,
    cluster: Cluster | None = None,
    **more: Any,
) -> Dataset:
    """`load`, for a table of SCHEMA that holds no pair twice, and `more` fields of `Contents`."""
    return load(cluster or Threads(), Partition.of, Contents(scale, [table], movies, **more))


def _events(
    cluster: Cluster,
    partitions: Sequence[Any],
    counts: Sequence[_Counts],
    user_ids: pa.Array,
    movie_ids: pa.Array,
    since: int,
) -> Events | None:
    """The events of these partitions, if any. Past MAX_KINDS, the rarest kinds count as one."""
    totals = sum((own.kinds for own in counts), Counter[str]())
    if not totals:
        return None
    by_count = sorted(totals, key=lambda kind: (-totals[kind], kind))
    kinds = [*FIXED_KINDS, *(kind for kind in by_count if kind not in FIXED_KINDS[1:])]
    kinds = kinds[: len(FIXED_KINDS) + MAX_KINDS]
    return Events(
        cluster.keep(_coded, partitions, user_ids, movie_ids, kinds),
        kinds,
        Selection(_unchanged(len(user_ids)), _unchanged(len(movie_ids)), since),
        _totals([own.users for own in counts], user_ids),
        _totals([own.movies for own in counts], movie_ids),
    )


def _unchanged(rows: int) -> Ints:
    return renumber(np.ones(rows, np.bool_))


def _count_ids(partition: Partition) -> _Counts:
    def counted(ids: pa.Array, numbers: Array) -> pa.Table:
        return pa.table({"id": ids.cast(pa.string()), "count": np.bincount(numbers)})

    rows, columns, values, _ = partition.entries
    kinds = (
        zip(partition.kinds, np.bincount(values.astype(int)).tolist(), strict=True)
        if partition.kinds
        else ()
    )
    users, movies = counted(partition.user_ids, rows), counted(partition.movie_ids, columns)
    return _Counts(users, movies, Counter(dict(kinds)))


def _sorted_ids(tables: Sequence[pa.Table], more: Iterable[str]) -> pa.Array:
    """The distinct ids of these tables of id and count, and `more`."""
    chunks = [chunk for table in tables for chunk in table["id"].chunks]
    return pa.chunked_array([*chunks, pa.array(more, pa.string())]).unique().sort()


def _totals(tables: Sequence[pa.Table], ids: pa.Array) -> Ints:
    """The total count of each of `ids`, in these tables of id and count."""
    whole = pa.concat_tables(tables)
    rows = pc.index_in(whole["id"], ids).to_numpy()
    return np.bincount(rows, whole["count"].to_numpy(), len(ids)).astype(np.int64)


def _numbered(partition: Partition, user_ids: pa.Array, movie_ids: pa.Array) -> Entries:
    """The entries, with the partition's own numbers replaced by positions among all ids."""
    users = pc.index_in(partition.user_ids, user_ids).to_numpy()
    movies = pc.index_in(partition.movie_ids, movie_ids).fill_null(UNKNOWN).to_numpy()
    entries = partition.entries
    return entries._replace(rows=users[entries.rows], columns=movies[entries.columns])


def _numbered_impressions(partition: Partition, user_ids: pa.Array, movie_ids: pa.Array) -> Entries:
    """`_numbered`, for each user's latest impressions of the movies that the run will have."""
    entries = _numbered(partition, user_ids, movie_ids)
    return latest_impressions(entries.take(entries.columns != UNKNOWN))


def _scatter(
    partition: Partition, user_ids: pa.Array, movie_ids: pa.Array, layout: Sequence[ShardBounds]
) -> list[Entries]:
    return scatter(_numbered(partition, user_ids, movie_ids), layout)


def _coded(
    partition: Partition, user_ids: pa.Array, movie_ids: pa.Array, kinds: Sequence[str]
) -> Entries:
    """`_numbered`, for events, with each one's code in `kinds` as its value."""
    codes: Array = np.array([code_of(kind, kinds) for kind in partition.kinds], np.uint8)
    entries = _numbered(partition, user_ids, movie_ids)
    return entries._replace(values=codes[entries.values.astype(np.intp)])
