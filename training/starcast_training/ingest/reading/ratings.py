"""Reading ratings, and pairs to predict."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Array, Floats, Ints, Mask
from starcast_core.data.scale import Scale
from starcast_core.data.times import NO_TIME, now
from starcast_core.errors import InputError
from starcast_core.options import ReadOptions
from starcast_core.store import precedence
from starcast_training.compute import memory
from starcast_training.ingest.reading import files, scales
from starcast_training.ingest.reading.columns import MOVIE, RATING, TIME, USER
from starcast_training.ingest.reading.dates import TimestampColumn
from starcast_training.ingest.reading.source import Source, Table, open_table
from starcast_training.ingest.reading.values import EncodedColumn, ids_of, ratings_of
from starcast_training.ingest.writing import write_table
from starcast_training.schema import SCHEMA

_BYTES_PER_ROW = 70
"""About what a row takes at the peak of an import."""

_SHOWN_ROWS = 5
"""The first rows, which a dry run shows as they were understood."""


@dataclass
class Pairs:
    """The user id, movie id and timestamp of each row. A missing timestamp is NO_TIME."""

    users: EncodedColumn
    movies: EncodedColumn
    times: Ints


@dataclass
class ReadRatings(Pairs):
    """A source's ratings, and what the summary of an import says of how it was read.

    Rows are sorted by user and movie, with no pair twice. Row `n` is rated `levels[codes[n]]`.
    """

    levels: Floats
    codes: Ints
    scale: Scale
    columns: dict[str, str]
    ignored: list[str]
    first_rows: list[tuple[str, str, float, int | None]]
    duplicates: int
    skipped: int

    def keep(self, rows: Array) -> None:
        """Keep only the rows at these positions, or where this mask is true."""
        self.users = self.users._replace(codes=self.users.codes[rows])
        self.movies = self.movies._replace(codes=self.movies.codes[rows])
        self.codes = self.codes[rows]
        self.times = self.times[rows]

    def table(self, rows: Array | slice = slice(None)) -> pa.Table:
        """These rows, or all, as a table of SCHEMA."""
        ids = (column.texts.take(column.codes[rows]) for column in (self.users, self.movies))
        times = pa.array(self.times[rows], mask=self.times[rows] == NO_TIME)
        return pa.table([*ids, self.levels[self.codes[rows]], times], schema=SCHEMA)


class _AllRows:
    """Reads a table to its end: its ids and timestamps as `pairs`, and each column as `texts`."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        bad_rows, self.timestamps = table.bad_rows, TimestampColumn(options)
        blocks, numbers, count = defaultdict(list), [np.empty(0, np.uint32)], 0
        most = memory.available() / _BYTES_PER_ROW
        for rows in table.rows():
            for role, column in rows.columns.items():
                if role == TIME.name:
                    self.timestamps.add(column)
                else:
                    blocks[role].append(column.dictionary_encode())
            ragged = {count + at: cause for at, cause in rows.ragged.items()}
            bad_rows.add(np.array(list(ragged), np.intp), ragged.__getitem__)
            numbers.append(rows.numbers.astype(np.uint32))
            if (count := count + len(rows.numbers)) > most:
                raise InputError(f"{table.label} has more rows than fit in memory. Split it.")
        if not count:
            raise InputError(f"{table.label} has no rows.")
        self.numbers = np.concatenate(numbers)
        self.texts = {role: EncodedColumn.join(blocks.pop(role)) for role in list(blocks)}
        pa.default_memory_pool().release_unused()  # Or NumPy's peak comes on top of Arrow's.
        users, movies = (
            ids_of(self.texts[role], role, table.raw.verbatim, bad_rows)
            for role in (USER.name, MOVIE.name)
        )
        dated = TIME.name in table.layout.positions
        times = self.timestamps.finish(bad_rows) if dated else np.full(count, NO_TIME)
        self.pairs = Pairs(users, movies, times)
        self.bad_rows = bad_rows

    def good(self) -> Mask:
        """Whether each row has no fault, of those found so far."""
        good = np.ones(len(self.numbers), np.bool_)
        for rows in self.bad_rows.rows():
            good[rows] = False
        return good

    def write_bad(self, path: Path) -> None:
        """Write the bad rows and their faults to a file that can be mended and imported."""
        causes, times = self.bad_rows.causes(), self.pairs.times
        columns = {
            name: [column.text(row) for row in causes]
            for name, column in zip(SCHEMA.names, map(self.texts.__getitem__, _ROLES), strict=False)
        }
        columns["timestamp"] = [
            self.timestamps.text(row) or ("" if times[row] == NO_TIME else str(times[row]))
            for row in causes
        ]
        where = {self.bad_rows.unit: self.numbers[list(causes)], "problem": list(causes.values())}
        write_table(path, [pa.table(columns | where)])


