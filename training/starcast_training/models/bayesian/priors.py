"""The prior of one side's factors: for each factor, a Bayesian regression on side information.

    factor ~ N(features @ weights + who_has_seen_what @ implicit / sqrt(count), 1 / precision)

A plain Gibbs step would regress on the drawn factors. Where most rows have few ratings, those are
mostly the prior's own noise, and the weights crawl. So we integrate the factors out: a row's
posterior mean gives the exact gradient of its marginal likelihood, and the diagonal of its Gram
matrix a bound on the curvature. The step is a perturbed Newton step, approximate in that bound.
"""

import numpy as np
from scipy.linalg import lapack

from starcast_core.arrays import Floats, Ints
from starcast_training.dataset.ratings import Side
from starcast_training.models.bayesian.features import Features
from starcast_training.models.linear_algebra import multiply

_WEIGHT_RATE, _RATE = 0.001, 0.01
"""The rates of the Gamma priors, of shape 1: for the weights' precisions, and for the others."""

_INITIAL_WEIGHT_PRECISION, _INITIAL_IMPLICIT_PRECISION = 100.0, 1000.0
"""They start high, so that the first, noisy factors move the priors little."""

_ROWS_PER_BAND = 64
"""A band's curvature is the mean over about this many of its rows."""


class PriorInputs:
    """One side's features, and what every draw of its prior needs of them.

    Rows with about as many ratings form a *band*, and have about the same curvature. Each band's
    Gram matrix is kept, so that a Hessian is a weighted sum of a few matrices, not of all rows.
    """

    def __init__(self, features: Features, counts: Ints, seen: Side, opposite: Side | None) -> None:
        """`counts` are of each row's ratings. `seen` and its `opposite` are `Ratings.seen`; with no
        opposite, the prior has no implicit factors."""
        self.features, self.groups = features.values[:-1], features.groups
        self.seen, self.opposite = seen, opposite
        self.has_ratings = (counts > 0).astype(np.float32)
        self.row_weights = (np.maximum(seen.counts, 1) ** -0.5).astype(np.float32)[:, None]
        self.in_group = np.equal.outer(np.unique(self.groups), self.groups).astype(np.float64)
        bands = np.rint(2 * np.log2(counts + 0.01))  # Two for each doubling of the count.
        rows = [(bands == band).nonzero()[0] for band in np.unique(bands)]
        self.sample_rows = [in_band[:: len(in_band) // _ROWS_PER_BAND + 1] for in_band in rows]
        blocks = (self.features[in_band].astype(np.float64) for in_band in rows)
        self.grams = np.array([(block.T @ block).ravel() for block in blocks])


class Prior:
    """The prior of some columns of the factors. Columns are independent, so each thread has some.

    Shapes: `means` (rows, columns); `precision` (columns,); `weights` (features, columns);
    `implicit` (rows of the opposite side, columns).
    """

    def __init__(self, inputs: PriorInputs, precision: Floats, random: np.random.Generator) -> None:
        self.inputs, self.precision, self.random = inputs, precision, random
        (height, size), width = inputs.features.shape, len(precision)
        n_opposite = len(inputs.opposite.counts) if inputs.opposite else 0
        self.weights = np.zeros((size, width), np.float32)
        self.weight_precision = np.full((size, width), _INITIAL_WEIGHT_PRECISION)
        self.implicit = np.zeros((n_opposite, width), np.float32)
        self.implicit_precision = np.full(width, _INITIAL_IMPLICIT_PRECISION, np.float32)
        self.means = np.zeros((height, width), np.float32)

    def update(self, posterior_means: Floats, gram_diagonals: Floats) -> Floats:
        """Draw new weights and implicit factors, from each row's posterior mean and Gram diagonal.

        Return how far each row's factors must move to follow their new prior mean. All three have
        the shape (rows, columns).
        """
        data_share = gram_diagonals / (gram_diagonals + self.precision)
        curvature = data_share * self.precision
        gradient = (posterior_means - self.means) * self.precision
        change = self._draw_weights(gradient, curvature)
        if self.inputs.opposite:
            gradient -= curvature * change
            change += self._draw_implicit(self.inputs.opposite, gradient, curvature)
        self.means += change
        shift: Floats = change * (1 - data_share)
        return shift

    def draw_precision(self, factors: Floats) -> None:
        """Draw each column's precision, from how far these factors lie from their prior means."""
        has_ratings = self.inputs.has_ratings
        squares = has_ratings @ np.square(factors - self.means)
        self.precision = self._draw_gamma(float(has_ratings.sum()), squares, _RATE)

    def _draw_weights(self, gradient: Floats, curvature: Floats) -> Floats:
        """Take a perturbed Newton step in `weights`. Return the change in the prior's means."""
        inputs, (size, width) = self.inputs, self.weights.shape
        typical = np.array([curvature[rows].mean(axis=0) for rows in inputs.sample_rows])
        hessians = typical.T @ inputs.grams
        hessians[:, :: size + 1] += self.weight_precision.T
        rhs = inputs.features.T @ gradient - self.weight_precision * self.weights
        choleskys = np.linalg.cholesky(hessians.reshape(width, size, size))
        rhs += np.matvec(choleskys, self.random.standard_normal((width, size))).T
        solved = [lapack.dpotrs(c.T, b)[0] for c, b in zip(choleskys, rhs.T, strict=True)]
        step = np.array(solved, np.float32).T
        change: Floats = inputs.features @ step
        length = np.minimum(_line_search(step, rhs, self.weight_precision, change, curvature), 1)
        self.weights += length * step
        in_group = inputs.in_group
        drawn = self._draw_gamma(
            in_group.sum(axis=1)[:, None], in_group @ self.weights**2, _WEIGHT_RATE
        )
        self.weight_precision = in_group.T @ drawn
        change *= length
        return change

    def _draw_implicit(self, opposite: Side, gradient: Floats, curvature: Floats) -> Floats:
        """The same for `implicit`, with a diagonal Hessian, in two passes over the pairs."""
        row_weights, precision = self.inputs.row_weights, self.implicit_precision
        gradient += np.sqrt(curvature) * self._unit_noise(gradient)
        both = multiply(opposite, np.hstack([gradient * row_weights, curvature * row_weights**2]))
        rhs, diagonal = np.hsplit(both, 2)
        rhs = rhs + np.sqrt(precision) * self._unit_noise(rhs) - precision * self.implicit
        step = rhs / (diagonal + precision)
        change: Floats = multiply(self.inputs.seen, step) * row_weights
        length = _line_search(step, rhs, precision, change, curvature)
        self.implicit += length * step
        squares = np.einsum("ij,ij->j", self.implicit, self.implicit)
        self.implicit_precision = self._draw_gamma(len(self.implicit), squares, _RATE)
        change *= length
        return change

    def _unit_noise(self, like: Floats) -> Floats:
        """Uniform noise of variance 1: quicker to draw than normal, and summed before use."""
        noise = self.random.random(like.shape, np.float32)
        noise -= 0.5
        noise *= 12**0.5  # A uniform number on a unit interval has the variance 1/12.
        return noise

    def _draw_gamma(self, count: Floats | float, squares: Floats, rate: float) -> Floats:
        """Precisions from their posterior, given `count` values with these sums of squares."""
        drawn = self.random.gamma(1 + count / 2, size=squares.shape) / (rate + squares / 2)
        return drawn.astype(np.float32)


def _line_search(
    step: Floats, rhs: Floats, precision: Floats, change: Floats, curvature: Floats
) -> Floats:
    """For each column, the multiple of `step` that minimizes the quadratic model along it.

    `rhs` is the right-hand side that `step` solves, and `change` what it does to the means.
    """
    of_data = np.einsum("ij,ij->j", curvature * change, change)
    second_derivative = of_data + (precision * step * step).sum(axis=0)
    length: Floats = np.einsum("ij,ij->j", step, rhs) / (second_derivative + 1e-30)
    return length.astype(np.float32)
