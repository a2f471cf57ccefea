"""The weights of a small neural network. The ranker has one, and so has the `stacked` model."""

from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints


class Network(NamedTuple):
    """Two layers of ReLU units, and then a weighted sum for each output.

    Each layer has a row for each input, then a row of biases. Its width is a multiple of 4.
    """

    inputs: Ints
    """The features that it reads."""
    first: Floats
    second: Floats
    last: Floats
    """The weights of the second layer's units: those in one output, then those in the next."""


_NO_LAYER = np.zeros((0, 0), np.float32)
NO_NETWORK = Network(np.zeros(0, np.int32), _NO_LAYER, _NO_LAYER, np.zeros(0, np.float32))