_ROLES = USER.name, MOVIE.name, RATING.name


def read_pairs(source: Source, options: ReadOptions) -> Pairs:
    """The pairs to predict, in the source's order and with its repeats. A bad row is refused."""
    with open_table(source, (USER, MOVIE, TIME), options, files.RATINGS_NAMES) as table:
        rows = _AllRows(table, options)
    if bad := int((~rows.good()).sum()):
        raise table.bad_rows.error(rows.numbers, bad, "")
    return rows.pairs


def read_ratings(
    source: Source,
    options: ReadOptions,
    scale: Scale | None = None,
    store_scale: Scale | None = None,
    bad_rows_file: Path | None = None,
) -> ReadRatings:
    """Read a table of ratings. Raises InputError if it cannot be read without a guess.

    With no `scale`, the ratings must suit `store_scale` or, failing that, a usual one. Bad rows are
    refused, unless `bad_rows_file` names a file to write them to.
    """
    with open_table(source, (USER, MOVIE, RATING, TIME), options, files.RATINGS_NAMES) as table:
        rows = _AllRows(table, options)
    values, advice = rows.texts[RATING.name], "Mend the file, or add --skip-bad-rows."
    levels = ratings_of(values, table.bad_rows)
    counts = np.bincount(values.codes[rows.good()], minlength=len(levels))
    if scale is None and counts.any():
        seen = levels[counts > 0], counts[counts > 0]
        if store_scale:
            scales.check_against(table.label, store_scale, *seen)
        scale = store_scale or scales.infer(table.label, *seen)
        if seen[0].min() < scale.low or seen[0].max() > scale.high:
            option = scales.option_for(scale, seen[0])
            advice = f"If the scale is wider, add {option}. If not, {advice.lower()}"
    if scale:
        table.bad_rows.add(
            values.rows_with((levels < scale.low) | (levels > scale.high)),
            lambda row: f"the rating {values.text(row)} is outside the scale, {scale}",
        )
    good = rows.good()
    skipped = len(good) - int(good.sum())
    if scale is None or skipped == len(good) or (skipped and not bad_rows_file):
        raise table.bad_rows.error(rows.numbers, skipped, advice)
    if skipped and bad_rows_file:
        rows.write_bad(bad_rows_file)
    used, header = table.layout.positions.values(), table.layout.header or []
    read = ReadRatings(
        **vars(rows.pairs),
        levels=levels,
        codes=values.codes,
        scale=scale,
        columns=table.describe(),
        ignored=[name for at, name in enumerate(header) if name and at not in used],
        first_rows=[],
        duplicates=0,
        skipped=skipped,
    )
    del rows, table
    pa.default_memory_pool().release_unused()
    if skipped:
        read.keep(good)
    read.first_rows = [tuple(row.values()) for row in read.table(slice(_SHOWN_ROWS)).to_pylist()]
    read.keep(_winning_rows(read, now()))
    read.duplicates = len(good) - skipped - len(read.codes)
    return read


def _winning_rows(pairs: Pairs, moment: int) -> Ints:
    """The row that wins for each distinct pair, by `precedence`, in order of user and movie."""
    cells = pairs.users.codes.astype(np.int64) * len(pairs.movies.texts) + pairs.movies.codes
    order: Ints = cells.argsort().astype(np.uint32)
    cells.sort()
    is_repeat = np.append(False, cells[1:] == cells[:-1])
    del cells
    repeated = (is_repeat | np.roll(is_repeat, -1)).nonzero()[0]
    if len(repeated):
        is_first = ~is_repeat[repeated]
        by_arrival = np.sort(is_first.cumsum() << 32 | order[repeated]).astype(np.uint32)
        winners = precedence.winners(pairs.times[by_arrival], is_first, moment)
        order[repeated[is_first]] = by_arrival[winners]
    rows: Ints = order[~is_repeat]
    return rows
