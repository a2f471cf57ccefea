"""Each movie's strongest links, from counts of what users had near it in their histories."""

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.kernels.compiling import kernel


@kernel
def count_near(
    entries: Ints,
    entry_starts: Ints,
    bounds: Ints,
    movies: Ints,
    inputs: Floats,
    targets: Floats,
    lags: Floats,
    scales: Floats,
    first: int,
    found: Ints,
    sums: Floats,
) -> None:
    """For each source, the movies with the largest `sum(input * target * lag weight) * scale`.

    Source `n` is the movie `first + n`, and is at `entries[entry_starts[n] : entry_starts[n + 1]]`.
    `bounds` has the start and stop of the history that each of those is in. The middle one of
    `lags` is for the entry itself. `found` and `sums` have the shape (sources, most), and get each
    source's links, strongest first; any other places keep their sums of 0.
    """
    totals, touched = np.zeros(len(scales), np.float32), np.zeros(len(scales) + 1, np.int32)
    reach, most = len(lags) // 2, found.shape[1]
    for source in range(len(found)):
        count = 0
        for number in range(entry_starts[source], entry_starts[source + 1]):
            entry = entries[number]
            amount, shift = inputs[entry], np.uint64(entry - reach)
            start = np.uint64(max(bounds[number, 0], entry - reach))
            for at in range(start, np.uint64(min(bounds[number, 1], entry + reach + 1))):
                movie = np.uint32(movies[at])
                touched[np.uint64(count)] = movie
                count += totals[movie] == 0
                totals[movie] += amount * targets[at] * lags[at - shift] + np.float32(1e-20)
        totals[first + source] = 0
        best, kept = sums[source], 0
        for movie in touched[:count]:
            total, totals[movie] = totals[movie] * scales[movie], 0
            if total > max(best[most - 1], 1e-12):
                at, kept = kept, min(kept + 1, most - 1)
                while at > 0 and best[at - 1] < total:
                    best[at], found[source, at] = best[at - 1], found[source, at - 1]
                    at -= 1
                best[at], found[source, at] = total, movie
