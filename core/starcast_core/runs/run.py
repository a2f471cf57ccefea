"""All that one training job leaves for serving."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from starcast_core.arrays import Array, Floats, Ints, Mask
from starcast_core.data.attribute_columns import Column, columns_of
from starcast_core.data.attribute_rows import NO_ATTRIBUTES, Attributes
from starcast_core.data.catalogue import Catalogue
from starcast_core.data.history import NO_EVENT_HISTORIES, EventHistories, Histories
from starcast_core.data.ids import Vocabulary
from starcast_core.data.impressions import NO_IMPRESSION_HISTORIES, ImpressionHistories
from starcast_core.data.scale import Scale
from starcast_core.data.times import now
from starcast_core.data.title_index import TitleIndex
from starcast_core.data.user_arrays import UserArray
from starcast_core.ranking.activity import Activity
from starcast_core.ranking.ranker import Ranker
from starcast_core.rating.model import Model
from starcast_core.runs.conversion import converted


@dataclass(frozen=True, eq=False)
class Run:
    """Users' rows are those of `users`, and movies' rows those of `catalogue`.

    The *raters*, who have ratings, come first. Only they have rows in `histories` and `models`.
    """

    scale: Scale | None
    """None if the store had none."""
    users: Vocabulary
    histories: Histories
    catalogue: Catalogue
    titles: TitleIndex
    movie_counts: Ints
    """How many ratings each movie has. Shape: (movies,)."""
    movie_sums: Floats
    """The sum of each movie's ratings. Shape: (movies,)."""
    movie_users: Ints
    """How many users rated each movie, or had an event on it. Shape: (movies,)."""
    models: dict[str, Model]
    serving: str | None
    """The name of the model that answers by default. With no ratings, there is none."""
    stored_ranker: Ranker | dict[str, Any]
    """Use `ranker`. Before format 5, it is a dict: see `conversion.py`."""
    events: EventHistories = NO_EVENT_HISTORIES
    user_attributes: Attributes = NO_ATTRIBUTES
    """Only the `attributes_read`."""
    impressions: ImpressionHistories = NO_IMPRESSION_HISTORIES
    stored_columns: dict[str, Column] | None = None
    stored_activity: Activity | None = None
    """Use `columns` and `activity`. Before format 7, these two were not stored."""

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Of the movies' attributes."""
        own = self.stored_columns
        return columns_of(self.catalogue.attributes) if own is None else own

    @cached_property
    def activity(self) -> Activity:
        return self.stored_activity or Activity.of(self.histories, self.events, self.ranker, now())

    @cached_property
    def ranker(self) -> Ranker:
        own = self.stored_ranker
        return own if isinstance(own, Ranker) else converted(own, self.catalogue, self.movie_users)

    @cached_property
    def n_raters(self) -> int:
        return len(self.histories)

    @cached_property
    def mean(self) -> float:
        """Of all ratings."""
        return float(self.movie_sums.sum() / self.movie_counts.sum())

    @cached_property
    def top_decile_count(self) -> float:
        """How many ratings it takes to be among the most rated tenth of movies."""
        return float(np.quantile(self.movie_counts[self.movie_counts > 0], 0.9))

    @property
    def counts(self) -> Ints:
        """Each movie's ratings or, in a run that has none, its users."""
        return self.movie_counts if self.n_raters else self.movie_users

    def user_arrays(self, of_raters: bool = True) -> list[UserArray]:
        """Every array that holds data about single users, beginning with their ids.

        Without `of_raters`, it leaves out those that only raters have a part in.
        """
        texts = self.users.ids, self.user_attributes.documents
        arrays = [UserArray(own.utf8, own.starts) for own in texts] + self.events.user_arrays()
        arrays += self.impressions.user_arrays()
        fitted = [array for model in self.models.values() for array in model.scorer.user_arrays()]
        return [*arrays, *self.histories.user_arrays(), *fitted] if of_raters else arrays

    def parts_of(self, user: int) -> list[Array]:
        """A view of the user's part of each of `user_arrays`."""
        return [array.of_user(user) for array in self.user_arrays(user < self.n_raters)]

    def erased(self) -> Mask:
        """Whether each user has been erased, which leaves their id as zeros. Shape: (users,)."""
        ids = self.users.ids
        erased: Mask = ids.utf8[ids.starts[:-1]] == 0
        return erased


def attributes_read(models: dict[str, Model], ranker: Ranker) -> set[str]:
    """The names of the users' attributes that any of these reads. A run keeps no others."""
    of_models = (model.scorer.attribute_names() for model in models.values())
    return set(ranker.user_encoders).union(*of_models)
