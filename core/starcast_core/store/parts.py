"""The checksummed rows that a run is stored in: its documents, and the chunks of its image."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import sqlalchemy as sa
from xxhash import xxh3_64_hexdigest as checksum

from starcast_core.errors import DamagedRunError
from starcast_core.store.tables import run_parts

IMAGE = "image"
MANIFEST = "manifest"
_AT_ONCE = 16


def write(connection: sa.Connection, run: int, name: str, chunks: Iterable[bytes]) -> None:
    rows = (
        {"run_id": run, "name": name, "number": number, "checksum": checksum(data), "data": data}
        for number, data in enumerate(chunks)
    )
    while batch := list(islice(rows, _AT_ONCE)):
        connection.execute(sa.insert(run_parts), batch)


def rewrite(connection: sa.Connection, run: int, number: int, data: bytes) -> None:
    update = sa.update(run_parts).where(_of(run, IMAGE), run_parts.c.number == number)
    connection.execute(update.values(data=data, checksum=checksum(data)))


def repair_image(connection: sa.Connection, run: int, copy: Iterable[bytes]) -> None:
    """Replace each damaged chunk with that of another copy, where the checksum vouches for it."""
    expected = checksums(connection, run)
    for number, data in enumerate(copy):
        try:
            next(read(connection, run, IMAGE, [number]))
        except DamagedRunError:
            if checksum(data) == expected.get(number):
                rewrite(connection, run, number, data)


def discard_image(connection: sa.Connection, run: int) -> None:
    connection.execute(sa.delete(run_parts).where(_of(run, IMAGE)))


def checksums(connection: sa.Connection, run: int) -> dict[int, str]:
    query = sa.select(run_parts.c.number, run_parts.c.checksum).where(_of(run, IMAGE))
    return {row.number: row.checksum for row in connection.execute(query)}


def read(
    connection: sa.Connection, run: int, name: str, numbers: Iterable[int]
) -> Iterator[tuple[int, bytes]]:
    """Each of these parts with its number, once it has passed its check."""
    ordered = iter(sorted(numbers))
    while batch := list(islice(ordered, _AT_ONCE)):
        query = sa.select(run_parts).where(_of(run, name), run_parts.c.number.in_(batch))
        found = {row.number: row for row in connection.execute(query)}
        for number in batch:
            row = found.get(number)
            if not (row and isinstance(row.data, bytes) and checksum(row.data) == row.checksum):
                raise DamagedRunError(
                    f"Run {run} is damaged: part {number} of its {name} fails its check. "
                    "Train again, or activate another run."
                )
            yield number, row.data


def document(connection: sa.Connection, run: int, name: str) -> bytes:
    return dict(read(connection, run, name, [0]))[0]


def _of(run: int, name: str) -> sa.ColumnElement[Any]:
    return (run_parts.c.run_id == run) & (run_parts.c.name == name)
