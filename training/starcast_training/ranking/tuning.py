"""Choosing the ranker's blend for one kind of visit, and the worth of each kind of event."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from starcast_core.arrays import Floats
from starcast_core.data.events import DISLIKE_CODE, RATING_CODE
from starcast_core.data.times import Visit
from starcast_core.options import TrainOptions
from starcast_core.ranking.ranker import Ranker
from starcast_training.dataset.timelines import Timelines
from starcast_training.ranking.fitting import BlendParams, RankerFactory
from starcast_training.ranking.goals import Goal
from starcast_training.ranking.history_splits import (
    LAST_5,
    NEXT_VISIT,
    RANDOM_5,
    HeldOutUser,
    HistorySplit,
    split_histories,
)
from starcast_training.ranking.metrics import measure

DEFAULTS = {
    LAST_5: BlendParams(taste_lambda=200, old_ratings=0.3, sequence=1.5, prior=0),
    NEXT_VISIT: BlendParams(taste_lambda=2000, old_ratings=1, sequence=0.6, prior=1.2),
    RANDOM_5: BlendParams(taste_lambda=200, old_ratings=1, sequence=0, prior=0),
}
"""Where tuning starts, and what is used when there is too little to tune on."""

_CHOICES = {
    "sequence": (0, 0.6, 1.5, 3),
    "prior": (-0.4, 0, 0.6, 1.2, 2.4),
    "old_ratings": (0.3, 1),
}
_LAMBDA_STEP = 6
"""Only the default lambda and this multiple of it are tried, since each takes a solve."""

_OWN_WEIGHTS = (0.1, 0.3, 1, 3)
_WORTHS = (0.03, 0.3, 1)
"""None is zero, so that any event moves a list that has nothing better to go on."""

_TUNED_KINDS = 8
"""Only the commonest kinds have their worths tuned. The rest keep their first estimates."""

_MIN_USERS = 20


def scores_of(ranker: Ranker, user: HeldOutUser, visit: Visit) -> Floats:
    """The held-out user's score for each movie, as it would be served."""
    return ranker.scores(ranker.feedback(user.history, user.events, visit), visit)


def tune(
    timelines: Timelines, goal: Goal, method: HistorySplit, options: TrainOptions, most: int
) -> tuple[BlendParams, int]:
    """The best settings on a validation split of up to `most` users, and how many chose them."""
    best = DEFAULTS[method]
    kept, held_out = split_histories(timelines, goal, method, most, options.seed + 1)
    users = [user for user in held_out if len(user.liked)]
    repeating = [_with_repeats(user) for user in held_out]
    has_repeats = sum(len(user.again) > 0 for user in held_out) >= _MIN_USERS
    if len(users) < _MIN_USERS and not has_repeats:
        return best, 0
    names = ("prior",) if method == RANDOM_5 else tuple(_CHOICES)
    trials: list[dict[str, Any]] = [{name: value} for name in names for value in _CHOICES[name]]
    trials += [{"taste_lambda": best.taste_lambda * times} for times in (1, _LAMBDA_STEP)]
    factory = RankerFactory(kept, goal, options.preset, [best._replace(**own) for own in trials])
    best = best._replace(worths=tuple(factory.first_worths.tolist()))
    if len(users) >= _MIN_USERS:
        search = _Search(factory, users, method.visit, best)
        if (kept.kind_counts * ~goal.kinds.bars()).any():
            search.try_each([{"revisits": weight} for weight in _OWN_WEIGHTS])
        search.try_each(trials)
        for code in _tuned_codes(kept):
            search.try_each([{"worths": own} for own in _with_worths(search.best, code, goal)])
        best = search.best
    if has_repeats:
        search = _Search(factory, repeating, method.visit, best)
        search.try_each([{"repeats": weight} for weight in _OWN_WEIGHTS])
        best = search.best
    return best, len(users)


class _Search:
    """Changes one setting at a time, and keeps it only for a gain of over its standard error."""

    def __init__(
        self, factory: RankerFactory, users: Sequence[HeldOutUser], visit: Visit, start: BlendParams
    ) -> None:
        self._factory, self._users, self._visit = factory, users, visit
        self.best, self._best_ndcg, self._tried = start, self._ndcg(start), {start}

    def try_each(self, trials: Sequence[dict[str, Any]]) -> None:
        for trial in trials:
            if (params := self.best._replace(**trial)) not in self._tried:
                self._tried.add(params)
                gains = (ndcg := self._ndcg(params)) - self._best_ndcg
                if gains.mean() > gains.std() / len(gains) ** 0.5:
                    self.best, self._best_ndcg = params, ndcg

    def _ndcg(self, params: BlendParams) -> Floats:
        ranker = self._factory.ranker(params, params)
        return measure(self._users, lambda user: scores_of(ranker, user, self._visit)).ndcg


def _with_repeats(user: HeldOutUser) -> HeldOutUser:
    """The user as a list with repeats is judged: nothing is barred, and every goal is a hit."""
    return user._replace(liked=np.concatenate([user.liked, user.again]), had=user.had[:0])


def _tuned_codes(timelines: Timelines) -> list[int]:
    """The commonest kinds, less dislikes. One kind alone has nothing to be worth more than."""
    present = timelines.kind_counts.nonzero()[0].tolist()
    codes = [code for code in present if code not in (RATING_CODE, DISLIKE_CODE)]
    codes.sort(key=lambda code: -timelines.kind_counts[code])
    return codes[:_TUNED_KINDS] if len(present) > 1 else []


def _with_worths(params: BlendParams, code: int, goal: Goal) -> Iterator[tuple[float, ...]]:
    """The worths, with each other choice for one kind. A goal never gets the least."""
    for worth in _WORTHS[bool(goal.kinds.is_goal[code]) :]:
        yield (*params.worths[:code], worth, *params.worths[code + 1 :])
