"""Making a `Stacked` scorer from a fit of `bayesian` and its ratings."""

from collections.abc import Sequence
from dataclasses import fields as fields_of
from dataclasses import replace

import numpy as np

from starcast_core.arrays import Floats
from starcast_core.network import NO_NETWORK
from starcast_core.rating.bayesian import Bayesian
from starcast_core.rating.stacked import SIMILARITIES, Stacked
from starcast_core.rating.stacked_features import (
    LEAST_WEIGHT,
    OF_MOVIE,
    OF_NEIGHBOURS,
    PER_SIMILARITY,
    WEIGHT,
)
from starcast_training.dataset.ratings import Ratings
from starcast_training.dataset.timelines import histories_of
from starcast_training.models.alternating import rating_unit
from starcast_training.models.stacked.movie_statistics import movie_statistics
from starcast_training.models.stacked.neighbours import find_neighbours, shrinkage_for

_MEASURED = 4000
"""Ratings from which the usual weight of neighbours is taken."""


def assemble(ratings: Ratings, base: Bayesian, fields: Sequence[str]) -> Stacked:
    """With no network yet. `base` is fitted on the ratings, whose useful `fields` are given."""
    histories, events = histories_of(ratings)
    neighbours = find_neighbours(ratings, base, (histories, events), fields)
    scorer = Stacked(
        **{field.name: getattr(base, field.name) for field in fields_of(base)},
        histories=histories,
        events=events,
        neighbours=neighbours,
        movie_statistics=movie_statistics(ratings, base, neighbours, fields),
        network=NO_NETWORK,
        feature_ranges=np.zeros((0, 2), np.float32),
        scale=ratings.scale,
        mean=ratings.mean,
        unit=rating_unit(ratings),
        error_ratio=1.0,
    )
    return replace(scorer, neighbours=neighbours._replace(shrinkages=_shrinkages(scorer)))


def _shrinkages(scorer: Stacked) -> Floats:
    """For each similarity, from the total weight of the neighbours of some of the fit's ratings."""
    tiny, histories = np.full(SIMILARITIES, 1e-9, np.float32), scorer.histories
    unshrunk = replace(scorer, neighbours=scorer.neighbours._replace(shrinkages=tiny))
    sample = np.arange(0, len(histories.movies), len(histories.movies) // _MEASURED + 1)
    raters = scorer.raters(histories.starts.searchsorted(sample, "right") - 1)
    features = unshrunk.forecaster.features(raters, histories.movies[sample])
    totals = np.exp(features[:, OF_NEIGHBOURS + WEIGHT : OF_MOVIE : PER_SIMILARITY]) - LEAST_WEIGHT
    return tiny * np.array([shrinkage_for(own[own > 1], 1e9) for own in totals.T], np.float32)
