"""A run as bytes: one flat *image* of its arrays, and a JSON *manifest* of everything else.

Unpacking copies no array, and builds nothing but the dataclasses of this package.
"""

import dataclasses
import json
import math
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

from starcast_core.arrays import Array
from starcast_core.errors import DamagedRunError
from starcast_core.run import Run

FORMAT = 1
CHUNK = 1 << 18
"""Bytes in a stored piece of an image. Erasing a user rewrites a dozen pieces of each run."""

_ALIGNMENT = 64


class Packed:
    def __init__(self, run: Run) -> None:
        self.size = 0
        self._arrays: dict[int, tuple[int, Array]] = {}
        self.manifest = json.dumps(self._describe(run), allow_nan=False).encode()

    def chunks(self) -> Iterator[bytes]:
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

    def _describe(self, value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            if id(value) not in self._arrays:
                self._arrays[id(value)] = self.size, value
                self.size += value.nbytes + -value.nbytes % _ALIGNMENT
            return {"at": self._arrays[id(value)][0], "type": value.dtype.str, "shape": value.shape}
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            module = type(value).__module__.removeprefix("starcast_core.")
            return {"class": [module, type(value).__name__]} | self._describe(fields)
        if isinstance(value, dict):
            return {"fields": {name: self._describe(field) for name, field in value.items()}}
        return {"value": value}


def unpack(manifest: bytes, image: Any) -> Run:
    """The run, with arrays that are views of the buffer `image`."""

    def build(node: dict[str, Any]) -> Any:
        if "at" in node:
            flat = np.frombuffer(image, node["type"], math.prod(node["shape"]), node["at"])
            return flat.reshape(node["shape"])
        if "value" in node:
            return node["value"]
        fields = {name: build(field) for name, field in node["fields"].items()}
        if "class" not in node:
            return fields
        module, name = node["class"]
        kind: Any = getattr(import_module(f"starcast_core.{module}"), name)
        if not dataclasses.is_dataclass(kind):
            raise TypeError(f"a run cannot hold a {name}")
        return kind(**fields)  # type: ignore[operator]

    try:
        run: Run = build(json.loads(manifest))
    except (ImportError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise DamagedRunError(
            f"A run's manifest cannot be read ({error!r:.200}). Train again, or activate another."
        ) from None
    return run


def index_chunks(manifest: bytes) -> set[int]:
    """The chunks that it takes to look a user up and to find their traces."""

    def spans(path: str, node: dict[str, Any]) -> Iterator[int]:
        wanted = path.endswith("starts") and not path.startswith((".catalogue", ".titles"))
        if "at" in node and (wanted or path.startswith(".users")):
            size = math.prod(node["shape"]) * np.dtype(node["type"]).itemsize
            yield from chunks_under(node["at"], size)
        for name, field in node.get("fields", {}).items():
            yield from spans(f"{path}.{name}", field)

    return set(spans("", json.loads(manifest)))


def chunks_under(start: int, size: int) -> range:
    return range(start // CHUNK, (start + size - 1) // CHUNK + 1) if size else range(0)
