"""Counts of what came just after a movie, and just before it, discounted for popularity."""

import numpy as np

from starcast_core.ranking.channels import SEQUENCE_WEIGHTS, Blends, Channel, Method, decaying
from starcast_core.ranking.links import Links
from starcast_training.ranking.corpus import Corpus
from starcast_training.ranking.neighbours import Counting, links_of

_REACH = 10


def fit(corpus: Corpus) -> list[Channel]:
    if not corpus.is_ordered:
        return []
    sequences, lags = corpus.gathered, np.arange(-_REACH, _REACH + 1)
    inputs, targets = sequences.inputs(SEQUENCE_WEIGHTS), sequences.targets(0.5)
    # The longer histories are, the more often two rare movies meet by chance.
    shrinkage = np.sqrt((sequences.lengths() ** 2).sum() / max(len(sequences.movies), 1)) + 0.1
    counts = np.bincount(sequences.movies, minlength=corpus.size) + shrinkage

    def links(weights: np.ndarray) -> Links:
        counting = Counting(inputs, targets, weights, counts**-0.5, counts**-0.5, 200)
        return links_of(corpus.cluster, sequences, counting)

    def channel(name: str, links: Links, places: float, blends: Blends) -> Channel:
        return Channel(
            name, Method.MOVIE_LINKS, blends, links, decaying(places), SEQUENCE_WEIGHTS, 1200
        )

    next_ = links((lags > 0) * 0.3 ** np.abs(lags - 1))
    after, before = (links((own > 0) * 0.8 ** np.abs(lags)) for own in (lags, -lags))
    return [
        channel("next", next_, 0.3, Blends(0.3, 0.1)),
        channel("next_lately", next_, 2, Blends(0.3, 0.1)),
        channel("after", after, 4, Blends(0.3, 0.3)),
        channel("before", before, 4, Blends(0, 0)),
        channel("just_before", before, 0.3, Blends(0.1, 0)),
    ]
