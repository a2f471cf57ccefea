"""Linear algebra over the rows of a shard, in float32.

A *table* is contiguous, with a width that is a multiple of `BLOCK`. `starts` and `columns` are
those of a shard, `own` has a row for each of its rows, and `other` one for each of its columns.
"""

from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.kernels.compiling import kernel
from starcast_core.kernels.vectors import (
    LANES,
    broadcast,
    inverse_root,
    load,
    store,
    total,
    transpose,
    zeros,
)

BLOCK = 16
"""Floats in a cache line, and in the widest vector."""

_TILE = 4096
"""Elements gathered at a time: half of a small first-level cache."""


def table(height: int, width: int) -> Floats:
    """A table of zeros, aligned so that no vector straddles two cache lines."""
    memory = np.zeros(height * width + BLOCK, np.float32)
    skip = -memory.ctypes.data // 4 % BLOCK
    return memory[skip : skip + height * width].reshape(height, width)


def padded(values: Floats) -> Floats:
    """A table that has these values in its first columns, and zeros in the rest."""
    out = table(len(values), max(BLOCK, values.shape[1] + -values.shape[1] % BLOCK))
    out[:, : values.shape[1]] = values
    return out


def products(starts: Ints, columns: Ints, own: Floats, other: Floats) -> Floats:
    """`own[row] . other[column]` for each entry. Shape: (entries,)."""
    out = np.empty(len(columns), np.float32)
    _products(starts, columns, own, other, out)
    return out


def row_sums(
    starts: Ints, columns: Ints, values: Floats, slope: float, shift: float, other: Floats
) -> Floats:
    """For each row, the sum of `(slope * value + shift) * other[column]` over its entries.

    Shape: (rows, width).
    """
    out = table(len(starts) - 1, other.shape[1])
    _row_sums(starts, columns, values, np.array([slope, shift], np.float32), other, out)
    return out


class RowPosteriors(NamedTuple):
    """For each row: the posterior mean, a draw, the diagonal of `X'X`, and the draw's error.

    The first three have the shape (rows, width), and the sums of squared errors (rows,).
    """

    means: Floats
    draws: Floats
    gram_diagonals: Floats
    squared_errors: Floats


