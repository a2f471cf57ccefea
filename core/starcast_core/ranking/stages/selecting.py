"""How a `Selection` bars movies and boosts them."""

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.kernels.compiling import kernel_of_steps, step
from starcast_core.ranking.channels import Method
from starcast_core.ranking.queries import CANDIDATES
from starcast_core.ranking.selection import Boosts, Narrowing, Selection
from starcast_core.ranking.stages.arrays import Tally
from starcast_core.ranking.stages.scoring import FAINT
from starcast_core.ranking.stages.sums import add_one

_FEWEST_TOTALS = 4 * CANDIDATES


@kernel_of_steps
def follow_order(selection: Selection, is_excluded: Mask, offset: int, rows: Ints) -> int:
    """Fill in `rows` from `offset` on, in the selection's own order. Return how many there are.

    `is_excluded` is blank, and is left so.
    """
    mark(is_excluded, selection.excluded, True)
    count = -offset
    for movie in selection.order:
        if count == len(rows):
            break
        if not is_excluded[movie] and is_of_use(selection.narrowing, movie):
            rows[max(count, 0)] = movie
            count += 1
    mark(is_excluded, selection.excluded, False)
    return max(count, 0)


@step
def mark(mask: Mask, rows: Ints, value: bool) -> None:
    for row in rows:
        mask[row] = value


@step
def is_of_use(narrowing: Narrowing, movie: int) -> bool:
    """Whether the narrowing leaves this movie in."""
    (starts, codes), full, may_pass = narrowing
    if len(may_pass) and not may_pass[movie]:
        return False
    for code in codes[starts[movie] : starts[movie + 1]] if len(full) else codes[:0]:
        low, size = 0, len(full)
        while size > 1:
            low += size // 2 * (full[low + size // 2] <= code)
            size -= size // 2
        if full[low] == code:
            return False
    return True


@step
def prepare_boosts(
    selection: Selection, methods: Ints, blend: Floats, trending: Floats, tally: Tally, count: int
) -> tuple[int, float]:
    """Return how many totals are now touched, and the `floor` for `boosted`, or 0 with no boost.

    A user with no history has no totals, beside which the least boost would outweigh all. So the
    first movies in order get those of the trending channel.
    """
    if not len(selection.boosts.classes):
        return count, 0.0
    weight = 0.0
    for channel, method in enumerate(methods):
        weight += blend[channel] * (method == Method.TRENDING)
    for movie in selection.order[: max(_FEWEST_TOTALS - count, 0)]:
        if movie < len(trending):
            count = add_one(tally, count, movie, weight * trending[movie])
    best = np.float32(1e-6)
    for movie in tally.touched[:count]:
        total = tally.totals[np.uint32(movie)]
        if total > best and selection.passes[movie]:
            best = total
    return count, float(FAINT * best)


@step
def boosted(boosts: Boosts, movie: int, total: float, floor: float) -> float:
    """The first stage's total, as the boosts will change the odds, which go by its square."""
    gain = np.sqrt(boosts.factors[boosts.classes[np.uint32(movie)]])
    return float((total + floor) * gain if total + floor > 0 else (total + floor) / gain)


@step
def boost_odds(boosts: Boosts, rows: Ints, odds: Floats) -> None:
    for slot in range(len(rows) if len(boosts.classes) else 0):
        odds[slot] += np.log(boosts.factors[boosts.classes[rows[slot]]])
