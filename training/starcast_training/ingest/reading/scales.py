"""Ratings from their text, and their scale from the values that occur."""

import math
import re

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.data.scale import Scale
from starcast_core.errors import InputError

_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

_USUAL_TOPS = (1, 5, 10, 100)
_OTHER_TOPS = (2, 3, 4, 6, 7, 20)
"""The tops that a scale is assumed to have, and those that it has only if many ratings say so."""

_RARE = 0.005
"""Values that make up no more than this share of the ratings are taken for mistakes."""

_ENOUGH = 100
"""With fewer ratings than this, a value may be absent, or seem rare, by chance."""


def number_of(text: str) -> float:
    """The number that the text spells, or NaN if it spells no finite one. A comma is a point."""
    plain = text.removeprefix("'").replace(",", ".").replace("−", "-")
    number = float(plain) if len(plain) < 400 and _DECIMAL.fullmatch(plain) else math.nan
    return number if math.isfinite(number) else math.nan


def are_outside(scale: Scale, values: Floats) -> Mask:
    """Whether each value lies below or above the scale. NaN does neither."""
    return (values < scale.low) | (values > scale.high)


def infer(label: str, values: Floats, counts: Ints) -> Scale:
    """The usual scale that nearly all ratings lie on, from their distinct `values` and `counts`.

    The values are in order. Raises InputError if they look like counts, or one like a code for "not
    rated". The caller refuses any strays outside the scale.
    """
    scale, code = _usual_scale(values, counts), _likely_code(values, counts)
    if scale and code is not None and not scale.low <= code <= scale.high:
        code = None  # It is a stray.
    real = values != code
    if code is not None:
        scale = _usual_scale(values[real], counts[real])
    if scale is None or _look_like_counts(values[real], counts[real], scale):
        raise InputError(
            f"{label}: the values run from {values[0]:g} to {values[-1]:g} and look like counts, "
            "such as plays or clicks, not ratings. To import them as such, add --events. If they "
            "are ratings, give their scale with --scale LOW HIGH. If the ratings are in another "
            "column, add --rating-column."
        )
    if code is not None:
        share = counts[values == code].sum() / counts.sum()
        raise InputError(
            f"{label}: {share:.0%} of the ratings are {code:g}, which looks like a code for 'not "
            f"rated'. To leave those rows out, add --unrated {code:g}. With --event view too, they "
            f"are kept as views. If it is a real rating, add {option_for(scale, values)}."
        )
    return scale


def _few(counts: Ints) -> float:
    """How many of these ratings may be mistakes."""
    return max(_RARE * int(counts.sum()), int(counts.sum()) >= 5)


def _usual_scale(values: Floats, counts: Ints) -> Scale | None:
    total, sizes, few = int(counts.sum()), np.abs(values), _few(counts)

    def is_top(top: int) -> bool:
        beyond = counts[sizes > top].sum()
        apart = top > 1 and beyond <= total / 5 and not ((sizes > top) & (sizes <= 2 * top)).any()
        return bool(beyond <= few * (top > 1) or apart)

    high = next(filter(is_top, _USUAL_TOPS), None)
    if high is None:
        return None
    highest = sizes[sizes <= high].max(initial=0)
    if total >= _ENOUGH and highest in _OTHER_TOPS and counts[sizes == highest].sum() > total / 50:
        high = int(highest)
    if counts[(values < 0) & (sizes <= high)].sum() > few:
        return Scale(-float(high), float(high))
    zeros = counts[values == 0].sum()
    stray_zeros = high <= 5 and total >= _ENOUGH and zeros <= few  # Often a code for "unrated".
    low = values[values > 0 if stray_zeros else values >= 0].min(initial=1)
    return Scale(float(low) if low in (0.5, 1) and high > 1 else 0.0, float(high))


def _likely_code(values: Floats, counts: Ints) -> float | None:
    """The lowest or the highest value, if it is common and stands apart from the rest."""
    if len(values) < 2:
        return None
    low, high, few = values[0], values[-1], _few(counts)
    if counts[0] > few and low < 0 <= values[1] and high > 1 and high != -low:
        return float(low)
    if counts[0] > few and low == 0 and high > 2:
        # Real ratings thin out towards 0, as they do from 2 to 1, give or take chance.
        steps = np.ceil(values / max(1, high / 10))
        zeros, ones, twos = (counts[steps == step].max(initial=0) for step in range(3))
        expected = ones * min(1, ones / max(twos, 1))
        if not ones or zeros > 1.2 * expected + 2 * math.sqrt(zeros + ones):
            return 0.0
    if high == 99 and counts[-1] > max(counts.sum() / 20, 5 * counts[-2]):
        return 99.0
    is_apart = high - values[-2] > max(2, (values[-2] - low) / 2) and len(values) > 2
    if counts[-1] > few and is_apart and (counts.sum() >= 30 or high in (99, 999)):
        return float(high)
    return None


def _look_like_counts(values: Floats, counts: Ints, scale: Scale) -> bool:
    """Whether the values crowd at the bottom of the scale. Ratings gather in its upper half."""
    inside = (values > 0) & (values <= scale.high)
    if scale.low < 0 or not inside.any():
        return False
    values, counts = values[inside], counts[inside]
    if scale.high == _USUAL_TOPS[-1]:
        return bool(counts[values > scale.high / 2].sum() < counts.sum() / 5)
    is_whole = (values == np.rint(values)).all() and values[-1] > 3 and counts.sum() >= 30
    upper = counts[values > (1 + values[-1]) / 2].sum()
    return bool(is_whole and values[counts.argmax()] <= 2 and upper < counts.sum() / 5)


def option_for(scale: Scale, values: Floats) -> str:
    """The text of the `--scale` option that would widen the scale to take in these values."""
    return f"--scale {min(scale.low, values.min()):g} {max(scale.high, values.max()):g}"


def advice_on_strays(scale: Scale, values: Floats, can_widen: bool) -> str:
    """What to do about those of the distinct `values` that lie outside the scale, if any."""
    strays = values[are_outside(scale, values)]
    unrated = (
        f"If {strays[0]:g} means 'not rated', add --unrated {strays[0]:g}. "
        if len(strays) == 1
        else ""
    )
    wider = f"If the scale is wider, add {option_for(scale, values)}. "
    return unrated + wider * (can_widen and len(strays) > 0)


def check_against(label: str, store: Scale, values: Floats, counts: Ints) -> None:
    """Raise InputError if the ratings as a whole seem to lie on another scale than the store's.

    A few strays are left for the caller to report as bad rows.
    """
    outside = counts[are_outside(store, values)].sum()
    if counts.sum() >= 20 and outside > max(1, counts.sum() / 20):
        raise InputError(
            f"{label} has ratings from {values.min():g} to {values.max():g}, and the store's scale "
            f"is {store}. {advice_on_strays(store, values, True)}Convert them if they are on "
            "another scale."
        )
    if counts.sum() >= 50 and values.max() <= store.low + 0.55 * store.width and len(values) > 2:
        raise InputError(
            f"{label} has ratings from only {values.min():g} to {values.max():g}, and the store's "
            f"scale is {store}. If that is theirs, add --scale {store.low:g} {store.high:g}."
        )
