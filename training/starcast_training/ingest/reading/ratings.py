"""Reading ratings."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Array, Floats, Ints, Mask
from starcast_core.data.catalogue import Movie
from starcast_core.data.scale import Scale
from starcast_core.data.times import NO_TIME, now
from starcast_core.errors import InputError
from starcast_core.options import ImportOptions, ReadOptions
from starcast_core.store import precedence
from starcast_training.ingest.reading import scales
from starcast_training.ingest.reading.bad_rows import SKIP_ADVICE
from starcast_training.ingest.reading.descriptions import movies_of
from starcast_training.ingest.reading.events import ReadEvents, checked_kind
from starcast_training.ingest.reading.ids import EncodedColumn, matching
from starcast_training.ingest.reading.pairs import PairRows, Pairs
from starcast_training.ingest.reading.roles import MOVIE, RATING, TIME, USER
from starcast_training.ingest.reading.source import Source
from starcast_training.ingest.reading.table import SHOWN_ROWS, FileSummary
from starcast_training.schema import SCHEMA

_ROLES = USER, MOVIE, RATING, TIME
"""In the order of SCHEMA."""


@dataclass
class ReadRatings(Pairs):
    """A source's ratings, and what the summary of an import says of how it was read.

    Rows are sorted by user and movie, with no pair twice. Row `n` is rated `levels[codes[n]]`.
    """

    levels: Floats
    codes: Ints
    scale: Scale
    is_by_order: bool
    """True if only their order tells the column of users from that of movies."""
    described: list[Movie]
    """The movies, if the source is a site's export and so describes them too."""
    unrated: int
    """Rows that were left out for having a code for "not rated"."""
    unrated_events: ReadEvents | None
    """Those rows, if the options name a kind of event to keep them as."""
    duplicates: int = 0
    file: FileSummary = field(init=False)

    def keep(self, rows: Array) -> None:
        super().keep(rows)
        self.codes = self.codes[rows]

    def table(self, rows: Array | slice = slice(None)) -> pa.Table:
        """These rows, or all, as a table of SCHEMA."""
        ids = (column.texts.take(column.codes[rows]) for column in (self.users, self.movies))
        times = pa.array(self.times[rows], mask=self.times[rows] == NO_TIME)
        return pa.table([*ids, self.levels[self.codes[rows]], times], schema=SCHEMA)


def read_ratings(
    source: Source,
    options: ReadOptions,
    scale: Scale | None = None,
    store_scale: Scale | None = None,
    bad_rows_file: Path | None = None,
    *,
    is_import: bool = True,
) -> ReadRatings:
    """Read a table of ratings. Raises InputError if it cannot be read without a guess.

    With no `scale`, the ratings must suit `store_scale` or, failing that, a usual one. Bad rows are
    refused, unless `bad_rows_file` names a file to write them to. Messages offer the options of
    `import` only if it `is_import`.
    """
    read = _good_rows(
        PairRows(source, _ROLES, options), scale, store_scale, bad_rows_file, is_import
    )
    pa.default_memory_pool().release_unused()
    count = len(read.codes)
    read.keep(_winning_rows(read, now()))
    read.duplicates = count - len(read.codes)
    return read


