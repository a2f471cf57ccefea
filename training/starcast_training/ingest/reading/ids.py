"""Ids. Each distinct text is examined once, however many rows have it."""

from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import Array, Ints, Mask
from starcast_core.data.limits import ID_PATTERN, MAX_ID_LENGTH
from starcast_training.ingest.reading.bad_rows import BadRows
from starcast_training.ingest.reading.cells import NESTED
from starcast_training.ingest.reading.table import Table
from starcast_training.ingest.reading.text import UNDECODED, UNDECODED_CAUSE
from starcast_training.ingest.writing import ERROR_CELL, ROUNDED, unescape

_FROM_FLOAT = r"^(-?\d+)\.0+$"
_KEPT_AS_TEXT = r'^="(.*)"$'
"""How a site keeps a spreadsheet from dropping an id's leading zeros."""

_FAULTS = {f"^{NESTED}": "is a list or an object", UNDECODED: UNDECODED_CAUSE}
_SPREADSHEET_FAULTS = {
    f"^{ROUNDED}": "has been rounded, as spreadsheets do",
    f"^{ERROR_CELL}": "is a spreadsheet's error",
}
_TSV_FAULTS = {'^"[^"]*$': "has a quote that is not closed"}
"""In other cells of such a file, a lone quote is text."""


class EncodedColumn(NamedTuple):
    """A dictionary-encoded column of text: row `n` is `texts[codes[n]]`."""

    texts: pa.Array
    codes: Ints

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> Self:
        coded = column.dictionary_encode()
        whole = coded.chunk(0) if coded.num_chunks == 1 else coded.combine_chunks()
        return cls(whole.dictionary, whole.indices.to_numpy())

    def text(self, row: int) -> str:
        text: str = self.texts[int(self.codes[row])].as_py()
        return text

    def take(self, rows: Array | slice) -> EncodedColumn:
        """Only the rows at these positions, or where this mask is true."""
        return self._replace(codes=self.codes[rows])

    def rows_with(self, marked: Mask) -> Ints:
        """The rows whose text is marked. `marked` has a flag for each of `texts`."""
        return marked[self.codes].nonzero()[0] if marked.any() else self.codes[:0].copy()


def matching(texts: pa.Array, pattern: str) -> Mask:
    """Whether the pattern is found in each text."""
    found: Mask = pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
    return found


def mended(texts: pa.Array) -> pa.Array:
    """A column's ids without what spreadsheets, floats and our own escaping have added."""
    if matching(texts, f"{_FROM_FLOAT}|^$").all():
        return pc.replace_substring_regex(texts, _FROM_FLOAT, r"\1")
    return unwrapped(texts)


def unwrapped(texts: pa.Array) -> pa.Array:
    """The texts without what keeps a spreadsheet from running them, or taking them for numbers."""
    return unescape(pc.replace_substring_regex(texts, _KEPT_AS_TEXT, r"\1"))


def ids_of(cells: pa.ChunkedArray, role: str, table: Table, bad_rows: BadRows) -> EncodedColumn:
    """A column of ids, `mended` if need be, with its texts sorted. Bad ones are noted."""
    column = EncodedColumn.of(cells)
    texts = column.texts if table.verbatim else mended(column.texts)

    def refuse(marked: Mask, cause: str) -> None:
        bad_rows.add(
            column.rows_with(marked),
            lambda row: f"the {role} id {column.text(row).lstrip(NESTED)[:40]!r} {cause}",
        )

    lengths = pc.utf8_length(texts).to_numpy()
    bad_rows.add(column.rows_with(lengths == 0), lambda _: f"the {role} id is missing")
    faults = _FAULTS | ({} if table.verbatim else _SPREADSHEET_FAULTS)
    for pattern, cause in (faults | (_TSV_FAULTS if table.delimiter == "\t" else {})).items():
        refuse(matching(column.texts, pattern), cause)
    refuse(lengths > MAX_ID_LENGTH, f"is longer than the limit of {MAX_ID_LENGTH} characters")
    refuse(~matching(texts, ID_PATTERN), "has a control character")
    distinct = pc.unique(texts).sort()
    return EncodedColumn(distinct, pc.index_in(texts, distinct).to_numpy()[column.codes])
