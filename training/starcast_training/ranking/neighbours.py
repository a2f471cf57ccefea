"""Links from counts of what users had near each movie. They reach every movie, however rare."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints, starts_of
from starcast_core.ranking.channels import TASTE_WEIGHTS
from starcast_core.ranking.links import Links
from starcast_training.compute.cluster import Cluster
from starcast_training.compute.kernels.neighbours import count_near
from starcast_training.ranking.sequences import Sequences

_MANY_SOURCES = 30_000
"""In a larger catalogue each movie keeps fewer links, so that they take no more room."""

_BLOCKS = 8

_REACH = {True: 100, False: 300}
"""How many places apart two movies may be and count as together, by whether there is an order."""

_LINKS = {True: 150, False: 250}

_SHRINKAGE = 0.8
"""Added to each movie's weighted count of users. A few shared users with long histories, who have
many movies in common by chance, then make only a faint link."""


class Counting(NamedTuple):
    """What to count: `inputs` and `targets` by entry, `lags` from -n to n places after the input,
    and for each movie what its sums are multiplied by as a source, and as a target."""

    inputs: Floats
    targets: Floats
    lags: Floats
    source_scales: Floats
    target_scales: Floats
    most: int
    """Links that each movie keeps."""


def cosines(cluster: Cluster, sequences: Sequences, size: int, is_ordered: bool) -> Links:
    """The shrunk cosine of who liked two movies. A user counts less the more movies they have."""
    liking = np.maximum(sequences.inputs(TASTE_WEIGHTS), 0)
    weighted = liking * sequences.per_entry(np.maximum(sequences.lengths(), 1) ** -0.5)
    squares = np.bincount(sequences.movies, weighted * liking, size)
    scales = (squares + _SHRINKAGE) ** -0.5
    counting = Counting(
        weighted, liking, lags_of_pairs(is_ordered), scales, scales, _LINKS[is_ordered]
    )
    return links_of(cluster, sequences, counting)


def lags_of_pairs(is_ordered: bool) -> Floats:
    """`Counting.lags` for movies that are had together. In order, nearer ones count for more."""
    reach = _REACH[is_ordered]
    return 1 - np.abs(np.arange(-reach, reach + 1)) / (reach + 1) * is_ordered


def links_of(cluster: Cluster, sequences: Sequences, counting: Counting) -> Links:
    """Each movie's strongest links by this way of counting."""
    return links_within(cluster, sequences.starts, sequences.movies, counting)


def links_within(cluster: Cluster, list_starts: Ints, movies: Ints, counting: Counting) -> Links:
    """`links_of`, for any lists of movies that lie end to end."""
    size = len(counting.source_scales)
    entries = (counting.inputs > 0).nonzero()[0]
    entries = entries[movies[entries].astype(np.min_scalar_type(size)).argsort(kind="stable")]
    counts = np.bincount(movies[entries], minlength=size)
    most = int(
        np.clip(
            counting.most * _MANY_SOURCES // max(int(np.count_nonzero(counts)), 1), 8, counting.most
        )
    )
    counting = Counting._make([*(own.astype(np.float32) for own in counting[:-1]), most])
    lists = np.arange(len(list_starts) - 1, dtype=np.int32).repeat(np.diff(list_starts))[entries]
    bounds = np.column_stack([list_starts[:-1], list_starts[1:]]).astype(np.int32)[lists]
    starts = starts_of(counts)
    edges = np.unique(
        [0, *starts.searchsorted(np.linspace(0, len(entries), _BLOCKS + 1)[1:-1]), size]
    )
    shared = entries, starts, bounds, movies, counting
    cells = cluster.map(_cells_of_block, list(pairwise(edges.tolist())), *shared)
    return Links.of_parts(cells, size)


def _cells_of_block(
    block: tuple[int, int],
    entries: Ints,
    starts: Ints,
    bounds: Ints,
    movies: Ints,
    counting: Counting,
) -> tuple[Ints, Ints, Floats]:
    """The sources, targets and weights of the links from the movies in this range."""
    (first, stop), (inputs, targets, lags, source_scales, target_scales, most) = block, counting
    found, sums = (
        np.zeros((stop - first, most), np.int32),
        np.zeros((stop - first, most), np.float32),
    )
    own = starts[first : stop + 1]
    count_near(
        entries, own, bounds, movies, inputs, targets, lags, target_scales, first, found, sums
    )
    sources = sums.nonzero()[0] + first
    return sources, found[sums != 0], sums[sums != 0] * source_scales[sources]
