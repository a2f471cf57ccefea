"""The kernel that turns forecasts into answers. In NumPy, one pair would take 20 small calls."""

from numba.extending import register_jitable

from starcast_core.arrays import Floats
from starcast_core.kernels.compiling import exact_kernel
from starcast_core.rating.model import CHANCE_LIKED, HIGH, LOW, RATING, round_within

register_jitable(round_within)


@exact_kernel
def fill_answers(
    scores: Floats,
    error_scales: Floats,
    likings: Floats,
    error_quantiles: Floats,
    chance_curve: Floats,
    low: float,
    high: float,
    out: Floats,
) -> None:
    """See `Model.answers`. `error_scales` has one for each pair, or one for all."""
    points, chances = chance_curve[0], chance_curve[1]
    last = len(points) - 1
    density = last / (points[last] - points[0]) if last else 0.0
    for pair in range(len(out)):
        rating = out[pair, RATING] = round_within(scores[pair], low, high)
        scale = error_scales[min(pair, len(error_scales) - 1)]
        for end in LOW, HIGH:
            out[pair, end] = round_within(rating + scale * error_quantiles[end], low, high)
        place = min(max(0.0, (likings[pair] - points[0]) * density), last)
        below = min(max(int(place), 0), last)
        rise = chances[min(below + 1, last)] - chances[below]
        out[pair, CHANCE_LIKED] = round_within(chances[below] + (place - below) * rise, 0.0, 1.0)
