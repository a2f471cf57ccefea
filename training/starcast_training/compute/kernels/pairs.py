"""Adding up products over the pairs of movies that one user rated."""

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.kernels.compiling import kernel


@kernel
def add_product(
    starts: Ints,
    users: Ints,
    values: Floats,
    user_starts: Ints,
    movies: Ints,
    amounts: Floats,
    out: Floats,
) -> None:
    """`out += A' B`, for sparse `A` and `B` of shape (users, movies), and a dense `out`.

    `starts`, `users` and `values` are `A` in CSC form, and the next three are `B` in CSR form.
    """
    for movie in range(len(starts) - 1):
        row = out[movie]
        for entry in range(starts[movie], starts[movie + 1]):
            user, value = users[entry], values[entry]
            for at in range(np.uint64(user_starts[user]), np.uint64(user_starts[user + 1])):
                row[np.uint32(movies[at])] += value * amounts[at]


@kernel
def add_lagged(
    starts: Ints, movies: Ints, later: Floats, earlier: Floats, lags: Floats, out: Floats
) -> None:
    """`out[b, a] += later[b] * earlier[a] * lags[d]` where `a` is `d` places before `b`.

    Each user's entries are in order of time. A negative movie keeps its place, and adds nothing.
    """
    for user in range(len(starts) - 1):
        for b in range(starts[user], starts[user + 1]):
            if movies[b] >= 0:
                row = out[movies[b]]
                for d in range(min(len(lags), b - starts[user] + 1)):
                    if movies[b - d] >= 0:
                        row[np.uint32(movies[b - d])] += later[b] * earlier[b - d] * lags[d]
