"""What is liked by everyone: now, at the time of asking, and within a genre."""

import numpy as np

from starcast_core.ranking.channels import Blends, Channel, Method
from starcast_core.ranking.ranker import MAX_GENRES
from starcast_training.ranking.corpus import Corpus
from starcast_training.ranking.popularity import top_links

_GENRE_LINKS = 60


def fit(corpus: Corpus) -> list[Channel]:
    movies = corpus.movies
    liked = np.sqrt(movies.trending)
    of_genres = top_links(
        [liked * (movies.genre_bits >> bit & 1) for bit in range(MAX_GENRES)], _GENRE_LINKS
    )
    return [
        Channel("period", Method.PERIOD_LINKS, Blends(0.2, 0.6), corpus.of_periods),
        Channel("genre", Method.GENRE_LINKS, Blends(0.8, 0.8), of_genres),
        Channel("trending", Method.TRENDING, Blends(0.01, 0.01, 1, 0.01)),
    ]
