"""The checksummed rows that a run is stored in, in the table `starcast_run_parts`.

A *chunk* is one row, known by its run, a name and a number. The image has many, and a *document*
(the manifest, or a report) has one.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import sqlalchemy as sa
from xxhash import xxh3_64_hexdigest

from starcast_core.errors import DamagedRunError
from starcast_core.store.tables import run_parts

IMAGE = "image"
MANIFEST = "manifest"
_AT_ONCE = 16
"""Chunks in one statement: 4 MB."""


def checksum(data: bytes) -> str:
    """What a chunk is stored with, and checked against."""
    return xxh3_64_hexdigest(data)


def write(connection: sa.Connection, run: int, name: str, chunks: Iterable[bytes]) -> None:
    """Store these chunks under `name`, numbered from 0."""
    rows = (
        {"run_id": run, "name": name, "number": number, "checksum": checksum(data), "data": data}
        for number, data in enumerate(chunks)
    )
    while batch := list(islice(rows, _AT_ONCE)):
        connection.execute(sa.insert(run_parts), batch)


def rewrite(connection: sa.Connection, run: int, number: int, data: bytes) -> None:
    """Replace one chunk of a run's image, and its checksum."""
    update = sa.update(run_parts).where(_is_named(run, IMAGE), run_parts.c.number == number)
    connection.execute(update.values(data=data, checksum=checksum(data)))


def repair_image(connection: sa.Connection, run: int, copy: Iterable[bytes]) -> None:
    """Replace each damaged chunk of the image with that of `copy`, if its checksum is right."""
    expected = checksums(connection, run)
    for number, data in enumerate(copy):
        try:
            next(read(connection, run, IMAGE, [number]))
        except DamagedRunError:
            if checksum(data) == expected.get(number):
                rewrite(connection, run, number, data)


def discard_image(connection: sa.Connection, run: int) -> None:
    """Delete a run's image. Its reports stay, and it can no longer be loaded."""
    connection.execute(sa.delete(run_parts).where(_is_named(run, IMAGE)))


def checksums(connection: sa.Connection, run: int) -> dict[int, str]:
    """The stored checksum of each chunk of the image, by its number."""
    query = sa.select(run_parts.c.number, run_parts.c.checksum).where(_is_named(run, IMAGE))
    return {row.number: row.checksum for row in connection.execute(query)}


def read(
    connection: sa.Connection, run: int, name: str, numbers: Iterable[int]
) -> Iterator[tuple[int, bytes]]:
    """Yield the number and the data of each of these chunks, in ascending order.

    Raises DamagedRunError at one that is missing, or does not match its checksum.
    """
    ordered = iter(sorted(numbers))
    while batch := list(islice(ordered, _AT_ONCE)):
        query = sa.select(run_parts).where(_is_named(run, name), run_parts.c.number.in_(batch))
        found = {row.number: row for row in connection.execute(query)}
        for number in batch:
            row = found.get(number)
            if not (row and isinstance(row.data, bytes) and checksum(row.data) == row.checksum):
                raise DamagedRunError(
                    f"Run {run} is damaged: chunk {number} of its {name} fails its check. "
                    "Train again, or activate another run."
                )
            yield number, row.data


def read_document(connection: sa.Connection, run: int, name: str) -> bytes:
    """The whole of a manifest or a report."""
    return dict(read(connection, run, name, [0]))[0]


def _is_named(run: int, name: str) -> sa.ColumnElement[Any]:
    return (run_parts.c.run_id == run) & (run_parts.c.name == name)
