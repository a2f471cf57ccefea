"""A small neural network, and its fit by Adam (Kingma and Ba, 2015). It needs only matrix products."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.ranking.ranker import Network
from starcast_training.compute.cluster import Threads

WIDTHS = 64, 32

_BATCH, _PARTS = 256, 2
"""Examples in a step. Threads share its parts, whose number is fixed so that sums are repeatable."""

_RATE, _DECAY = 0.01, 0.05
"""The peak learning rate, and AdamW's weight decay."""

_MEASURED = 4000
"""Examples from which features are standardized."""

Slopes = Callable[[Floats, Ints], Floats]
"""From the outputs for the examples at some positions, to the loss's slope in each output."""


def fit_network(
    features: Floats, slopes: Slopes, passes: int, threads: Threads, random: np.random.Generator
) -> Network:
    """Minimize a loss. `features` have the shape (examples, rows, features): an output for each row."""
    measured = (
        features[:: len(features) // _MEASURED + 1].reshape(-1, features.shape[2]).astype(float)
    )
    mean, deviation = measured.mean(axis=0), measured.std(axis=0)
    scale = np.where(
        deviation > 1e-4, 1 / np.maximum(deviation, 0.03), 0
    )  # A constant says nothing.
    centre, scale = mean.astype(np.float32), scale.astype(np.float32)
    shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise((len(mean), *WIDTHS, 1))]
    weights, gradient, momentum, squares = np.zeros((4, sum(map(np.prod, shapes))), np.float32)
    layers = _layers(weights, shapes)
    for layer in layers:
        layer[:-1] = random.normal(0, len(layer) ** -0.5, layer[:-1].shape)

    def gradient_of(positions: Ints) -> Floats:
        inputs = features[positions].reshape(-1, len(mean)).astype(np.float32)
        inputs -= centre
        inputs *= scale
        activations = _forward(layers, inputs)
        back = slopes(activations.pop().reshape(len(positions), -1), positions).reshape(-1, 1)
        total, ones = np.empty_like(weights), np.ones(len(inputs), np.float32)
        for layer, own, fed in zip(
            layers[::-1], _layers(total, shapes)[::-1], activations[::-1], strict=True
        ):
            own[:-1], own[-1] = fed.T @ back, ones @ back
            if fed is not inputs:
                back = back @ layer[:-1].T if back.shape[1] > 1 else back * layer[:-1].T
                back *= fed > 0
        return total

    each = max(len(features) // _BATCH, 1)
    batches = (
        own
        for _ in range(passes)
        for own in np.array_split(random.permutation(len(features)), each)
    )
    for step, batch in enumerate(batches, 1):
        gradient[:] = sum(threads.map(gradient_of, np.array_split(batch, _PARTS)))
        momentum += 0.1 * (gradient - momentum)
        squares += 0.01 * (gradient**2 - squares)
        progress = step / (each * passes + 1)
        rate = _RATE * min(progress / 0.05, (1 - progress) / 0.95)
        direction = momentum / (1 - 0.9**step) / (np.sqrt(squares / (1 - 0.99**step)) + 1e-8)
        weights -= rate * (direction + _DECAY * weights)
    first = layers[0][:-1] * scale[:, None]
    return Network(
        np.vstack([first, layers[0][-1] - centre @ first]),
        layers[1].copy(),
        layers[2][:-1, 0].copy(),
    )


def outputs_of(network: Network, features: Floats) -> Floats:
    """The output for each row of features, which is their last axis."""
    layers = [network.first, network.second, np.append(network.last, np.float32(0))[:, None]]
    inputs = features.reshape(-1, features.shape[-1]).astype(np.float32)
    return _forward(layers, inputs)[-1].reshape(features.shape[:-1])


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
