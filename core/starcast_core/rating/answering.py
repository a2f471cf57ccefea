"""The kernel that turns forecasts into answers. In NumPy, one pair would take 20 small calls."""

from numba.extending import register_jitable

from starcast_core.arrays import Floats
from starcast_core.kernels.compiling import exact_kernel
from starcast_core.rating.model import CHANCE_LIKED, HIGH, LOW, RATING, liking, round_within

register_jitable(liking)
register_jitable(round_within)


@exact_kernel
def fill_answers(
    scores: Floats,
    error_scales: Floats,
    liking_shifts: Floats,
    error_quantiles: Floats,
    chance_curve: Floats,
    low: float,
    least_liked: float,
    high: float,
    out: Floats,
) -> None:
    """See `Model.answers`. The second and third have one for each pair, or one for all."""
    points, chances = chance_curve[0], chance_curve[1]
    last = len(points) - 1
    density = last / (points[last] - points[0]) if last else 0.0
    for pair in range(len(out)):
        rating = out[pair, RATING] = round_within(scores[pair], low, high)
        scale = error_scales[min(pair, len(error_scales) - 1)]
        for end in LOW, HIGH:
            out[pair, end] = round_within(rating + scale * error_quantiles[end], low, high)
        shift = liking_shifts[min(pair, len(liking_shifts) - 1)]
        height = liking(scores[pair], scale, shift, least_liked) - points[0]
        place = min(max(0.0, height * density), last)
        below = min(max(int(place), 0), last)
        rise = chances[min(below + 1, last)] - chances[below]
        out[pair, CHANCE_LIKED] = round_within(chances[below] + (place - below) * rise, 0.0, 1.0)
