"""Which of a user's movies speak most for each listed one."""

from typing import Any

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats
from starcast_core.data.events import RATING_CODE
from starcast_core.kernels.compiling import step
from starcast_core.ranking.channels import Channels, Method
from starcast_core.ranking.kinds import LIKED, LOVED
from starcast_core.ranking.stages.arrays import Contents, Inputs, Tally, Taste
from starcast_core.ranking.stages.feedback import star_of
from starcast_core.ranking.stages.sums import add_features, clear, match, span_of

_STRONG_LINKS = 24
"""A link may be a reason only if it is among so many strongest of its source."""

_FAINT = 0.25
"""Nor is a movie that contributes under this share of what the first reason does."""

_FAINT_SIMILARITY = 0.1


@step
def sum_links_to(
    movie: int, channels: Channels, blend: Floats, inputs: Inputs, support: Floats
) -> None:
    """Add to `support`, which is by entry, what each gives this movie in the blend."""
    links = channels.links
    for channel in range(len(blend)):
        method, first = channels.methods[channel], channels.first_sources[channel]
        for fed in inputs.values[channel, : inputs.counts[channel] * (blend[channel] > 0)]:
            amount = blend[channel] * fed.amount
            if method == Method.MOVIE_LINKS:
                start, stop = span_of(links, first + fed.source, _STRONG_LINKS)
                weight = np.float32(0)
                for at in range(start, stop):
                    weight += links.weights[at] * np.float32(links.targets[at] == movie)
                support[fed.entry] += amount * weight
            elif method in (Method.LOOKED_AT, Method.HAD) and fed.source == movie:
                support[fed.entry] += amount


@step
def sum_likeness_to(
    movie: int, inputs: Array, contents: Contents, profile: Tally, support: Floats
) -> None:
    """The same for a cold movie, by its content similarity to each of a channel's inputs."""
    features = add_features(profile, 0, contents, movie, 1.0)
    for fed in inputs:
        similarity = match(profile.totals, contents, fed.source)
        if similarity >= _FAINT_SIMILARITY:
            support[fed.entry] += fed.amount * similarity
    clear(profile, features)


@step
def name_reasons(
    support: Floats, entries: Array, taste: Taste, bounds: Floats, reasons: Array
) -> None:
    """Fill in the REASONs from the entries with the most support that the user thought well of."""
    total = np.float32(1e-12)
    for position, entry in enumerate(entries):
        total += max(support[position], 0)
        if not _is_well_thought_of(entry, taste.mean_rating, bounds):
            support[position] = 0
    for reason in reasons:
        best, most = UNKNOWN, max(_FAINT * reasons[0].contribution * total, 0.0)
        for position in range(len(entries)):
            if support[position] > most:
                best, most = position, support[position]
        if best != UNKNOWN:
            entry, support[best] = entries[best], 0
            reason.movie, reason.kind, reason.rating = entry.movie, entry.kind, entry.rating
            reason.contribution = most / total


@step
def _is_well_thought_of(entry: Any, mean_rating: float, bounds: Floats) -> bool:
    """A rating must be high both on the scale and for this user."""
    if entry.kind != RATING_CODE or entry.level == LOVED:
        return bool(entry.level >= LIKED)
    least = mean_rating - (star_of(bounds) / 3 if entry.level == LIKED else 0)
    return bool(entry.rating >= max(least, (bounds[1] + bounds[2]) / 2))