def _good_rows(
    rows: PairRows,
    given: Scale | None,
    store_scale: Scale | None,
    file: Path | None,
    is_import: bool,
) -> ReadRatings:
    """The rows that have a rating on the scale and no fault, in the source's order."""
    ratings, bad_rows = EncodedColumn.of(rows.column(RATING)), rows.bad_rows
    is_empty = matching(ratings.texts, "^$")
    has_gaps = "" not in rows.options.unrated and bad_rows.good[ratings.rows_with(is_empty)].any()
    levels, is_unrated = _levels_of(ratings, rows)
    values, counts = _tally(levels, ratings.codes, bad_rows.good)
    scale = given or (_scale_of(rows, values, counts, store_scale) if len(values) else None)
    advice = "To leave out rows with no rating, add --unrated ''. " if has_gaps else ""
    if not len(values):
        advice += f"{rows.finder.events_advice} ".lstrip()
    if scale:
        advice += scales.advice_on_strays(scale, values, can_widen=is_import)
        bad_rows.add(
            ratings.rows_with(scales.are_outside(scale, levels)),
            lambda row: f"the rating {ratings.text(row)} is outside the scale, {scale}",
        )
    described = (
        movies_of(rows.table, rows.pairs.movies, rows.cells, bad_rows) if rows.export else []
    )
    written = dict(zip(SCHEMA.names, map(rows.column, _ROLES), strict=True))
    bad_rows.refuse_or_write(file, written, advice + SKIP_ADVICE * is_import)
    if scale is None or not (kept := bad_rows.good & ~is_unrated[ratings.codes]).any():
        raise InputError(
            f"{rows.table.label} has no ratings, only rows that are not rated."
            + rows.finder.events_advice
        )
    read = ReadRatings(
        **vars(rows.pairs),
        levels=levels,
        codes=ratings.codes,
        scale=scale,
        unrated=int(bad_rows.good.sum() - kept.sum()),
        is_by_order=rows.is_by_order,
        described=described,
        unrated_events=_as_events(rows, bad_rows.good & ~kept),
    )
    if not kept.all():
        read.keep(kept)
    notes = rows.notes()
    if values[0] == scale.low == 0 and values[-1] > 2 and not given:
        notes.append(
            f"0 is read as a rating, in {counts[0]:,} rows. If it is none, use --unrated 0."
        )
    first_rows = read.table(slice(SHOWN_ROWS)).rename_columns([role.name for role in _ROLES])
    read.file = rows.table.summary(rows.positions, first_rows.to_pylist(), bad_rows, notes)
    return read


def _as_events(rows: PairRows, unrated: Mask) -> ReadEvents | None:
    if not (isinstance(rows.options, ImportOptions) and rows.options.event):
        return None
    if not rows.options.unrated:
        raise InputError("--event needs --events or, to keep rows with no rating, --unrated VALUE.")
    return ReadEvents.of_one_kind(rows.pairs, unrated, checked_kind(rows.options.event))


def _levels_of(ratings: EncodedColumn, rows: PairRows) -> tuple[Floats, Mask]:
    """The number of each distinct text, or NaN, and whether it is a code for "not rated"."""
    texts, codes = ratings.texts.to_pylist(), rows.options.unrated
    levels = np.array([scales.number_of(text) for text in texts])
    is_unrated = np.isin(levels, [*map(scales.number_of, codes)]) | [own in codes for own in texts]

    def explain(row: int) -> str:
        text = ratings.text(row)
        return f"the rating {text[:40]!r} is not a number" if text else "the rating is missing"

    rows.bad_rows.add(ratings.rows_with(np.isnan(levels) & ~is_unrated), explain)
    return np.where(is_unrated, np.nan, levels), is_unrated


def _tally(levels: Floats, codes: Ints, good: Mask) -> tuple[Floats, Ints]:
    """The distinct numbers that the good rows have, in order, and how many rows have each."""
    counts = np.zeros(len(levels), np.int64)
    np.add.at(counts, codes if good.all() else codes[good], 1)  # `bincount` would copy them all.
    counts[np.isnan(levels)] = 0
    values, which = np.unique(levels[counts > 0], return_inverse=True)  # 4 and 4.0 are one.
    return values, np.bincount(which, counts[counts > 0]).astype(np.int64)


def _scale_of(rows: PairRows, values: Floats, counts: Ints, store_scale: Scale | None) -> Scale:
    """The store's scale, or else the site's or the one that the values tell. Raises InputError."""
    label, own = rows.table.label, rows.export.scale if rows.export else None
    if not store_scale:
        return own or scales.infer(label, values, counts)
    if own and own.high != store_scale.high:
        raise InputError(
            f"{label} is on a scale of {own}, and the store's is {store_scale}. Convert its "
            f"ratings or, to take them as they are, add {scales.option_for(store_scale, values)}."
        )
    scales.check_against(label, store_scale, values, counts)
    return store_scale


def _winning_rows(pairs: Pairs, moment: int) -> Ints:
    """The row that wins for each distinct pair, by `precedence`, in order of user and movie."""
    cells = pairs.cells()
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
