"""Each movie's nearest by content, found as a cold movie's stand-ins are."""

from starcast_core.arrays import Floats, Ints
from starcast_core.kernels.best import place_of, score_of
from starcast_core.kernels.compiling import kernel_of_steps
from starcast_core.ranking.stages.arrays import Contents, Tally
from starcast_core.ranking.stages.sums import nearest_warm


@kernel_of_steps
def find_nearest(
    sources: Ints,
    contents: Contents,
    counts: Ints,
    tallies: tuple[Tally, Tally],
    heap: Ints,
    found: Ints,
    similarities: Floats,
) -> None:
    """Fill in the rows of each source's nearest warm movies, and how similar they are.

    Both have the shape (sources, len(heap)). Where there are too few, they stay as they were.
    """
    for number, movie in enumerate(sources):
        for at in range(nearest_warm(heap, movie, contents, counts, tallies[0], tallies[1])):
            found[number, at], similarities[number, at] = place_of(heap[at]), score_of(heap[at])
