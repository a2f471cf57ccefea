"""Each channel's score for each candidate, and their blend."""

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints
from starcast_core.kernels.compiling import step
from starcast_core.ranking.channels import Channels, Factors, Method
from starcast_core.ranking.stages.arrays import CANDIDATES, Candidates, Inputs
from starcast_core.ranking.stages.inputs import depth_of
from starcast_core.ranking.stages.sums import span_of

_SHARPNESS, _FAINT = 2.0, 0.01
"""Where the blend gives the odds, they are its share of the best, plus _FAINT, to this power."""


@step
def score_by_links(
    channel: int, channels: Channels, inputs: Inputs, slots: Ints, scores: Floats
) -> None:
    """Add the channel's links to the candidates' `scores`, which are by slot."""
    links, first = channels.links, channels.first_sources[channel]
    depth, is_own = (
        depth_of(channel, channels, inputs),
        channels.methods[channel] >= Method.LOOKED_AT,
    )
    for fed in inputs.values[channel, : inputs.counts[channel]]:
        if is_own:
            scores[slots[fed.source]] += fed.amount
            continue
        start, stop = span_of(links, first + fed.source, depth)
        for at in range(start, stop):
            scores[slots[np.uint32(links.targets[at])]] += fed.amount * links.weights[at]


@step
def score_by_factors(
    factors: Factors, columns: Ints, inputs: Array, rows: Ints, scores: Floats, vector: Floats
) -> None:
    """Set each candidate's score to its product with the sum of the inputs' factors."""
    start, width = np.uint64(columns[0]), np.uint64(columns[1] - columns[0])
    vector[:width] = 0
    for fed in inputs:
        if factors.rows[fed.source] != UNKNOWN:
            values, amount = factors.values[factors.rows[fed.source]], fed.amount
            for at in range(width):
                vector[at] += amount * values[start + at]
    for slot, movie in enumerate(rows):
        if movie < len(factors.rows) and factors.rows[movie] != UNKNOWN:
            values, total = factors.values[factors.rows[movie]], np.float32(0)
            for at in range(width):
                total += vector[at] * values[start + at]
            scores[slot] = total


@step
def blend_scores(blend: Floats, candidates: Candidates, count: int) -> None:
    """Fill in the blend's row of the scores, and the odds that follow from it alone."""
    scores, best = candidates.scores, np.float32(1e-12)
    scores[-1] = 0
    for channel in range(len(blend)):
        for slot in range(CANDIDATES):
            scores[-1, slot] += blend[channel] * scores[channel, slot]
    for slot in range(count):
        best = max(best, abs(scores[-1, slot]))
    for slot in range(count):
        share = scores[-1, slot] / best
        candidates.odds[slot] = odds_of_share(share)


@step
def odds_of_share(share: float) -> float:
    """The log odds of a movie whose score is this share of the best."""
    return float(_SHARPNESS * (np.log(np.float32(max(share, 0) + _FAINT)) + min(share, 0)))
