"""All that one training job leaves for serving."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from starcast_core.arrays import Array, Floats, Ints, Mask
from starcast_core.catalogue import Catalogue
from starcast_core.history import Histories
from starcast_core.ids import Vocabulary
from starcast_core.model import Model
from starcast_core.ranking import Ranker
from starcast_core.scale import Scale
from starcast_core.search import TitleIndex


@dataclass(frozen=True, eq=False)
class Run:
    scale: Scale
    users: Vocabulary
    histories: Histories
    catalogue: Catalogue
    titles: TitleIndex
    movie_counts: Ints
    movie_sums: Floats
    models: dict[str, Model]
    serving: str
    ranker: Ranker

    @cached_property
    def mean(self) -> float:
        return float(self.movie_sums.sum() / self.movie_counts.sum())

    @cached_property
    def much_rated(self) -> float:
        """How many ratings it takes to be among the most rated tenth of movies."""
        return float(np.quantile(self.movie_counts[self.movie_counts > 0], 0.9))

    def traces(self, user: int) -> list[Array]:
        """Views of all that is held about a user, their id included. See `Scorer.traces`."""
        ids = self.users.ids
        tastes = [view for model in self.models.values() for view in model.scorer.traces(user)]
        return [ids.utf8[ids.starts[user] : ids.starts[user + 1]], *self.histories[user], *tastes]

    def erased(self) -> Mask:
        """Whether each user has been erased, which leaves their id as zeros."""
        ids = self.users.ids
        erased: Mask = ids.utf8[ids.starts[:-1]] == 0
        return erased
