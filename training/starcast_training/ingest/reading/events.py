"""Reading events."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Array, Floats, Mask
from starcast_core.data import limits
from starcast_core.data.events import VIEW
from starcast_core.data.times import NO_TIME
from starcast_core.errors import InputError
from starcast_core.options import ImportOptions
from starcast_training.ingest.reading.bad_rows import SKIP_ADVICE
from starcast_training.ingest.reading.cells import MISSING, NESTED
from starcast_training.ingest.reading.ids import EncodedColumn
from starcast_training.ingest.reading.numbers import number_parser
from starcast_training.ingest.reading.pairs import PairRows, Pairs
from starcast_training.ingest.reading.roles import EVENT, MOVIE, TIME, USER, VALUE, plain
from starcast_training.ingest.reading.source import Source
from starcast_training.ingest.reading.table import SHOWN_ROWS, FileSummary
from starcast_training.ingest.reading.text import UNDECODED, UNDECODED_CAUSE
from starcast_training.ingest.writing import unescape
from starcast_training.schema import EVENT_SCHEMA

_ROLES = USER, MOVIE, EVENT, TIME, VALUE
"""In the order of EVENT_SCHEMA."""


@dataclass
class ReadEvents(Pairs):
    """Events, sorted by user, movie, kind and time, with no two alike."""

    kinds: EncodedColumn
    values: Floats
    is_by_order: bool = False
    """True if only their order tells the column of users from that of movies."""
    duplicates: int = 0
    """Rows that were like an earlier one, to which they added their value."""
    future: int = 0
    file: FileSummary = field(init=False)

    @classmethod
    def of_one_kind(cls, pairs: Pairs, rows: Mask, kind: str) -> ReadEvents:
        """An event of this kind for each of these rows of the pairs."""
        ids, count = (pairs.users.take(rows), pairs.movies.take(rows)), int(rows.sum())
        read = cls(*ids, pairs.times[rows], _repeated(kind, count), np.ones(count))
        read.merge()
        return read

    def keep(self, rows: Array) -> None:
        super().keep(rows)
        self.kinds, self.values = self.kinds.take(rows), self.values[rows]

    def merge(self) -> None:
        """Sort the rows, and make one of those that are alike."""
        self.future = self.forget_future()
        keys = self.cells() * len(self.kinds.texts) + self.kinds.codes
        order = keys.argsort()
        keys.sort()
        is_repeat = np.append(False, keys[1:] == keys[:-1])[: len(keys)]
        repeated = (is_repeat | np.roll(is_repeat, -1)).nonzero()[0]
        rows = order[repeated]
        order[repeated] = rows[np.lexsort((self.times[rows], keys[repeated]))]
        del keys
        self.keep(order)
        is_repeat[1:] &= self.times[1:] == self.times[:-1]
        if is_repeat.any():
            totals = np.add.reduceat(self.values, (~is_repeat).nonzero()[0])
            self.keep(~is_repeat)
            self.values, self.duplicates = totals, int(is_repeat.sum())

    def table(self) -> pa.Table:
        """As a table of EVENT_SCHEMA."""
        texts = (own.texts.take(own.codes) for own in (self.users, self.movies, self.kinds))
        times = pa.array(self.times, mask=self.times == NO_TIME)
        return pa.table([*texts, times, self.values], schema=EVENT_SCHEMA)

    def kind_counts(self) -> dict[str, int]:
        """How many events each kind has, the commonest first."""
        counts = zip(
            self.kinds.texts.to_pylist(), np.bincount(self.kinds.codes).tolist(), strict=False
        )
        return {kind: n for kind, n in sorted(counts, key=lambda own: -own[1]) if n}


def read_events(
    source: Source, options: ImportOptions, bad_rows_file: Path | None, advice: str = SKIP_ADVICE
) -> ReadEvents:
    """Read a table of events. Raises InputError if it cannot be read without a guess.

    Bad rows are refused with this `advice`, unless `bad_rows_file` names a file to write them to.
    """
    is_named = options.event is not None
    kind = checked_kind(options.event or VIEW)
    if is_named and options.event_column not in (None, "none"):
        raise InputError("Give either --event or --event-column.")
    rows = PairRows(
        source, tuple(own for own in _ROLES if not (is_named and own is EVENT)), options
    )
    if is_named and not options.event_column:
        _check_no_kinds(rows)
    count = len(rows.pairs)
    kinds = _kinds(rows) if EVENT.name in rows.cells else _repeated(kind, count)
    read = ReadEvents(
        **vars(rows.pairs), kinds=kinds, values=_values(rows), is_by_order=rows.is_by_order
    )
    written = dict(zip(EVENT_SCHEMA.names, map(rows.column, _ROLES), strict=True))
    if EVENT.name not in rows.cells:
        written["event"] = pa.chunked_array(
            [pa.DictionaryArray.from_arrays(kinds.codes, kinds.texts)]
        )
    rows.bad_rows.refuse_or_write(bad_rows_file, written, advice)
    if not rows.bad_rows.good.all():
        read.keep(rows.bad_rows.good)
    notes = rows.notes()
    if lacking := int((read.values <= 0).sum()):
        notes.append(f"{lacking:,} rows have a value of zero or less, and so show no interest.")
    read.file = rows.table.summary(rows.positions, _first_rows(read), rows.bad_rows, notes)
    del rows, written
    pa.default_memory_pool().release_unused()
    read.merge()
    return read


def checked_kind(text: str) -> str:
    """The kind that an option names. Raises InputError."""
    if fault := _fault_of(kind := text.strip().lower()):
        raise InputError(f"Check --event: {fault}.")
    return kind


def _fault_of(kind: str) -> str | None:
    if not kind:
        return "the kind of event is missing"
    if UNDECODED in kind:
        return f"the kind of event {UNDECODED_CAUSE}"
    if (
        len(kind) > limits.MAX_NAME_LENGTH
        or kind[0] == NESTED
        or not re.match(limits.ID_PATTERN, kind)
    ):
        return f"{kind[:40]!r} is no name for an event, of 1 to {limits.MAX_NAME_LENGTH} characters"
    return None


def _repeated(kind: str, count: int) -> EncodedColumn:
    return EncodedColumn(pa.array([kind]), np.zeros(count, np.int8))


def _check_no_kinds(rows: PairRows) -> None:
    """Raise InputError if the table has kinds of its own, which `--event` would lose."""
    for name in rows.table.unread(rows.positions):
        if re.fullmatch(EVENT.names[0], plain(name)):
            raise InputError(
                f"{rows.table.label} has its own kinds, in {name!r}. Leave out --event or, to "
                "overrule them, add --event-column none."
            )


def _kinds(rows: PairRows) -> EncodedColumn:
    """Each row's kind, in lower case, with the texts sorted. Bad ones are noted."""
    column = EncodedColumn.of(rows.column(EVENT))
    texts = column.texts if rows.table.verbatim else unescape(column.texts)
    kinds = [text.lower() for text in texts.to_pylist()]
    distinct = sorted(set(kinds))
    if len(distinct) > limits.MAX_KINDS:
        raise InputError(
            f"{rows.table.label} has {len(distinct):,} kinds of event in "
            f"{rows.table.name_of(rows.positions[EVENT.name])!r}, over the limit of "
            f"{limits.MAX_KINDS}. Choose another column, or none, with --event-column."
        )
    faults = [_fault_of(kind) for kind in kinds]
    rows.bad_rows.add(
        column.rows_with(np.array(faults, bool)), lambda row: str(faults[column.codes[row]])
    )
    codes = np.array([distinct.index(kind) for kind in kinds], np.int8)
    return EncodedColumn(pa.array(distinct), codes[column.codes])


def _values(rows: PairRows) -> Floats:
    """Each row's value, or 1 if it has none. Bad ones are noted."""
    column = EncodedColumn.of(rows.column(VALUE))
    texts = column.texts.to_pylist()
    number = number_parser(texts, rows.table.delimiter, rows.table.label)
    numbers = np.array([1 if text in MISSING else number(text) for text in texts], float)
    rows.bad_rows.add(
        column.rows_with(~(np.abs(numbers) <= limits.MAX_NUMBER)),
        lambda row: (
            f"the value {column.text(row)[:40]!r} is not a number within "
            f"±{limits.MAX_NUMBER:g} (see --value-column)"
        ),
    )
    values: Floats = numbers[column.codes]
    return values


def _first_rows(read: ReadEvents) -> list[dict[str, object]]:
    return [
        {
            USER.name: read.users.text(row),
            MOVIE.name: read.movies.text(row),
            EVENT.name: read.kinds.text(row),
            TIME.name: None if read.times[row] == NO_TIME else read.times.item(row),
            VALUE.name: read.values.item(row),
        }
        for row in range(min(SHOWN_ROWS, len(read)))
    ]
