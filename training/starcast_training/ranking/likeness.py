"""Each movie's nearest by content, among those that have any users."""

import numpy as np

from starcast_core.arrays import Floats, Ints, read_only
from starcast_core.ranking.stages.arrays import Contents, Tally
from starcast_core.ranking.stages.content_links import find_nearest
from starcast_training.ranking.corpus import Corpus

_BLOCKS = 8


def nearest_by_content(corpus: Corpus, movies: Ints, most: int) -> tuple[Ints, Ints, Floats]:
    """Each of these movies beside each of its `most` nearest, best first, and their similarity."""
    content, blocks = corpus.content, np.array_split(movies.astype(np.int32), _BLOCKS)
    contents = Contents(content.movies, content.movies, content.warm_by_feature)
    cells = corpus.cluster.map(_of_block, blocks, contents, corpus.movies.counts, most)
    sources, targets, similarities = map(np.concatenate, zip(*cells, strict=True))
    return sources, targets, similarities


def _of_block(
    movies: Ints, contents: Contents, counts: Ints, most: int
) -> tuple[Ints, Ints, Floats]:
    found = np.zeros((len(movies), most), np.int32)
    similarities = np.zeros(found.shape, np.float32)
    tallies = Tally.of(len(counts)), Tally.of(len(contents.warm_by_feature.spans))
    given = read_only(movies), read_only(contents), read_only(counts)
    find_nearest(*given, tallies, np.empty(most, np.int64), found, similarities)
    is_found = similarities != 0
    return movies[is_found.nonzero()[0]], found[is_found], similarities[is_found]
