"""Each fold's lists: the ranker's, the most popular movies, and each model's highest ratings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.data.events import RATING_CODE
from starcast_core.data.times import NO_TIME
from starcast_core.options import TrainOptions
from starcast_core.rating.model import Model
from starcast_training.analysis.folds import Fold
from starcast_training.analysis.own_models import FittedOwnModel
from starcast_training.dataset.loading import Dataset
from starcast_training.dataset.ratings import Split
from starcast_training.dataset.splits import lottery
from starcast_training.dataset.timelines import Timelines, TimelineShard
from starcast_training.evaluation.held_out import pairs_table
from starcast_training.ranking.fitting import Fitter
from starcast_training.ranking.goals import Goal
from starcast_training.ranking.history_splits import (
    HeldOutUser,
    HistorySplit,
    HoldOut,
    held_out_users,
    known_movies,
    without_all,
)
from starcast_training.ranking.metrics import Quality, lists_by, measure
from starcast_training.ranking.ordering import learn_ordering
from starcast_training.ranking.training import TEST_USERS, make_lists

_MAX_PAIRS, _MIN_USERS = 20_000_000, 100
"""A rating model predicts every movie for each user, so a large catalogue is tried on fewer."""

Predict = Callable[[int, Ints], Floats]
"""From a user and some movies, by their rows in the dataset, to predicted ratings."""


class MeasuredLists(NamedTuple):
    """Of one fold: its users' rows, and the `Quality` of each model's lists at each length."""

    users: Ints
    qualities: dict[tuple[str, int], Quality]


def hold_out_of(fold: Fold, timelines: Timelines, goal: Goal) -> HoldOut:
    """The fold, as lists are tested on it."""
    by_ratings = timelines.ratings.count > 0 and bool(goal.kinds.is_goal[RATING_CODE])
    is_held = partial(_is_held, fold=fold, goal=goal, by_ratings=by_ratings)
    is_known = known_movies(timelines, is_held)
    users = timelines.users.map(_held_out_users, is_held, fold, goal, is_known)
    return HoldOut(HistorySplit("fold", "Fold", "new"), is_held, [u for own in users for u in own])


def measure_lists(
    timelines: Timelines,
    goal: Goal,
    hold_out: HoldOut,
    predictors: Mapping[str, Predict],
    options: TrainOptions,
    lengths: Sequence[int],
) -> MeasuredLists:
    """Learn a ranker without the hold-out. Measure it, and lists by the `predictors`, on a sample
    of the users who have both a history and a hit to find."""
    users = [
        u for u in hold_out.users if len(u.liked) and len(u.history.movies) + len(u.events.movies)
    ]
    most = TEST_USERS[options.preset]
    if predictors:
        most = min(most, max(_MAX_PAIRS // timelines.ratings.n_movies, _MIN_USERS))
    draws = lottery(timelines.user_hashes[[user.row for user in users]], options.seed)
    users = [users[at] for at in np.sort(draws.argsort(kind="stable")[:most])]
    lists: dict[str, Ints] = {}
    if users:
        kept, fitter = without_all(timelines, [hold_out]), Fitter(timelines, goal, options.preset)
        ordering = learn_ordering(kept, fitter, options)
        ranker = ordering.applied_to(fitter.fit(kept, ordering.worths))
        lists = make_lists(kept, users, hold_out.method.visit, ranker, options.seed, max(lengths))
        lists.pop("predicted_rating", None)  # The predictors stand in its place.
        for name, predict in predictors.items():
            lists[name] = lists_by(
                partial(_scores, predict, ranker.movies.counts), users, max(lengths)
            )
    qualities = {
        (name, k): measure(users, own[:, :k]) for k in lengths for name, own in lists.items()
    }
    return MeasuredLists(np.array([user.row for user in users], int), qualities)


def predictors_of(
    dataset: Dataset, split: Split, models: Mapping[str, Model], own: Sequence[FittedOwnModel]
) -> Iterator[tuple[str, Predict]]:
    """Each of these models, which were fitted on what the split kept, by name."""

    def of_ours(model: Model, user: int, movies: Ints) -> Floats:
        row = split.user_rows.take(user, mode="clip")  # The last is UNKNOWN.
        return model.scorer.score(model.scorer.raters(int(row)), split.movie_rows[movies], NO_TIME)

    def of_theirs(model: FittedOwnModel, user: int, movies: Ints) -> Floats:
        users = pa.repeat(dataset.user_ids[user], len(movies))
        return model.predict(all_movies.take(movies).set_column(0, "user_id", users))

    rows = np.arange(dataset.ratings.n_movies)
    all_movies = pairs_table(dataset, 0 * rows, rows, np.full(len(rows), NO_TIME))
    yield from ((name, partial(of_ours, model)) for name, model in models.items())
    yield from ((model.name, partial(of_theirs, model)) for model in own)


def _scores(predict: Predict, counts: Ints, user: HeldOutUser) -> Floats:
    """The user's prediction for each movie whose count is not zero."""
    scores, movies = np.full(len(counts), -np.inf), counts.nonzero()[0]
    scores[movies] = predict(user.row, movies)
    return scores


def _is_held(shard: TimelineShard, fold: Fold, goal: Goal, by_ratings: bool) -> Mask:
    """Of a drawn pair, all is held out from its first decision on. Views before that stay."""
    if fold.options.split == "time":
        return fold.is_held(shard)
    is_decision = shard.kinds == RATING_CODE if by_ratings else goal.is_decision(shard.kinds)
    drawn = is_decision.nonzero()[0][fold.is_held(shard.only(is_decision))]
    return shard.is_from(shard.pairs()[drawn], drawn, np.arange(len(shard.times)))


def _held_out_users(
    shard: TimelineShard,
    is_held: Callable[[TimelineShard], Mask],
    fold: Fold,
    goal: Goal,
    is_known: Mask,
) -> list[HeldOutUser]:
    held = is_held(shard)
    tested = shard.only(held & fold.is_tested(shard.times))
    return held_out_users(shard.only(~held), tested, goal, is_known)
