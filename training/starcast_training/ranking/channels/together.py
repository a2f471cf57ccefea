"""The cosine of who liked two movies. It is what `similar` rests on."""

from starcast_core.ranking.channels import Blends, Channel, Method, decaying
from starcast_training.ranking.corpus import Corpus


def fit(corpus: Corpus) -> list[Channel]:
    links = corpus.similarities
    whole = Channel(
        "together",
        Method.MOVIE_LINKS,
        Blends(0.3, 0.5, 0.3, 1),
        links,
        decaying(1, 1, 100),
        budget=4000,
    )
    if not corpus.is_ordered:
        return [whole._replace(recency=decaying(1, 1, 300), budget=8000)]
    return [
        whole,
        Channel("together_lately", Method.MOVIE_LINKS, Blends(0.3, 0.1), links, decaying(2)),
    ]
