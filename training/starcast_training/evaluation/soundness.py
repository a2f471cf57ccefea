"""Whether the ratings that were added or changed since the active run would spoil a new one.

Two runs' own RMSE tables cannot say. Each has its own options, seed and held-out ratings, and a
file imported again with shuffled ids even lowers the RMSE of sparse data, since each held-out
rating then has a copy to learn from.

So one fixed, quick model is fitted to the active run's ratings. Its prediction is split into an
*effect* of the movie and one of the user, and real ratings are regressed on the two. Sound ratings
have slopes near 1, however late they come. Shuffling the users flattens one slope, shuffling the
movies the other, and shuffling the ratings both.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.data.ids import hash_ids
from starcast_core.data.scale import Scale
from starcast_core.data.times import NO_TIME
from starcast_core.options import TrainOptions
from starcast_core.rating.scorer import Scorer
from starcast_core.runs.run import Run
from starcast_training.dataset.loading import load_table
from starcast_training.dataset.ratings import HeldOutRatings
from starcast_training.dataset.splits import look_up, split_validation
from starcast_training.models.bayesian import plan_for, run_chain
from starcast_training.schema import SCHEMA

SAMPLE_SIZE = 1_000_000
"""A larger run is judged on a sample of its users, with about this many ratings."""

MIN_RATINGS = 100
"""Fewer ratings than this, in the active run or since, tell nothing."""

MIN_SHARE = 0.1
"""Ratings that are a smaller share of the store cannot make a run clearly worse."""

MIN_VARIANCE = 0.005
"""Nor can the loss of an effect that should explain less of the store's variance than this."""

FLAT = 0.25
"""A slope is flat if it is under this share of the slope of the active run's own ratings."""

MIN_STANDARD_ERRORS = 3
"""How far the active run's slope must lie from zero, and a flat slope from that one."""

MIN_CLUSTERS = 10
"""A slope that rests on fewer users, or fewer movies, has no standard error to trust."""

_EFFECTS = "which movies are liked", "what each user likes"


class Slope(NamedTuple):
    """The slope of ratings on one effect. `squares` is what a slope of 1 would explain of them."""

    value: float
    standard_error: float
    squares: float


def sample_ratings(run: Run, share: float) -> pa.Table:
    """All ratings of this share of the run's users. Every run gives the same users for a share."""
    histories, user_ids = run.histories, run.users.ids.tolist()
    drawn = hash_ids(user_ids) / 2**64 <= share
    users = (drawn & ~run.erased())[: run.n_raters].nonzero()[0].tolist()
    if not users:
        return SCHEMA.empty_table()
    movies, ratings, _ = map(np.concatenate, zip(*map(histories.__getitem__, users), strict=True))
    columns = [
        pa.array(user_ids).take(np.repeat(users, np.diff(histories.starts)[users])),
        pa.array(run.catalogue.vocabulary.ids.tolist()).take(movies),
        ratings.astype(np.float64),
        pa.nulls(len(ratings), pa.int64()),
    ]
    return pa.table(columns, schema=SCHEMA)


def find_fault(active: pa.Table, new: pa.Table, scale: Scale) -> str | None:
    """Compare two runs' ratings, as tables of SCHEMA. Say what is clearly wrong with the new."""
    if len(active) < MIN_RATINGS:
        return None
    enough = max(MIN_RATINGS, MIN_SHARE * len(new))
    batches = {how: rows for how, rows in _since(active, new).items() if len(rows) >= enough}
    if not batches:
        return None
    dataset = load_table(active, [], scale)
    split = split_validation(dataset.ratings, TrainOptions())
    kept = split.kept
    scorer = run_chain(kept, plan_for(kept, "fast"), seed=0, timed=False)
    usual = _slopes(scorer, split.held_out)
    min_explained = MIN_VARIANCE * len(new) * kept.deviation**2
    for how, rows in batches.items():
        slopes = _slopes(scorer, split.renumber(look_up(dataset, rows)))
        for effect, before, after in zip(_EFFECTS, usual, slopes, strict=True):
            if after.squares > min_explained and _has_flattened(before, after):
                return (
                    f"{len(rows) / len(new):.0%} of its ratings were {how} since, and those do not "
                    f"follow {effect}. Their agreement with earlier ratings is {after.value:.2f}, "
                    f"where sound ones have {before.value:.2f}, so ratings or ids may be mixed up."
                )
    return None


def _since(active: pa.Table, new: pa.Table) -> dict[str, pa.Table]:
    """The new ratings that were changed since the active run, and those that were added.

    Added values beyond all that the active run saw, as after widening the scale, are left out.
    """
    pair = ["user_id", "movie_id"]
    both = new.join(
        active.select([*pair, "rating"]).rename_columns([*pair, "earlier"]), pair, use_threads=False
    )
    rating, earlier = pc.field("rating"), pc.field("earlier")
    low, high = pc.min_max(active["rating"]).values()
    return {
        "changed": both.filter(rating != earlier),
        "added": both.filter(earlier.is_null() & (rating >= low) & (rating <= high)),
    }


def _has_flattened(before: Slope, after: Slope) -> bool:
    """Whether the slope was clearly positive before, and is clearly much lower after."""
    standard_error = float(np.hypot(before.standard_error, after.standard_error))
    return (
        before.value > MIN_STANDARD_ERRORS * before.standard_error
        and after.value < FLAT * min(before.value, 1)
        and before.value - after.value > MIN_STANDARD_ERRORS * standard_error
    )


def _slopes(scorer: Scorer, ratings: HeldOutRatings) -> list[Slope]:
    """Regress the ratings on the movie's effect and the user's, by least squares."""
    users, movies, values, _, user_groups = ratings
    for_anyone = scorer.score(scorer.raters(UNKNOWN), movies, NO_TIME)
    for_the_user = scorer.score(scorer.raters(users), movies, NO_TIME)
    effects = np.zeros((len(values), len(_EFFECTS)))
    for at, (effect, rows) in enumerate([(for_anyone, movies), (for_the_user - for_anyone, users)]):
        if (known := rows != UNKNOWN).any():
            effects[known, at] = effect[known] - effect[known].mean()
    centred = values - values.mean(dtype=np.float64)
    weights = np.linalg.pinv(effects)  # A slope is its row of weights times the ratings.
    slopes = weights @ centred
    residuals = centred - effects @ slopes
    return [
        Slope(
            float(slope),
            max(
                _standard_error(slope_weights, residuals, clusters)
                for clusters in (user_groups, movies + 1)
            ),
            float(effect @ effect),
        )
        for slope, slope_weights, effect in zip(slopes, weights, effects.T, strict=True)
    ]


def _standard_error(weights: Floats, residuals: Floats, clusters: Ints) -> float:
    """The standard error of `weights @ ratings`, if errors go together within each cluster.

    `clusters` numbers each rating's user, or its movie. With too few of them, it is infinite.
    """
    influence = np.bincount(clusters, weights**2)
    if influence.sum() ** 2 <= MIN_CLUSTERS * (influence @ influence):
        return np.inf
    return float(np.linalg.norm(np.bincount(clusters, weights * residuals)))
