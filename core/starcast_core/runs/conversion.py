"""The ranker of a run of formats 1 to 4, as today's channels with no network.

It was stored as a blend for each kind of visit: a `prior`, plus a `taste` and a `sequence` channel.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from starcast_core.arrays import Ints, most_frequent
from starcast_core.data.catalogue import Catalogue
from starcast_core.features.encoders import Cells
from starcast_core.features.matrix import FeatureMatrix
from starcast_core.network import NO_NETWORK
from starcast_core.ranking.channels import WINDOW, Blends, Channel, Channels, Method, decaying
from starcast_core.ranking.content import DEFAULT_WEIGHTS, Content
from starcast_core.ranking.kinds import DEFAULT_KINDS, DEFAULT_WORTHS
from starcast_core.ranking.links import Links
from starcast_core.ranking.ranker import Movies, Ranker, Trends

_PRIOR_LINKS, _BUDGET = 2000, 50_000


def converted(old: dict[str, Any], catalogue: Catalogue, counts: Ints) -> Ranker:
    """From the stored fields, the run's catalogue, and each movie's count of users."""
    channels = [
        *_channels(old["same_visit"], "same_visit"),
        *_channels(old["new_visit"], "new_visit"),
        Channel("content", Method.CONTENT, Blends(similar=0.3), recency=decaying(1, 1, 64)),
        Channel("trending", Method.TRENDING, Blends(no_taste=1, similar=0.01)),
    ]
    movies, trending = Movies.of(catalogue), old["trending"] - min(old["trending"].min(), 0)
    return Ranker(
        channel_names=[channel.name for channel in channels],
        channels=Channels.of(channels),
        network=NO_NETWORK,
        network_weights=np.zeros(len(Blends._fields), np.float32),
        movies=movies.with_popularity(counts, trending, movies.statistics),
        trends=Trends.none(),
        content=_content(old.get("content"), catalogue, counts),
        user_encoders={},
        kinds=old.get("kinds", DEFAULT_KINDS),
        worths=old["new_visit"].get("worths", DEFAULT_WORTHS),
        level_bounds=old["level_bounds"].astype(np.float32),
    )


def _channels(blend: dict[str, Any], use: str) -> Iterator[Channel]:
    for name in "taste", "sequence":
        own = blend[name]
        sources, targets, strengths = own["links"].cells()
        links = Links.strongest_first(sources, targets, strengths, len(blend["prior"]))
        weights = Blends(**{use: own["weight"]}, similar=(use, name) == ("new_visit", "taste"))
        reading = own["recency_weights"][::-1][:WINDOW], own["level_weights"]
        yield Channel(f"{use}_{name}", Method.MOVIE_LINKS, weights, links, *reading, _BUDGET)
    rows = most_frequent(np.abs(blend["prior"]), _PRIOR_LINKS)
    prior = Links.of_cells(np.zeros_like(rows), rows, blend["prior"][rows], 1)
    yield Channel(
        f"{use}_prior", Method.PERIOD_LINKS, Blends(**{use: 1}), prior, budget=_PRIOR_LINKS
    )
    for name, method in ("revisits", Method.LOOKED_AT), ("repeats", Method.HAD):
        yield Channel(
            f"{use}_{name}", method, Blends(**{use: blend.get(name, 0)}, similar=name == "revisits")
        )


def _content(old: dict[str, Any] | None, catalogue: Catalogue, counts: Ints) -> Content:
    """Before format 4 there were no features but genres and years, which are encoded anew."""
    if old is None:
        matrix = FeatureMatrix.of_movies(catalogue, DEFAULT_WEIGHTS)
        return Content.of(catalogue, matrix, DEFAULT_WEIGHTS, counts)
    cells = Cells(*old["movies"]["by_movie"].cells())
    return Content.of_cells(catalogue, old["encoders"], old["weights"], cells, counts)
