"""A picture of the rating matrix by groups of users, in which no row or cell is one person's."""

from typing import Any

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.data.times import NO_TIME
from starcast_core.rating.model import RATING
from starcast_core.rating.scorer import Raters
from starcast_core.runs.run import Run

GROUP_SIZE = 20
"""The fewest users that a row of the picture averages over."""

MAX_GROUPS = 50
MIN_RATERS = 5
"""A cell is left empty unless this many of its group rated the movie."""


def picture(run: Run, movies: Ints) -> dict[str, Any]:
    """The busiest users' mean ratings of these movies, and the SVD's. Shapes: (groups, movies).

    It is drawn from the run's arrays when asked for, so that an erased user is gone from it too.
    """
    groups = _groups(run)
    column_of = np.full(len(run.catalogue), -1)
    column_of[movies] = np.arange(len(movies))
    sums, counts = np.zeros((2, len(groups), len(movies)))
    for row, users in enumerate(groups):
        for history in map(run.histories.__getitem__, users):
            columns = column_of[history.movies]
            shown = columns >= 0
            sums[row, columns[shown]] += history.ratings[shown]
            counts[row, columns[shown]] += 1
    users_shown = sum(map(len, groups))
    described = [run.catalogue[row] for row in movies.tolist()]
    pictured = {
        "titles": [movie.title or movie.movie_id for movie in described],
        "genres": [movie.genres[0] if movie.genres else None for movie in described],
        "users": users_shown,
        "min_raters": MIN_RATERS,
        "density": float(counts.sum()) / max(users_shown * len(movies), 1),
        "ratings": _rounded(sums / np.where(counts >= MIN_RATERS, counts, np.nan)),
    }
    if svd := run.models.get("svd"):
        means = (svd.scorer.user_factors[users].mean(axis=0) for users in groups)
        pictured["svd"] = [
            _rounded(svd.answers(Raters(UNKNOWN, own), movies, NO_TIME)[:, RATING]) for own in means
        ]
    return pictured


def _groups(run: Run) -> list[Ints]:
    """Users' rows, the busiest first, in groups of GROUP_SIZE or more. Too few users give none."""
    by_activity = np.argsort(-np.diff(run.histories.starts), kind="stable")
    users = by_activity[~run.erased()[by_activity]][: GROUP_SIZE * MAX_GROUPS]
    return np.array_split(users, len(users) // GROUP_SIZE) if len(users) >= GROUP_SIZE else []


def _rounded(values: Floats) -> Any:
    """The values as nested lists, to two decimals, with None for NaN."""
    return np.where(np.isnan(values), np.array(None), values.round(2)).tolist()
