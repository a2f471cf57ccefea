"""Ids and ratings. Each distinct text is examined once, however many rows have it."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.data.limits import ID_PATTERN, MAX_ID_LENGTH
from starcast_training.ingest.reading.bad_rows import BadRows
from starcast_training.ingest.writing import unescape

_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_FROM_FLOAT = r"^(-?\d+)\.0+$"
_ROUNDED = r"^\d[.,]\d+E\+\d+$"


class EncodedColumn(NamedTuple):
    """A dictionary-encoded column of text: row `n` is `texts[codes[n]]`."""

    texts: pa.Array
    codes: Ints

    @classmethod
    def join(cls, blocks: Sequence[pa.DictionaryArray]) -> Self:
        whole = pa.chunked_array(blocks, pa.dictionary(pa.int32(), pa.string())).combine_chunks()
        return cls(whole.dictionary, whole.indices.to_numpy())

    def text(self, row: int) -> str:
        text: str = self.texts[int(self.codes[row])].as_py()
        return text

    def rows_with(self, marked: Mask) -> Ints:
        """The rows whose text is marked. `marked` has a flag for each of `texts`."""
        return marked[self.codes].nonzero()[0] if marked.any() else self.codes[:0]


def _matches(texts: pa.Array, pattern: str) -> Mask:
    found: Mask = pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
    return found


def ids_of(column: EncodedColumn, role: str, verbatim: bool, bad_rows: BadRows) -> EncodedColumn:
    """A column of ids, encoded afresh with its texts sorted. Bad ids are noted in `bad_rows`.

    Unless it is `verbatim`, our own escaping is undone, and a `.0` that ends every id is dropped.
    """
    texts, empty = column.texts, pc.binary_length(column.texts).to_numpy() == 0
    if not verbatim:
        bad_rows.add(
            column.rows_with(_matches(texts, _ROUNDED)),
            lambda row: f"the {role} id {column.text(row)} has been rounded, as spreadsheets do",
        )
        if (_matches(texts, _FROM_FLOAT) | empty).all():
            texts = pc.replace_substring_regex(texts, _FROM_FLOAT, r"\1")
        texts = unescape(texts)
    bad_rows.add(column.rows_with(empty), lambda _: f"the {role} id is missing")
    bad_rows.add(
        column.rows_with(pc.utf8_length(texts).to_numpy() > MAX_ID_LENGTH),
        lambda _: f"the {role} id is longer than the limit of {MAX_ID_LENGTH} characters",
    )
    bad_rows.add(
        column.rows_with(~_matches(texts, ID_PATTERN)),
        lambda row: f"the {role} id {column.text(row)[:40]!r} has a control character",
    )
    distinct = pc.unique(texts).sort()
    return EncodedColumn(distinct, pc.index_in(texts, distinct).to_numpy()[column.codes])


def number_of(text: str) -> float:
    """The number that the text spells, or NaN if it spells no finite one. A comma is a point."""
    plain = text.removeprefix("'").replace(",", ".").replace("−", "-")
    number = float(plain) if len(plain) < 400 and _DECIMAL.fullmatch(plain) else math.nan
    return number if math.isfinite(number) else math.nan


def ratings_of(column: EncodedColumn, bad_rows: BadRows) -> Floats:
    """The number for each of the column's `texts`. Rows that have none are noted in `bad_rows`."""
    values = np.array([number_of(text) for text in column.texts.to_pylist()])

    def explain(row: int) -> str:
        text = column.text(row)
        return f"the rating {text[:40]!r} is not a number" if text else "the rating is missing"

    bad_rows.add(column.rows_with(np.isnan(values)), explain)
    return values
