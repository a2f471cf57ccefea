"""Choosing each channel's weight in a blend, and the worth of each kind of event."""

from collections.abc import Callable

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.data.events import DISLIKE_CODE
from starcast_core.ranking.channels import Method
from starcast_training.dataset.timelines import Timelines
from starcast_training.ranking.examples import Examples, quality, standard_errors
from starcast_training.ranking.goals import Goal

_STEPS = 0, 0.4, 2.5
"""What a weight may be multiplied by, in each round."""

_FROM_NOTHING = 0.1, 0.5
_ROUNDS = 2

_FIXED = Method.GENRE_LINKS, Method.ATTRIBUTE_LINKS, Method.TRENDING, Method.COLD_LINKS
"""These are there for good sense, which logs do not reward."""

_KEPT = Method.LOOKED_AT, Method.HAD
"""These never fall to 0."""

_WORTHS = 0.03, 0.3, 1
"""None is 0, so that any event moves a list that has no other. A goal never gets the least."""

_TUNED_KINDS = 8
"""Only the commonest kinds have their worths tuned. The rest keep their first estimates."""


def tune_blend(start: Floats, methods: Ints, examples: Examples) -> Floats:
    """Change one weight at a time, and keep the change for a gain of over its standard error.

    `examples` have the channels' scores. Channels that propose go first, since only they decide
    which movies are candidates.
    """
    blend, by_channel = start.copy(), np.moveaxis(examples.values[..., :-1], 2, 0).copy()
    tuned = [
        at for at, method in enumerate(methods) if method not in _FIXED and by_channel[at].any()
    ]
    for can_propose in True, False:
        is_counted = (methods <= Method.HAD) | (not can_propose)
        total = np.tensordot(blend * is_counted, by_channel, 1)
        best = quality(total, examples)
        for channel in [at for at in tuned if (methods[at] <= Method.HAD) == can_propose] * _ROUNDS:
            weight = blend[channel]
            for candidate in [weight * step for step in _STEPS] if weight else _FROM_NOTHING:
                changed = total + np.float32(candidate - blend[channel]) * by_channel[channel]
                found = quality(changed, examples)
                if (candidate or methods[channel] not in _KEPT) and standard_errors(
                    found - best, examples.users
                ) > 1:
                    blend[channel], total, best = candidate, changed, found
    if blend[tuned].any():  # The fixed ones keep their strength beside the rest.
        blend[tuned] *= np.linalg.norm(start[tuned]) / np.linalg.norm(blend[tuned])
    return blend


def tune_worths(
    start: Floats,
    timelines: Timelines,
    goal: Goal,
    quality_with: Callable[[Floats], tuple[Floats, Ints]],
) -> Floats:
    """Likewise for each kind of event. `quality_with(worths)` gives lists' qualities and users."""
    present = np.argsort(-timelines.kind_counts, kind="stable")[
        : np.count_nonzero(timelines.kind_counts)
    ]
    codes = [code for code in present.tolist() if code > DISLIKE_CODE][:_TUNED_KINDS]
    if len(present) < 2 or not codes:  # One kind alone has nothing to be worth more than.
        return start
    worths, (best, users) = start, quality_with(start)
    for code in codes:
        for worth in _WORTHS[bool(goal.kinds.is_goal[code]) :]:
            candidate = np.where(np.arange(len(worths)) == code, np.float32(worth), worths)
            found = best if candidate[code] == worths[code] else quality_with(candidate)[0]
            if standard_errors(found - best, users) > 1:
                worths, best = candidate, found
    return worths
