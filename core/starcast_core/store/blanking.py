"""Finding what a run holds about some users, and setting it to zero."""

import mmap
from collections.abc import Iterable, Sequence

import numpy as np
import sqlalchemy as sa

from starcast_core.arrays import UNKNOWN, Array
from starcast_core.run import Run
from starcast_core.store import packing, parts


def trace_spans(run: Run, image: Array, user_ids: Iterable[str]) -> list[slice]:
    """Where in `image`, the bytes that `run` was unpacked from, these users' traces lie."""
    rows = [row for row in map(run.users.row, user_ids) if row != UNKNOWN]
    views = [view for row in rows for view in run.traces(row) if view.size]
    starts = [view.ctypes.data - image.ctypes.data for view in views]
    return [slice(start, start + view.nbytes) for start, view in zip(starts, views, strict=True)]


def blank(connection: sa.Connection, run_id: int, size: int, user_ids: Sequence[str]) -> None:
    """Set these users' traces in a stored run to zero, reading only the chunks that it takes."""
    image = np.frombuffer(mmap.mmap(-1, size), np.uint8)

    def fetch(numbers: set[int]) -> None:
        for number, data in parts.read(connection, run_id, parts.IMAGE, numbers):
            image[number * packing.CHUNK :][: len(data)] = np.frombuffer(data, np.uint8)

    manifest = parts.document(connection, run_id, parts.MANIFEST)
    run, index = packing.unpack(manifest, image), packing.index_chunks(manifest)
    fetch(index)
    spans = trace_spans(run, image, user_ids)
    touched = {
        n for span in spans for n in packing.chunks_under(span.start, span.stop - span.start)
    }
    fetch(touched - index)
    for span in spans:
        image[span] = 0
    for number in touched:
        data = image[number * packing.CHUNK :][: packing.CHUNK].tobytes()
        parts.rewrite(connection, run_id, number, data)
