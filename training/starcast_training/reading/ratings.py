"""Reading ratings, and pairs to predict."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Array, Floats, Ints, Mask
from starcast_core.errors import InputError
from starcast_core.options import ReadOptions
from starcast_core.scale import Scale
from starcast_core.times import NO_TIME, now
from starcast_training import memory
from starcast_training.loading import SCHEMA
from starcast_training.reading import files, scales
from starcast_training.reading.columns import MOVIE, RATING, TIME, USER
from starcast_training.reading.dates import Times
from starcast_training.reading.source import Source, Table, open_table
from starcast_training.reading.values import Coded, ids_of, ratings_of
from starcast_training.writing import write_table

_BYTES_PER_ROW = 70


@dataclass
class Pairs:
    users: Coded
    movies: Coded
    times: Ints


@dataclass
class ReadRatings(Pairs):
    """No pair twice, sorted by user and movie. Row `n` has the rating `levels[codes[n]]`."""

    levels: Floats
    codes: Ints
    scale: Scale
    columns: dict[str, str]
    ignored: list[str]
    first_rows: list[tuple[str, str, float, int | None]]
    duplicates: int
    skipped: int

    def keep(self, rows: Array) -> None:
        self.users = self.users._replace(codes=self.users.codes[rows])
        self.movies = self.movies._replace(codes=self.movies.codes[rows])
        self.codes = self.codes[rows]
        self.times = self.times[rows]

    def table(self, rows: Array | slice = slice(None)) -> pa.Table:
        ids = (column.texts.take(column.codes[rows]) for column in (self.users, self.movies))
        times = pa.array(self.times[rows], mask=self.times[rows] == NO_TIME)
        return pa.table([*ids, self.levels[self.codes[rows]], times], schema=SCHEMA)


class _Gathered:
    """All rows of a table, with each column's texts coded."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        problems, self.clock = table.problems, Times(options)
        blocks, numbers, count = defaultdict(list), [np.empty(0, np.uint32)], 0
        most = memory.available() / _BYTES_PER_ROW
        for rows in table.rows():
            for role, column in rows.columns.items():
                if role == TIME.name:
                    self.clock.add(column)
                else:
                    blocks[role].append(column.dictionary_encode())
            ragged = {count + at: cause for at, cause in rows.ragged.items()}
            problems.add(np.array(list(ragged), np.intp), ragged.__getitem__)
            numbers.append(rows.numbers.astype(np.uint32))
            if (count := count + len(rows.numbers)) > most:
                raise InputError(f"{table.label} has more rows than fit in memory. Split it.")
        if not count:
            raise InputError(f"{table.label} has no rows.")
        self.numbers = np.concatenate(numbers)
        self.texts = {role: Coded.join(blocks.pop(role)) for role in list(blocks)}
        pa.default_memory_pool().release_unused()  # Or NumPy's peak comes on top of Arrow's.
        users, movies = (
            ids_of(self.texts[role], role, table.grid.verbatim, problems)
            for role in (USER.name, MOVIE.name)
        )
        dated = TIME.name in table.layout.positions
        times = self.clock.finish(problems) if dated else np.full(count, NO_TIME)
        self.pairs = Pairs(users, movies, times)
        self.problems = problems

    def good(self) -> Mask:
        good = np.ones(len(self.numbers), np.bool_)
        for rows in self.problems.rows():
            good[rows] = False
        return good

    def write_bad(self, path: Path) -> None:
        """In a form that can be mended and imported."""
        causes, times = self.problems.causes(), self.pairs.times
        columns = {
            name: [column.text(row) for row in causes]
            for name, column in zip(SCHEMA.names, map(self.texts.__getitem__, _ROLES), strict=False)
        }
        columns["timestamp"] = [
            self.clock.text(row) or ("" if times[row] == NO_TIME else str(times[row]))
            for row in causes
        ]
        where = {self.problems.unit: self.numbers[list(causes)], "problem": list(causes.values())}
        write_table(path, [pa.table(columns | where)])


_ROLES = USER.name, MOVIE.name, RATING.name


def read_pairs(source: Source, options: ReadOptions) -> Pairs:
    """In the source's order, repeats included."""
    with open_table(source, (USER, MOVIE, TIME), options, files.RATINGS_NAMES) as table:
        rows = _Gathered(table, options)
    if bad := int((~rows.good()).sum()):
        raise table.problems.error(rows.numbers, bad, "")
    return rows.pairs


def read_ratings(
    source: Source,
    options: ReadOptions,
    scale: Scale | None = None,
    store_scale: Scale | None = None,
    bad_rows: Path | None = None,
) -> ReadRatings:
    """With no `scale`, ratings must suit the store's or, failing that, a usual one.

    Bad rows are refused, unless `bad_rows` names a file to write them to.
    """
    with open_table(source, (USER, MOVIE, RATING, TIME), options, files.RATINGS_NAMES) as table:
        rows = _Gathered(table, options)
    stars, advice = rows.texts[RATING.name], "Mend the file, or add --skip-bad-rows."
    levels = ratings_of(stars, table.problems)
    counts = np.bincount(stars.codes[rows.good()], minlength=len(levels))
    if scale is None and counts.any():
        seen = levels[counts > 0], counts[counts > 0]
        if store_scale:
            scales.check_against(table.label, store_scale, *seen)
        scale = store_scale or scales.infer(table.label, *seen)
        if seen[0].min() < scale.low or seen[0].max() > scale.high:
            option = scales.option_for(scale, seen[0])
            advice = f"If the scale is wider, add {option}. If not, {advice.lower()}"
    if scale:
        table.problems.add(
            stars.rows_with((levels < scale.low) | (levels > scale.high)),
            lambda row: f"the rating {stars.text(row)} is outside the scale, {scale}",
        )
    good = rows.good()
    skipped = len(good) - int(good.sum())
    if scale is None or skipped == len(good) or (skipped and not bad_rows):
        raise table.problems.error(rows.numbers, skipped, advice)
    if skipped and bad_rows:
        rows.write_bad(bad_rows)
    used, header = table.layout.positions.values(), table.layout.header or []
    read = ReadRatings(
        **vars(rows.pairs),
        levels=levels,
        codes=stars.codes,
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
    read.first_rows = [tuple(row.values()) for row in read.table(slice(5)).to_pylist()]
    read.keep(_latest(read, now()))
    read.duplicates = len(good) - skipped - len(read.codes)
    return read


def _latest(pairs: Pairs, moment: int) -> Ints:
    """Each pair's winning row, in order of user and movie.

    The later timestamp wins, and the later row where two are equal or either is missing or after
    `moment`.
    """
    cells = pairs.users.codes.astype(np.int64) * len(pairs.movies.texts) + pairs.movies.codes
    order: Ints = cells.argsort().astype(np.uint32)
    cells.sort()
    repeats = np.append(False, cells[1:] == cells[:-1])
    contested = (repeats | np.roll(repeats, -1)).nonzero()[0]
    if len(contested):
        opens = ~repeats[contested]
        rows, groups, firsts = order[contested], opens.cumsum() - 1, opens.nonzero()[0]
        times = np.where(pairs.times[rows] > moment, NO_TIME, pairs.times[rows])
        last_undated = np.maximum.reduceat(np.where(times == NO_TIME, rows, 0), firsts)
        ranked = np.lexsort((rows, times, rows >= last_undated[groups], groups))
        order[contested[firsts]] = rows[ranked[np.append(firsts[1:], len(rows)) - 1]]
    winners: Ints = order[~repeats]
    return winners
