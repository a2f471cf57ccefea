"""Making a `Stacked` scorer from a fit of `bayesian`, its ratings, and a network."""

from collections.abc import Sequence
from dataclasses import fields as fields_of
from dataclasses import replace

import numpy as np

from starcast_core.arrays import Floats
from starcast_core.data.scale import Scale
from starcast_core.network import Network
from starcast_core.rating.bayesian import Bayesian
from starcast_core.rating.forecaster import ends_of_fifths
from starcast_core.rating.stacked import SIMILARITIES, Neighbours, Stacked
from starcast_core.rating.stacked_features import (
    FIFTHS,
    LEAST_WEIGHT,
    OF_MOVIE,
    OF_NEIGHBOURS,
    PER_SIMILARITY,
    WEIGHT,
)
from starcast_training.dataset.ratings import Ratings
from starcast_training.dataset.shards import Shard
from starcast_training.dataset.timelines import histories_of
from starcast_training.models.alternating import rating_unit
from starcast_training.models.stacked.neighbours import BY_CONTENT, find_neighbours

_SHRINKAGE = 0.3
"""Of a mean over neighbours, as a share of the median of their total weight."""

_MEASURED = 4000
"""Ratings from which that median is taken."""

_MOVIE_PRIOR = 3
"""A movie's statistics start from those of all ratings, with the weight of this many."""


def assemble(ratings: Ratings, base: Bayesian, fields: Sequence[str], network: Network) -> Stacked:
    """`base` is fitted on the ratings. `fields` name the movies' features that are of use."""
    histories, events = histories_of(ratings)
    neighbours = find_neighbours(ratings, base, (histories, events), fields)
    scorer = Stacked(
        **{field.name: getattr(base, field.name) for field in fields_of(base)},
        histories=histories,
        events=events,
        neighbours=neighbours,
        movie_statistics=_movie_statistics(ratings, base, neighbours),
        network=network,
        scale=ratings.scale,
        mean=ratings.mean,
        unit=rating_unit(ratings),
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
    return tiny * np.array([_SHRINKAGE * _median_above(own, 1) for own in totals.T], np.float32)


def _median_above(values: Floats, floor: float) -> float:
    """Of the values above the floor. With none, it is huge."""
    return float(np.median(values[values > floor])) if (values > floor).any() else 1e9


def _movie_statistics(ratings: Ratings, base: Bayesian, neighbours: Neighbours) -> Floats:
    """Each movie's counts, its part in `base`, and what its neighbours by content are like.

    Those tell most of a movie with no ratings. Shape: (movies + 1, statistics).
    """
    unit, counts = rating_unit(ratings), np.append(ratings.movie_counts, 0)
    by_fifth = ratings.sum_users(_count_by_fifth, ratings.scale)
    prior = _MOVIE_PRIOR * by_fifth.sum(axis=0) / ratings.count
    shares = (by_fifth + prior) / (counts + _MOVIE_PRIOR)[:, None]
    biases, popularities = (base.baseline - ratings.mean) / unit, np.log1p(counts)
    seen = np.log1p(np.append(ratings.seen[1].counts, 0)) - popularities
    own = [biases, popularities, seen, base.movie_noise, np.sqrt(base.movie_uncertainty) / unit]

    near = neighbours.movies.clip(min=0)
    weights = np.square(np.square(neighbours.roots[..., BY_CONTENT] / np.float32(255)))
    weights *= (counts / (counts + _MOVIE_PRIOR)).astype(np.float32)[near]
    totals = weights.sum(axis=1)
    shrinkage = _SHRINKAGE * _median_above(totals, 0)
    centred = biases, popularities - popularities[counts > 0].mean()
    alike = [np.vecdot(weights, values[near]) / (totals + shrinkage) for values in centred]
    alike.append(np.log(totals / shrinkage + LEAST_WEIGHT))
    columns = [shares, *own, np.column_stack(alike)[neighbours.lists]]
    return np.column_stack(columns).astype(np.float32)


def _count_by_fifth(shard: Shard, scale: Scale) -> Floats:
    """How many ratings each movie has in each fifth of the scale. Shape: (movies + 1, FIFTHS)."""
    cells = shard.columns * FIFTHS + ends_of_fifths(scale).searchsorted(shard.values, "right")
    return np.bincount(cells, minlength=(shard.width + 1) * FIFTHS).reshape(-1, FIFTHS) * 1.0
