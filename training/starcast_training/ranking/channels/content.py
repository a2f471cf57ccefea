"""Likeness in genres, year, title and attributes, which needs no feedback on either movie."""

from starcast_core.ranking.channels import Blends, Channel, Method, decaying
from starcast_core.ranking.links import Links
from starcast_training.ranking.corpus import Corpus
from starcast_training.ranking.likeness import nearest_by_content

_LINKS, _MAX_SOURCES = 32, 50_000

_SHRINKAGE = 3
"""A link to a movie that has only so many users counts half."""


def fit(corpus: Corpus) -> list[Channel]:
    warm = corpus.movies.order[corpus.movies.counts[corpus.movies.order] > 0]
    sources, targets, similarities = nearest_by_content(corpus, warm[:_MAX_SOURCES], _LINKS)
    counts = corpus.movies.counts[targets]
    weights = similarities**2 * counts / (counts + _SHRINKAGE)
    links = Links.strongest_first(sources, targets, weights, corpus.size)
    channels = [
        Channel(
            "content", Method.CONTENT, Blends(0.1, 0.1, 0.1, 0.3), recency=decaying(20, 0.5, 48)
        ),
        Channel(
            "content_links",
            Method.MOVIE_LINKS,
            Blends(0.2, 0.2, 0, 0.3),
            links,
            decaying(5, 0.2, 32),
        ),
    ]
    if corpus.is_ordered:
        channels.append(
            Channel("content_of_latest", Method.CONTENT, Blends(), recency=decaying(0.3))
        )
        channels.append(Channel("content_lately", Method.CONTENT, Blends(), recency=decaying(3)))
    return channels