def solve_rows(
    starts: Ints,
    columns: Ints,
    values: Floats,
    other: Floats,
    root_weights: Floats,
    penalty: Floats,
    prior_means: Floats,
    normal_draws: Floats,
) -> RowPosteriors:
    """A Bayesian linear regression for each row, with the prior `N(prior_means, 1 / penalty)`.

    With `x = root_weights[row] * other[column]`, an entry's regressors are `x[:-1]`, and its target
    is `value * x[-2] - x[-1]`. So `other[column]` ends with a weight, and an offset times that
    weight. A draw is the mean plus `L'^-1 normal_draws[row]`, where `L L' = diag(penalty) + X'X`.
    The last column of `prior_means` and `normal_draws` is ignored.
    """
    height, width = len(starts) - 1, other.shape[1]
    out = table(3 * (height + LANES), width).reshape(3, -1, width)
    scratch = table(_TILE // width, width), table(LANES, width**2 + BLOCK)
    systems, squared_errors = table((width + 1) * width, LANES), np.empty(height, np.float32)
    given = other, root_weights, penalty, prior_means, normal_draws
    _solve_rows(
        starts, columns, values, *given, *scratch, systems, out[0], out[1], out[2], squared_errors
    )
    return RowPosteriors(out[0, :height], out[1, :height], out[2, :height], squared_errors)


@kernel
def _products(starts: Ints, columns: Ints, own: Floats, other: Floats, out: Floats) -> None:
    width = own.shape[1]
    for row in range(len(starts) - 1):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            place = columns[entry] * width
            sums = load(own, row * width) * load(other, place)
            k = LANES
            while k < width:
                sums += load(own, row * width + k) * load(other, place + k)
                k += LANES
            out[entry] = total(sums)


@kernel
def _row_sums(
    starts: Ints, columns: Ints, values: Floats, coefficients: Floats, other: Floats, out: Floats
) -> None:
    width, slope, shift = other.shape[1], broadcast(coefficients, 0), broadcast(coefficients, 1)
    for row in range(len(starts) - 1):
        for k in range(0, width, 2 * LANES):
            left = right = zeros()
            beside = k + LANES * (k + LANES < width)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                weight, place = slope * broadcast(values, entry) + shift, columns[entry] * width
                left += weight * load(other, place + k)
                right += weight * load(other, place + beside)
            store(out, row * width + k, left)
            store(out, row * width + beside, right)


@kernel
def _solve_rows(
    starts: Ints,
    columns: Ints,
    values: Floats,
    other: Floats,
    root_weights: Floats,
    penalty: Floats,
    prior_means: Floats,
    normal_draws: Floats,
    tile: Floats,
    grams: Floats,
    systems: Floats,
    means: Floats,
    draws: Floats,
    gram_diagonals: Floats,
    squared_errors: Floats,
) -> None:
    """Take LANES rows at a time: a Gram matrix for each, then all their solves side by side.

    Targets ride in the last column of the tile, so the last row of a Gram matrix is the right-hand
    side, and factoring the matrix does the forward substitution too. The errors need no second
    pass: a draw's penalized error is the least possible, plus the squares of its normal draws.
    """
    height, width, size = len(starts) - 1, other.shape[1], grams.shape[1]
    last = width - 1
    for first in range(0, height, LANES):
        lanes = min(LANES, height - first)
        for lane in range(lanes):
            row, gram = first + lane, lane * size
            for k in range(0, width * width, LANES):
                store(grams, gram + k, zeros())
            for start in range(starts[row], starts[row + 1], len(tile)):
                count = min(len(tile), starts[row + 1] - start)
                _gather(columns, values, start, count, other, root_weights, row, tile)
                _add_gram(tile, count, grams, gram)
            for k in range(width):
                gram_diagonals[row, k] = grams[lane, k * width + k]
            for k in range(last):
                grams[lane, last * width + k] += penalty[k] * prior_means[row, k]
        for i in range(width):
            for j in range(0, i + 1, LANES):
                cell = i * width + j
                transpose(grams, cell, size, systems, cell * LANES, LANES)
        _factor(systems, penalty, width)
        for lane in range(lanes):
            row = first + lane
            squared_errors[row] = gram_diagonals[row, last]
            for k in range(last):
                y = systems[last * width + k, lane]
                systems[width * width + k, lane] = y + normal_draws[row, k]
                squared_errors[row] += normal_draws[row, k] ** 2 - y * y
        _substitute(systems, width, last, means, first)
        _substitute(systems, width, width, draws, first)
        for row in range(first, first + lanes):
            penalty_gap = np.float32(0)
            for k in range(last):
                penalty_gap += (
                    penalty[k]
                    * draws[row, k]
                    * (prior_means[row, k] * np.float32(2) - draws[row, k])
                )
            squared_errors[row] = max(squared_errors[row] + penalty_gap, 0)


@kernel
def _gather(
    columns: Ints,
    values: Floats,
    start: int,
    count: int,
    other: Floats,
    root_weights: Floats,
    row: int,
    tile: Floats,
) -> None:
    """Fill `tile` with the regressors, then the target, of `count` entries from `start` on."""
    width, root, scale = np.uint64(other.shape[1]), broadcast(root_weights, row), root_weights[row]
    last, weight = np.uint64(other.shape[1] - 1), np.uint64(other.shape[1] - 2)
    for n in range(np.uint64(count)):
        entry = np.uint64(start) + n
        column, k = np.uint64(columns[entry]), np.uint64(0)
        while k < width:
            store(tile, n * width + k, root * load(other, column * width + k))
            k += np.uint64(LANES)
        tile[n, last] = scale * (values[entry] * other[column, weight] - other[column, last])


@kernel
def _add_gram(tile: Floats, count: int, grams: Floats, gram: int) -> None:
    """Add the lower triangle of `tile' tile`, eight rows by one vector at a time in registers."""
    width = tile.shape[1]
    for i in range(0, width, 8):
        for j in range(0, i + 8, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = zeros()
            for n in range(count):
                x, at = load(tile, n * width + j), n * width + i
                s0 += x * broadcast(tile, at)
                s1 += x * broadcast(tile, at + 1)
                s2 += x * broadcast(tile, at + 2)
                s3 += x * broadcast(tile, at + 3)
                s4 += x * broadcast(tile, at + 4)
                s5 += x * broadcast(tile, at + 5)
                s6 += x * broadcast(tile, at + 6)
                s7 += x * broadcast(tile, at + 7)
            at = gram + i * width + j
            for sums in (s0, s1, s2, s3, s4, s5, s6, s7):
                store(grams, at, load(grams, at) + sums)
                at += width


@kernel
def _factor(systems: Floats, penalty: Floats, width: int) -> None:
    """Cholesky in place, a system in each lane, four rows at a time. Pivots are kept inverted."""
    stride = width * LANES
    for i in range(0, width, 4):
        for j in range(min(i + 4, width - 1)):
            at, pivot = i * stride + j * LANES, j * stride + j * LANES
            s0, s1 = load(systems, at), load(systems, at + stride)
            s2, s3 = load(systems, at + 2 * stride), load(systems, at + 3 * stride)
            for k in range(j):
                x, left = load(systems, j * stride + k * LANES), i * stride + k * LANES
                s0 -= x * load(systems, left)
                s1 -= x * load(systems, left + stride)
                s2 -= x * load(systems, left + 2 * stride)
                s3 -= x * load(systems, left + 3 * stride)
            if j < i:
                scale = load(systems, pivot)
            else:
                scale = inverse_root((s0, s1, s2, s3)[j - i] + broadcast(penalty, j))
            store(systems, at, s0 * scale)
            store(systems, at + stride, s1 * scale)
            store(systems, at + 2 * stride, s2 * scale)
            store(systems, at + 3 * stride, s3 * scale)
            store(systems, pivot, scale)


@kernel
def _substitute(systems: Floats, width: int, source: int, out: Floats, first: int) -> None:
    """Solve `L' x = y` for the row `source` of each system, into rows of `out` from `first` on."""
    stride = width * LANES
    answer = source * stride
    store(systems, answer + stride - LANES, zeros())
    for i in range(width - 2, -1, -1):
        x = load(systems, answer + i * LANES) * load(systems, i * stride + i * LANES)
        store(systems, answer + i * LANES, x)
        for k in range(i):
            at = answer + k * LANES
            store(systems, at, load(systems, at) - x * load(systems, i * stride + k * LANES))
    for k in range(0, width, LANES):
        transpose(systems, answer + k * LANES, LANES, out, first * width + k, width)
