"""Telling a rating scale from the values that occur."""

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.data.scale import Scale
from starcast_core.errors import InputError

_USUAL_TOPS = (1, 5, 10, 100)
_OTHER_TOPS = (2, 3, 4, 6, 7, 20)
"""The tops that a scale is assumed to have, and those that it has only if many ratings say so."""

_RARE = 0.005
"""Values that make up no more than this share of the ratings are taken for mistakes."""

_ENOUGH = 100
"""With fewer ratings than this, a value may be absent, or seem rare, by chance."""


def infer(label: str, values: Floats, counts: Ints) -> Scale:
    """The usual scale that nearly all ratings lie on, from their distinct `values` and `counts`.

    Raises InputError if they look like counts. The caller refuses any strays outside the scale.
    """
    total, sizes = int(counts.sum()), np.abs(values)
    few = max(_RARE * total, total >= 5)

    def is_top(top: int) -> bool:
        beyond = counts[sizes > top].sum()
        apart = top > 1 and beyond <= total / 5 and not ((sizes > top) & (sizes <= 2 * top)).any()
        return bool(beyond <= few * (top > 1) or apart)

    high = next(filter(is_top, _USUAL_TOPS), None)
    if high is None or _look_like_counts(values, counts):
        raise InputError(
            f"{label}: the values run from {values.min():g} to {values.max():g} and look like "
            "counts, such as plays or clicks, not ratings. If they are ratings, give their scale "
            "with --scale LOW HIGH."
        )
    highest = sizes[sizes <= high].max(initial=0)
    if total >= _ENOUGH and highest in _OTHER_TOPS and counts[sizes == highest].sum() > total / 50:
        high = int(highest)
    if counts[(values < 0) & (sizes <= high)].sum() > few:
        return Scale(-float(high), float(high))
    zeros = counts[values == 0].sum()
    stray_zeros = high <= 5 and total >= _ENOUGH and zeros <= few  # Often a code for "unrated".
    low = values[values > 0 if stray_zeros else values >= 0].min(initial=1)
    return Scale(float(low) if low in (0.5, 1) and high > 1 else 0.0, float(high))


def _look_like_counts(values: Floats, counts: Ints) -> bool:
    """Whether the values are whole numbers, mostly tiny, with a long thin tail, as plays are."""
    if (values != np.rint(values)).any() or values.min() < 0:
        return False
    share = counts[(values >= 1) & (values <= 3)].sum() / max(counts[values >= 1].sum(), 1)
    tail = len(np.unique(values[values > 10])) >= 3 and ((values > 5) & (values <= 20)).any()
    ones = (
        counts[values == 1].sum() > 0.4 * counts.sum()
        and counts[values == 10].sum() * 50 < counts.sum()
    )
    return bool((share > 0.4 and tail) or (ones and counts.sum() >= _ENOUGH and values.max() > 7))


def option_for(scale: Scale, values: Floats) -> str:
    """The text of the `--scale` option that would widen the scale to take in these values."""
    return f"--scale {min(scale.low, values.min()):g} {max(scale.high, values.max()):g}"


def check_against(label: str, store: Scale, values: Floats, counts: Ints) -> None:
    """Raise InputError if the ratings as a whole seem to lie on another scale than the store's.

    A few strays are left for the caller to report as bad rows.
    """
    outside = counts[(values < store.low) | (values > store.high)].sum()
    if counts.sum() >= 20 and outside > max(1, counts.sum() / 20):
        raise InputError(
            f"{label} has ratings from {values.min():g} to {values.max():g}, and the store's scale "
            f"is {store}. If the scale is wider, add {option_for(store, values)}. Convert them if "
            "they are on another scale."
        )
    if counts.sum() >= 50 and values.max() <= store.low + 0.55 * store.width and len(values) > 2:
        raise InputError(
            f"{label} has ratings from only {values.min():g} to {values.max():g}, and the store's "
            f"scale is {store}. If that is theirs, add --scale {store.low:g} {store.high:g}."
        )
