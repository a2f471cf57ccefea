"""Links to cold movies, which each borrows from the warm ones most like it in content."""

import numpy as np
from scipy import sparse

from starcast_core.arrays import most_frequent
from starcast_core.ranking.channels import Blends, Channel, Method, decaying
from starcast_core.ranking.links import Links
from starcast_training.ranking.corpus import Corpus
from starcast_training.ranking.likeness import nearest_by_content

_MAX_COLD, _LENDERS = 10_000, 12
_LINKS_LENT, _LINKS = 40, 100

_SHARPNESS, _SHRINKAGE = 4, 0.1
"""A lender's weight is its similarity to this power, over the sum of those plus the shrinkage."""

_OWN_LINK = 0.3
"""As if each lender were this strongly linked to itself."""


def fit(corpus: Corpus) -> list[Channel]:
    size = corpus.size
    cold = most_frequent(
        corpus.content.movies.cold_weights * (corpus.movies.counts == 0), _MAX_COLD
    )
    borrowers, lenders, similarities = nearest_by_content(corpus, cold, _LENDERS)
    weights = similarities**_SHARPNESS
    weights = weights / (np.bincount(borrowers, weights, size)[borrowers] + _SHRINKAGE)
    sources, targets, cosines = corpus.similarities.first(_LINKS_LENT).cells()
    lent = sparse.csr_array(
        (cosines, (sources, targets)), (size, size)
    ) + _OWN_LINK * sparse.eye_array(size)
    links = Links.of(lent @ sparse.csr_array((weights, (lenders, borrowers)), (size, size))).first(
        _LINKS
    )
    return [
        Channel("borrowed", Method.COLD_LINKS, Blends(), links, decaying(20, 0.5, 32), budget=1500)
    ]
