"""A run as bytes: one flat *image* of its arrays, and a JSON *manifest* of everything else.

The manifest is a tree. Its root also says the `format`, and each node is one of:

    {"at": offset in the image, "type": dtype, "shape": [...]}    an array
    {"tag": tag, "fields": {name: node}}                          a type of `tags.TYPES`
    {"fields": {key: node}}                                       a dict
    {"value": any JSON}

Unpacking copies no array, and runs no code that the manifest could choose.
"""

import dataclasses
import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from starcast_core.arrays import Array
from starcast_core.errors import DamagedRunError
from starcast_core.runs import tags
from starcast_core.runs.run import Run
from starcast_core.runs.upgrades import FORMAT, Node, upgraded

CHUNK = 1 << 18
"""Bytes in a stored piece of an image. Erasing a user rewrites a dozen pieces of each run."""

_ALIGNMENT = 64
"""Each array begins on a cache line."""


class Packed:
    """A run's `manifest`, and its image of `size` bytes, which is made chunk by chunk."""

    def __init__(self, run: Run) -> None:
        self.size = 0
        self._arrays: dict[int, tuple[int, Array]] = {}  # By identity, so each is stored once.
        root = {"format": FORMAT} | self._node_of(run)
        self.manifest = json.dumps(root, allow_nan=False).encode()

    def chunks(self) -> Iterator[bytes]:
        """The image, in pieces of CHUNK bytes. The last may be shorter."""
        pending = bytearray()
        for _, array in self._arrays.values():
            data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
            for start in range(0, len(data), CHUNK):
                pending += data[start : start + CHUNK]
                if len(pending) >= CHUNK:
                    yield bytes(pending[:CHUNK])
                    del pending[:CHUNK]
            pending += bytes(-len(data) % _ALIGNMENT)
        if pending:
            yield bytes(pending)

    def _node_of(self, value: Any) -> Node:
        """The value's node in the manifest. An array is given its place in the image."""
        if isinstance(value, np.ndarray):
            if id(value) not in self._arrays:
                self._arrays[id(value)] = self.size, value
                self.size += value.nbytes + -value.nbytes % _ALIGNMENT
            return {"at": self._arrays[id(value)][0], "type": value.dtype.str, "shape": value.shape}
        if names := field_names(value):
            if type(value) not in tags.TAGS:
                raise TypeError(
                    f"To store a {type(value).__name__}, give it a tag in runs/tags.py."
                )
            fields = {name: getattr(value, name) for name in names}
            return {"tag": tags.TAGS[type(value)]} | self._node_of(fields)
        if isinstance(value, dict):
            return {"fields": {name: self._node_of(field) for name, field in value.items()}}
        return {"value": value}


def field_names(value: Any) -> Sequence[str]:
    """Those of a dataclass or a named tuple. Anything else has none."""
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value)]
    return getattr(value, "_fields", ())


def unpack(manifest: bytes, image: Any) -> Run:
    """The run, with arrays that are views of the buffer `image`. None of `image` is read."""

    def build(node: Node) -> Any:
        if "at" in node:
            flat = np.frombuffer(image, node["type"], math.prod(node["shape"]), node["at"])
            return flat.reshape(node["shape"])
        if "value" in node:
            return node["value"]
        fields = {name: build(field) for name, field in node["fields"].items()}
        return tags.TYPES[node["tag"]](**fields) if "tag" in node else fields

    try:
        run: Run = build(upgraded(json.loads(manifest)))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DamagedRunError(
            f"A run's manifest cannot be read ({error!r:.200}). Train again, or activate another."
        ) from None
    return run


def chunks_under(span: slice) -> range:
    """The numbers of the chunks that hold this span of an image's bytes."""
    return range(span.start // CHUNK, (span.stop - 1) // CHUNK + 1)
