"""What is trending among users with the same attributes. It shapes a new user's first list."""

import numpy as np
from scipy import sparse

from starcast_core.ranking.channels import Blends, Channel, Method
from starcast_core.ranking.links import NO_LINKS, Links
from starcast_training.models.linear_algebra import block_matrix
from starcast_training.ranking.audiences import likes_matrix
from starcast_training.ranking.corpus import Corpus

_MOVIES, _LINKS = 2000, 128
"""Of the most trending, each audience is linked to so many."""

_SHRINKAGE = 1.0
"""Added to an audience's likes of a movie, and to those expected of it."""

_BLOCK = 1000


def fit(corpus: Corpus) -> list[Channel]:
    links = _links(corpus) if corpus.audiences else NO_LINKS
    return [Channel("audience", Method.ATTRIBUTE_LINKS, Blends(no_taste=3), links, budget=4000)]


def _links(corpus: Corpus) -> Links:
    """A link is how much a movie is trending, times the square of its lift in the audience."""
    sequences, height, movies = (
        corpus.gathered,
        corpus.timelines.user_features.height,
        corpus.movies.order[:_MOVIES],
    )
    features = sparse.hstack(
        [block_matrix(own, height) for own in corpus.audiences.values()], "csr"
    )
    likes = likes_matrix(sequences, corpus.size)[:, movies]
    table = sparse.csr_array(features[sequences.users].maximum(0).T @ likes)
    shares, cells = likes.sum(axis=0) / likes.sum(), []
    for first in range(0, table.shape[0], _BLOCK):
        found = table[first : first + _BLOCK].toarray()
        lifts = (found + _SHRINKAGE) / (found.sum(axis=1, keepdims=True) * shares + _SHRINKAGE)
        weights = corpus.movies.trending[movies] * lifts**2
        best = np.argsort(-weights, axis=1, kind="stable")[:, :_LINKS]
        sources = np.arange(first, first + len(found)).repeat(best.shape[1])
        cells.append((sources, movies[best].ravel(), np.take_along_axis(weights, best, 1).ravel()))
    return Links.of_parts(cells, table.shape[0])
