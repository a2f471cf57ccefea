"""Running a `Network` in a kernel, on many rows of features at once, each in a *slot*."""

import numpy as np

from starcast_core.arrays import Floats
from starcast_core.kernels.compiling import step
from starcast_core.kernels.vectors import LANES, broadcast, load, maximum, splat, store, zeros
from starcast_core.network import Network


@step
def run_network(
    network: Network, weight: float, features: Floats, spare: Floats, outputs: Floats, used: int
) -> None:
    """Add `weight` times the network's outputs to `outputs`, in at least the first `used` slots.

    `features` has the shape (features, slots), with a multiple of 32 slots. It is overwritten, and
    so is `spare`, which is flat, with room for all units. `outputs` has `slots` for each output.
    """
    slots, units = features.shape[1], network.second.shape[1]
    first, second = spare, spare[network.first.shape[1] * slots :]
    for row, feature in enumerate(network.inputs):  # They ascend, so none is overwritten early.
        for slot in range(0, used, LANES):
            store(features, row * slots + slot, load(features, feature * slots + slot))
    _layer(network.first, features, first, slots, used)
    _layer(network.second, first, second, slots, used)
    for output in range(len(network.last) // max(units, 1)):
        for slot in range(0, used, LANES):
            total, at = zeros(), output * slots + slot
            for unit in range(units):
                own = broadcast(network.last, output * units + unit)
                total += own * load(second, unit * slots + slot)
            store(outputs, at, load(outputs, at) + splat(np.float32(weight)) * total)


@step
def _layer(weights: Floats, inputs: Floats, outputs: Floats, slots: int, used: int) -> None:
    """`outputs = max(weights[:-1].T @ inputs + weights[-1], 0)`, 4 units by 2 vectors at once."""
    width, biases = weights.shape[1], (len(weights) - 1) * weights.shape[1]
    for slot in range(0, used, 2 * LANES):
        for unit in range(0, width, 4):
            a0 = a1 = broadcast(weights, biases + unit)
            b0 = b1 = broadcast(weights, biases + unit + 1)
            c0 = c1 = broadcast(weights, biases + unit + 2)
            d0 = d1 = broadcast(weights, biases + unit + 3)
            for row in range(len(weights) - 1):
                x0 = load(inputs, row * slots + slot)
                x1 = load(inputs, row * slots + slot + LANES)
                at = row * width + unit
                a, b = broadcast(weights, at), broadcast(weights, at + 1)
                c, d = broadcast(weights, at + 2), broadcast(weights, at + 3)
                a0, a1, b0, b1 = a0 + a * x0, a1 + a * x1, b0 + b * x0, b1 + b * x1
                c0, c1, d0, d1 = c0 + c * x0, c1 + c * x1, d0 + d * x0, d1 + d * x1
            at = unit * slots + slot
            for left, right in (a0, a1), (b0, b1), (c0, c1), (d0, d1):
                store(outputs, at, maximum(left, zeros()))
                store(outputs, at + LANES, maximum(right, zeros()))
                at += slots
