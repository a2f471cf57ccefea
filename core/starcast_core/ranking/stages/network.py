"""The second stage: what the network adds to each candidate's log odds."""

from starcast_core.arrays import Floats
from starcast_core.kernels.compiling import step
from starcast_core.kernels.vectors import LANES, broadcast, load, maximum, splat, store, zeros
from starcast_core.ranking.ranker import Network
from starcast_core.ranking.stages.arrays import CANDIDATES


@step
def run_network(
    network: Network, weight: float, features: Floats, spare: Floats, odds: Floats
) -> None:
    """It overwrites `features`, of the shape (features, CANDIDATES), and `spare`."""
    first, second = spare, spare[network.first.shape[1] * CANDIDATES :]
    for row, feature in enumerate(network.inputs):  # They ascend, so none is overwritten early.
        for slot in range(0, CANDIDATES, LANES):
            store(features, row * CANDIDATES + slot, load(features, feature * CANDIDATES + slot))
    _layer(network.first, features, first)
    _layer(network.second, first, second)
    for slot in range(0, CANDIDATES, LANES):
        total = zeros()
        for unit in range(len(network.last)):
            total += broadcast(network.last, unit) * load(second, unit * CANDIDATES + slot)
        store(odds, slot, load(odds, slot) + splat(weight) * total)


@step
def _layer(weights: Floats, inputs: Floats, outputs: Floats) -> None:
    """`outputs = max(weights[:-1].T @ inputs + weights[-1], 0)`, 4 units by 2 vectors at once."""
    width, biases = weights.shape[1], (len(weights) - 1) * weights.shape[1]
    for slot in range(0, CANDIDATES, 2 * LANES):
        for unit in range(0, width, 4):
            a0 = a1 = broadcast(weights, biases + unit)
            b0 = b1 = broadcast(weights, biases + unit + 1)
            c0 = c1 = broadcast(weights, biases + unit + 2)
            d0 = d1 = broadcast(weights, biases + unit + 3)
            for row in range(len(weights) - 1):
                x0 = load(inputs, row * CANDIDATES + slot)
                x1 = load(inputs, row * CANDIDATES + slot + LANES)
                at = row * width + unit
                a, b = broadcast(weights, at), broadcast(weights, at + 1)
                c, d = broadcast(weights, at + 2), broadcast(weights, at + 3)
                a0, a1, b0, b1 = a0 + a * x0, a1 + a * x1, b0 + b * x0, b1 + b * x1
                c0, c1, d0, d1 = c0 + c * x0, c1 + c * x1, d0 + d * x0, d1 + d * x1
            at = unit * CANDIDATES + slot
            for left, right in (a0, a1), (b0, b1), (c0, c1), (d0, d1):
                store(outputs, at, maximum(left, zeros()))
                store(outputs, at + LANES, maximum(right, zeros()))
                at += CANDIDATES
