"""Holding out the ratings or events of a test file, to see whether lists foretell them."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints, Mask
from starcast_core.data.events import IMPRESSION, OTHER_CODE, RATING_CODE
from starcast_core.data.history import latest_time
from starcast_core.data.times import NO_TIME, VISIT_GAP, Visit
from starcast_core.errors import InputError
from starcast_training.dataset.loading import Dataset, Partition
from starcast_training.dataset.timelines import Timelines, TimelineShard
from starcast_training.ranking.goals import Goal
from starcast_training.ranking.history_splits import (
    HeldOutUser,
    HistorySplit,
    HoldOut,
    held_out_users,
    known_movies,
)


class GivenEntries(NamedTuple):
    """A test file's rows of the users that a dataset has, by user and then by time.

    Movies that it lacks have rows from the end of its catalogue on.
    """

    users: Ints
    movies: Ints
    values: Floats
    times: Ints
    kinds: Ints

    @classmethod
    def of(cls, dataset: Dataset, table: pa.Table) -> GivenEntries:
        """From a table of SCHEMA or of EVENT_SCHEMA."""
        if "event" in table.column_names:
            table = table.filter((pc.field("value") > 0) & (pc.field("event") != IMPRESSION))
        user_ids, movie_ids, (users, movies, values, times), names = Partition.of(table)
        user_rows = pc.index_in(user_ids, pa.array(dataset.user_ids)).fill_null(UNKNOWN).to_numpy()
        movie_rows = dataset.ratings.catalogue.vocabulary.rows(movie_ids.to_pylist())
        is_new = movie_rows == UNKNOWN
        movie_rows[is_new] = dataset.ratings.n_movies + np.arange(is_new.sum())
        kinds = np.full(len(users), RATING_CODE)
        if names and dataset.events:
            codes = {name: code for code, name in enumerate(dataset.events.kinds) if code}
            kinds = np.array([codes.get(name, OTHER_CODE) for name in names])[values.astype(int)]
        users = user_rows[users]
        order = np.lexsort((times, users))[np.count_nonzero(users == UNKNOWN) :]
        return cls._make(own[order] for own in (users, movie_rows[movies], values, times, kinds))

    def beside(self, shard: TimelineShard) -> TimelineShard:
        """Those of a shard's users, in the same form."""
        starts = self.users.searchsorted(np.arange(shard.span.start, shard.span.stop + 1))
        own: list[Array] = [column[starts[0] : starts[-1]] for column in self[1:]]
        return TimelineShard(shard.first, shard.width, starts - starts[0], *own)


def split_given(timelines: Timelines, goal: Goal, given: GivenEntries) -> HoldOut:
    """Hold out a test file. The visit is `same` if most of its users go on without a break."""
    is_held = partial(_is_held, given=given)
    if not any(timelines.users.map(_has_others, given)):
        raise InputError("All that is stored is in the test file, which leaves nothing to fit on.")
    of_shards = timelines.users.map(_held_out_users, given, goal, known_movies(timelines, is_held))
    users = [user for some in of_shards for user in some]
    breaks = np.array([user.time - latest_time(user.history, user.events) for user in users])
    goes_on = (
        (breaks >= 0)
        & (breaks <= VISIT_GAP)
        & np.array([user.time != NO_TIME for user in users], bool)
    )
    visit: Visit = "same" if 2 * goes_on.sum() > len(users) else "new"
    return HoldOut(HistorySplit("test_file", "Test file", visit), is_held, users)


def _is_held(shard: TimelineShard, given: GivenEntries) -> Mask:
    """Whether each entry is of a pair that the file has. Of events, earlier ones are kept."""
    own = given.beside(shard)
    own = own.only(own.columns < shard.width)
    since = np.where(own.kinds == RATING_CODE, NO_TIME, own.times)
    return shard.is_from(own.pairs(), since, shard.times)


def _has_others(shard: TimelineShard, given: GivenEntries) -> bool:
    return not _is_held(shard, given).all()


def _held_out_users(
    shard: TimelineShard, given: GivenEntries, goal: Goal, is_known: Mask
) -> list[HeldOutUser]:
    return held_out_users(shard.only(~_is_held(shard, given)), given.beside(shard), goal, is_known)
