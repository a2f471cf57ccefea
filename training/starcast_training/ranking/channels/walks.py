"""Two more readings of who liked what, for data with no order, which has few other channels.

One is a random walk from a movie through its users, discounted for popularity (RP3beta, by Paudel
and others, 2016). The other is the square of the plain cosine, which heeds only close neighbours.
"""

import numpy as np

from starcast_core.ranking.channels import TASTE_WEIGHTS, Blends, Channel, Method, decaying
from starcast_core.ranking.links import Links
from starcast_training.ranking.corpus import Corpus
from starcast_training.ranking.neighbours import Counting, lags_of_pairs, links_of

_POPULARITY_POWER = 0.2


def fit(corpus: Corpus) -> list[Channel]:
    if corpus.is_ordered:
        return []
    sequences, lags = corpus.gathered, lags_of_pairs(is_ordered=False)
    liking = np.maximum(sequences.inputs(TASTE_WEIGHTS), 0)
    counts = np.bincount(sequences.movies, liking, corpus.size) + 1
    scales = counts ** (_POPULARITY_POWER - 1), counts**-_POPULARITY_POWER
    shares = liking / sequences.per_entry(sequences.lengths())
    walks = links_of(corpus.cluster, sequences, Counting(shares, liking, lags, *scales, 300))
    counting = Counting(liking, liking, lags, counts**-0.5, counts**-0.5, 100)
    sources, targets, cosines = links_of(corpus.cluster, sequences, counting).cells()
    squares = Links.of_cells(sources, targets, cosines**2, corpus.size)
    whole = decaying(1, 1, 300)
    return [
        Channel("walks", Method.MOVIE_LINKS, Blends(0.7, 0.7), walks, whole, budget=10_000),
        Channel("closest", Method.MOVIE_LINKS, Blends(0.4, 0.4), squares, whole, budget=2000),
    ]
