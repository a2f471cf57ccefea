"""All that one training job leaves for serving."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.data.catalogue import Catalogue
from starcast_core.data.history import Histories
from starcast_core.data.ids import Vocabulary
from starcast_core.data.scale import Scale
from starcast_core.data.title_index import TitleIndex
from starcast_core.data.user_arrays import UserArray
from starcast_core.ranking.ranker import Ranker
from starcast_core.rating.model import Model


@dataclass(frozen=True, eq=False)
class Run:
    """Users' rows are those of `users`, and movies' rows those of `catalogue`."""

    scale: Scale
    users: Vocabulary
    histories: Histories
    catalogue: Catalogue
    titles: TitleIndex
    movie_counts: Ints
    """How many ratings each movie has. Shape: (movies,)."""
    movie_sums: Floats
    """The sum of each movie's ratings. Shape: (movies,)."""
    models: dict[str, Model]
    serving: str
    """The name of the model that answers by default."""
    ranker: Ranker

    @cached_property
    def mean(self) -> float:
        """Of all ratings."""
        return float(self.movie_sums.sum() / self.movie_counts.sum())

    @cached_property
    def top_decile_count(self) -> float:
        """How many ratings it takes to be among the most rated tenth of movies."""
        return float(np.quantile(self.movie_counts[self.movie_counts > 0], 0.9))

    def user_arrays(self) -> list[UserArray]:
        """Every array that holds data about single users, beginning with their ids."""
        ids = UserArray(self.users.ids.utf8, self.users.ids.starts)
        fitted = [array for model in self.models.values() for array in model.scorer.user_arrays()]
        return [ids, *self.histories.user_arrays(), *fitted]

    def erased(self) -> Mask:
        """Whether each user has been erased, which leaves their id as zeros. Shape: (users,)."""
        ids = self.users.ids
        erased: Mask = ids.utf8[ids.starts[:-1]] == 0
        return erased
