"""Likeness in genres, year, title and attributes, which needs no feedback on either movie."""

import numpy as np

from starcast_core.arrays import Floats, Ints, read_only
from starcast_core.ranking.channels import Blends, Channel, Method, decaying
from starcast_core.ranking.links import Links
from starcast_core.ranking.stages.arrays import Contents, Tally
from starcast_core.ranking.stages.content_links import find_nearest
from starcast_training.ranking.corpus import Corpus

_LINKS, _MAX_SOURCES, _BLOCKS = 32, 100_000, 8


def fit(corpus: Corpus) -> list[Channel]:
    links = _nearest(corpus)
    channels = [
        Channel(
            "content", Method.CONTENT, Blends(0.1, 0.1, 0.1, 0.3), recency=decaying(20, 0.5, 64)
        ),
        Channel(
            "content_links",
            Method.MOVIE_LINKS,
            Blends(0.2, 0.2, 0, 0.3),
            links,
            decaying(5, 0.2, 64),
        ),
    ]
    if corpus.is_ordered:
        channels.append(
            Channel("content_of_latest", Method.CONTENT, Blends(), recency=decaying(0.3))
        )
        channels.append(Channel("content_lately", Method.CONTENT, Blends(), recency=decaying(3)))
    return channels


def _nearest(corpus: Corpus) -> Links:
    content, counts = corpus.content, corpus.movies.counts
    contents = Contents(content.movies, content.movies, content.warm_by_feature)
    sources = corpus.movies.order[counts[corpus.movies.order] > 0][:_MAX_SOURCES]
    cells = corpus.cluster.map(_cells_of_block, np.array_split(sources, _BLOCKS), contents, counts)
    return Links.of_cells(*map(np.concatenate, zip(*cells, strict=True)), corpus.size)


def _cells_of_block(sources: Ints, contents: Contents, counts: Ints) -> tuple[Ints, Ints, Floats]:
    found, weights = (np.zeros((len(sources), _LINKS), kind) for kind in (np.int32, np.float32))
    tallies = Tally.of(len(counts)), Tally.of(len(contents.warm_by_feature.spans))
    given = map(read_only, (sources, contents, counts))
    find_nearest(*given, tallies, np.empty(_LINKS, np.int64), found, weights)
    return sources[weights.nonzero()[0]], found[weights != 0], weights[weights != 0] ** 2
