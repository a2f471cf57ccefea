"""Each channel's score for each candidate, and their blend."""

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints
from starcast_core.kernels.compiling import step
from starcast_core.kernels.vectors import LANES, load, load_bytes, splat, store, total, zeros
from starcast_core.ranking.channels import Channels, Method
from starcast_core.ranking.queries import CANDIDATES
from starcast_core.ranking.stages.arrays import Candidates, Contents, Inputs, Tally
from starcast_core.ranking.stages.inputs import depth_of
from starcast_core.ranking.stages.sums import clear, match, span_of, sum_profile

_SHARPNESS, FAINT = 2.0, 0.01
"""Where the blend gives the odds, they are its share of the best, plus FAINT, to this power."""


@step
def score_channels(
    channels: Channels,
    inputs: Inputs,
    trending: Floats,
    contents: Contents,
    rows: Ints,
    candidates: Candidates,
    profile: Tally,
    spare: Floats,
) -> None:
    """Fill in the scores of the candidates that have these rows."""
    for channel, method in enumerate(channels.methods):
        fed, scores = inputs.values[channel, : inputs.counts[channel]], candidates.scores[channel]
        scores[:] = 0
        if method == Method.TRENDING:
            for slot, movie in enumerate(rows):
                scores[slot] = trending[movie] if movie < len(trending) else 0
        elif len(fed) == 0:
            continue
        elif method == Method.FACTORS:
            _by_factors(channel, channels, fed, rows, scores, spare)
        elif method == Method.CONTENT:
            features = sum_profile(fed, contents, profile)
            for slot in range(len(rows) * (features > 0)):
                scores[slot] = match(profile.totals, contents, rows[slot])
            clear(profile, features)
        else:
            spare[: 2 * CANDIDATES] = 0
            _by_links(channel, channels, fed, candidates.slots, spare)
            for slot in range(CANDIDATES):
                scores[slot] = spare[slot]


@step
def _by_links(channel: int, channels: Channels, inputs: Array, slots: Ints, scores: Floats) -> None:
    """Add the channel's links to `scores`, which are by slot."""
    links, first = channels.links, channels.first_sources[channel]
    depth = depth_of(channels.budgets[channel], len(inputs))
    for fed in inputs:
        amount = fed.amount
        if channels.methods[channel] in (Method.LOOKED_AT, Method.HAD):
            scores[slots[fed.source]] += amount
            continue
        start, stop = span_of(links, first + fed.source, depth)
        for at in range(start, stop):
            scores[slots[np.uint32(links.targets[at])]] += amount * links.weights[at]


@step
def _by_factors(
    channel: int, channels: Channels, inputs: Array, rows: Ints, scores: Floats, vector: Floats
) -> None:
    """Set each candidate's score to the product of its factors with the sum of the inputs'."""
    place, values, row_of = channels.factor_places[channel], channels.factors, channels.factor_rows
    scales, rank = channels.factor_scales[place[0]], place[2]
    vector[:rank] = 0
    for fed in inputs:
        row = row_of[fed.source]
        if row != UNKNOWN:
            amount = fed.amount * scales[0, row]
            for at in range(0, rank, LANES):
                term = splat(amount) * load_bytes(values, place[1] + row * rank + at)
                store(vector, at, load(vector, at) + term)
    for slot, movie in enumerate(rows):
        row = row_of[movie] if movie < len(row_of) else UNKNOWN
        if row != UNKNOWN:
            start, even, odd = place[1] + (scales.shape[1] + row) * rank, zeros(), zeros()
            for at in range(0, rank, 2 * LANES):
                even += load(vector, at) * load_bytes(values, start + at)
                odd += load(vector, at + LANES) * load_bytes(values, start + at + LANES)
            scores[slot] = total(even + odd) * scales[1, row]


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
    return float(_SHARPNESS * (np.log(np.float32(max(share, 0) + FAINT)) + min(share, 0)))
