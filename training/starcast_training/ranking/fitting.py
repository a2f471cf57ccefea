"""From timelines to a ranker's first stage."""

import numpy as np

from starcast_core.arrays import Floats
from starcast_core.network import NO_NETWORK
from starcast_core.options import Preset
from starcast_core.ranking.channels import Blends, Channels
from starcast_core.ranking.kinds import level_bounds
from starcast_core.ranking.ranker import Movies, Ranker
from starcast_training.dataset.timelines import Timelines
from starcast_training.ranking.baskets import fit_baskets
from starcast_training.ranking.channels import CHANNELS
from starcast_training.ranking.corpus import Corpus
from starcast_training.ranking.goals import Goal
from starcast_training.ranking.sequences import Coding


class Fitter:
    """Fits channels to any part of the `whole` timelines, all in the same way."""

    def __init__(self, whole: Timelines, goal: Goal, preset: Preset) -> None:
        ratings = whole.ratings
        self.goal, self.is_ordered, self._preset = goal, whole.is_mostly_dated, preset
        self._level_bounds = level_bounds(ratings.scale_in_use if ratings.count else None)
        self._described = Movies.of(ratings.catalogue)

    def corpus(self, timelines: Timelines, worths: Floats) -> Corpus:
        coding = Coding(self._level_bounds, self.goal, worths)
        return Corpus(timelines, coding, self.is_ordered, self._preset, self._described)

    def fit(self, timelines: Timelines, worths: Floats, is_served: bool = False) -> Ranker:
        """A ranker with every channel at its first weights, and no network.

        Only one that `is_served` gets its `baskets`.
        """
        corpus = self.corpus(timelines, worths)
        content = corpus.content  # Several channels wait for it, so it is made before they start.
        fitted = corpus.cluster.local.map(lambda fit: fit(corpus), CHANNELS)
        channels = [channel for some in fitted for channel in some]
        return Ranker(
            channel_names=[channel.name for channel in channels],
            channels=Channels.of(channels),
            network=NO_NETWORK,
            network_weights=np.zeros(len(Blends._fields), np.float32),
            movies=corpus.movies,
            trends=corpus.trends,
            content=content,
            user_encoders={name: block.encoder for name, block in corpus.audiences.items()},
            kinds=self.goal.kinds,
            worths=worths,
            level_bounds=self._level_bounds,
            baskets=fit_baskets(corpus, channels) if is_served else None,
        )
