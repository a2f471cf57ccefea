"""A small neural network, and its fit by Adam (Kingma and Ba, 2015), in matrix products."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from starcast_core.arrays import Floats, Ints
from starcast_core.network import Network
from starcast_training.compute.cluster import Threads

WIDTHS = 32, 16

_PARTS, _SHARED_ROWS = 2, 2000
"""Threads share a step of so many rows or more. Its parts are fixed, so that sums repeat."""

_BLOCK = 256
"""Examples that are standardized at once."""

_FEWEST_STEPS = 60
"""In a pass. It takes twice as many examples."""

_RATE = 0.01
"""The peak learning rate."""

_MEASURED = 4000
"""Examples from which features are standardized."""

_STEPS = 256
"""Features are kept in two bytes, with so many steps to a standard deviation."""

Slopes = Callable[[Floats, Ints], Floats]
"""From the outputs for the examples at some positions, to the loss's slope in each output."""


class Schedule(NamedTuple):
    """How long to learn, with how many examples in a step, and with what weight decay (AdamW)."""

    passes: int
    batch: int = 256
    decay: float = 0.05


def fit_network(
    features: Floats,
    slopes: Slopes,
    schedule: Schedule,
    threads: Threads,
    random: np.random.Generator,
    outputs: int = 1,
) -> Network:
    """Minimize a loss. `features` have the shape (examples, rows, features)."""
    read, centre, scale, standardized = _standardize(features, threads)
    shapes = [(inputs + 1, width) for inputs, width in pairwise((len(read), *WIDTHS, outputs))]
    weights, momentum, squares = np.zeros(
        (3, sum(rows * width for rows, width in shapes)), np.float32
    )
    layers = _layers(weights, shapes)
    for layer in layers[:-1]:  # So the first outputs are 0.
        layer[:-1] = random.normal(0, len(layer) ** -0.5, layer[:-1].shape)

    def gradient_of(positions: Ints) -> Floats:
        inputs = np.multiply(standardized[positions], 1 / _STEPS, dtype=np.float32)
        *activations, found = _forward(
            layers, inputs.reshape(len(positions) * features.shape[1], -1)
        )
        return _backward(layers, activations, slopes(found.reshape(len(positions), -1), positions))

    each, passes = max(len(features) // schedule.batch, _FEWEST_STEPS), schedule.passes
    parts = _PARTS if schedule.batch * features.shape[1] >= _SHARED_ROWS else 1
    orders = (random.permutation(len(features)) for _ in range(passes))
    for step, batch in enumerate(
        (own for order in orders for own in np.array_split(order, each)), 1
    ):
        gradient = np.sum(threads.keep(gradient_of, np.array_split(batch, parts)), axis=0)
        momentum += 0.1 * (gradient - momentum)
        squares += 0.01 * (gradient**2 - squares)
        progress = step / (each * passes + 1)
        rate = _RATE * min(progress / 0.05, (1 - progress) / 0.95)
        direction = momentum / (1 - 0.9**step) / (np.sqrt(squares / (1 - 0.99**step)) + 1e-8)
        weights -= rate * (direction + schedule.decay * weights)
    first = layers[0][:-1] * scale[:, None]
    first = np.vstack([first, layers[0][-1] - centre @ first])
    return Network(read, first, layers[1].copy(), layers[2][:-1].T.flatten())


def averaged(networks: Sequence[Network]) -> Network:
    """One wider network, whose outputs are the mean of these. They read the same features."""
    inputs, firsts, seconds, lasts = zip(*networks, strict=True)
    biases = np.concatenate([second[-1] for second in seconds])
    second = np.vstack([block_diag(*(second[:-1] for second in seconds)), biases])
    last = np.hstack([own.reshape(-1, seconds[0].shape[1]) for own in lasts]) / len(networks)
    return Network(inputs[0], np.hstack(firsts), second, last.ravel())


def outputs_of(network: Network, features: Floats) -> Floats:
    """A network's outputs for each row of features. Both are along the last axis."""
    last = np.pad(network.last.reshape(-1, network.second.shape[1]).T, ((0, 1), (0, 0)))
    inputs = features.reshape(-1, features.shape[-1])[:, network.inputs].astype(np.float32)
    outputs = _forward([network.first, network.second, last], inputs)[-1]
    return outputs.reshape(*features.shape[:-1], last.shape[1])


def _standardize(features: Floats, threads: Threads) -> tuple[Ints, Floats, Floats, Ints]:
    """The features that vary, what to take from each and then multiply it by, and the result."""
    measured = (
        features[:: len(features) // _MEASURED + 1].reshape(-1, features.shape[2]).astype(float)
    )
    deviations = measured.std(axis=0)
    read = (deviations > 1e-4).nonzero()[0].astype(np.int32)
    centre = measured.mean(axis=0)[read].astype(np.float32)
    scale = 1 / deviations[read].clip(min=0.03).astype(np.float32)
    standardized = np.empty((*features.shape[:2], len(read)), np.int16)

    def fill(start: int) -> None:
        block = features[start : start + _BLOCK].take(read, axis=2).astype(np.float32)
        steps = np.rint((block - centre) * (scale * _STEPS))
        standardized[start : start + _BLOCK] = steps.clip(-32767, 32767)

    threads.keep(fill, range(0, len(features), _BLOCK))
    return read, centre, scale, standardized


def _layers(flat: Floats, shapes: list[tuple[int, int]]) -> list[Floats]:
    """Views of a flat array, in these shapes."""
    parts = np.split(flat, np.cumsum([rows * columns for rows, columns in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def _forward(layers: list[Floats], inputs: Floats) -> list[Floats]:
    """The inputs, and then each layer's outputs."""
    activations = [inputs]
    for layer in layers:
        outputs = activations[-1] @ layer[:-1]
        outputs += layer[-1]
        activations.append(outputs if layer is layers[-1] else np.maximum(outputs, 0, out=outputs))
    return activations


def _backward(layers: list[Floats], activations: list[Floats], slopes: Floats) -> Floats:
    """The gradient in all weights, from each layer's inputs and the slopes in the outputs."""
    back, parts = slopes.reshape(len(activations[0]), -1), []
    ones = np.ones(len(back), np.float32)
    for layer, fed in zip(layers[::-1], activations[::-1], strict=True):
        parts += [ones @ back, (fed.T @ back).ravel()]
        if layer is not layers[0]:
            back = back @ layer[:-1].T if back.shape[1] > 1 else back * layer[:-1].T
            back *= fed > 0
    parts[0][:] = 0  # A `Network` has no biases in its outputs.
    return np.concatenate(parts[::-1])
