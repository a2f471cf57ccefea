"""*Blanking* a user in a run: setting their part of each of its `user_arrays` to zero."""

import mmap
from collections.abc import Iterable, Sequence

import numpy as np
import sqlalchemy as sa

from starcast_core.arrays import UNKNOWN, Array
from starcast_core.runs import chunks, packing
from starcast_core.runs.run import Run


def spans_of_users(run: Run, image: Array, user_ids: Iterable[str]) -> list[slice]:
    """The spans of `image`, the bytes that `run` was unpacked from, that hold these users' data.

    Each user's spans begin with that of their id.
    """
    users = [row for row in map(run.users.row, user_ids) if row != UNKNOWN]
    return _spans_of([part for user in users for part in run.parts_of(user)], image)


def blank(connection: sa.Connection, run_id: int, size: int, user_ids: Sequence[str]) -> None:
    """Blank these users in the stored run whose image has `size` bytes.

    Only the chunks that it takes to find them, and those that hold them, are read.
    """
    image = np.frombuffer(mmap.mmap(-1, size), np.uint8)  # It takes memory only where written.

    def fetch(numbers: set[int]) -> None:
        for number, data in chunks.read(connection, run_id, chunks.IMAGE, numbers):
            image[number * packing.CHUNK :][: len(data)] = np.frombuffer(data, np.uint8)

    run = packing.unpack(chunks.read_document(connection, run_id, chunks.MANIFEST), image)
    starts = [array.starts for array in run.user_arrays() if array.starts is not None]
    starts = [own for own in starts if len(own) > 1]  # An empty default lies outside the image.
    index = _chunks_under(_spans_of([run.users.slots, run.users.ids.utf8, *starts], image))
    fetch(index)
    spans = spans_of_users(run, image, user_ids)
    touched = _chunks_under(spans)
    fetch(touched - index)
    for span in spans:
        image[span] = 0
    for number in touched:
        data = image[number * packing.CHUNK :][: packing.CHUNK].tobytes()
        chunks.rewrite(connection, run_id, number, data)


def _spans_of(views: Iterable[Array], image: Array) -> list[slice]:
    """Where in `image` each of these contiguous views of it lies. Empty ones are left out."""
    placed = [(view.ctypes.data - image.ctypes.data, view.nbytes) for view in views if view.size]
    return [slice(start, start + size) for start, size in placed]


def _chunks_under(spans: Iterable[slice]) -> set[int]:
    return {number for span in spans for number in packing.chunks_under(span)}
