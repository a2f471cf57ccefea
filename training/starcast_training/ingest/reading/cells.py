"""Typed values as the text that a CSV file would have for them."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
import pyarrow as pa

NESTED = "\ufffe"
"""Comes before the JSON of a list or an object. It is no character, so no text has it."""

LEFT_OUT = "\ufdd0"
"""The cell of a key that a JSON object lacks, where that differs from null. It is no character."""

MISSING = sorted(
    spell(word)
    for word in ("", "-", "NA", "N/A", "#N/A", "NaN", "NaT", "Null", "None", "\\N")
    for spell in (str, str.lower, str.upper)
)
"""What programs write for a date or a description that they do not have."""

_EXACT = 2**53
"""Past this, a float has lost the last digits of a whole number."""

_to_json = msgspec.json.Encoder(enc_hook=lambda value: getattr(value, "tolist", value.__str__)())


def text_of(value: Any) -> str:
    """A value as text. A missing one is empty, and bytes that are not text are in hexadecimal."""
    if isinstance(value, (str, int)):
        return str(value)
    if isinstance(value, float):
        if value.is_integer():
            return str(int(value)) if abs(value) < _EXACT else f"{value:E}"
        return "" if value != value else str(value)
    if isinstance(value, Decimal):
        return f"{value:f}".rstrip("0").rstrip(".") if "." in f"{value:f}" else f"{value:f}"
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            if value.decode().isprintable():
                return value.decode()
        return value.hex()
    if isinstance(value, list | tuple | set | dict):
        return NESTED + _to_json.encode(value).decode()
    return "" if value is None else str(value)


def texts_of_values(values: Sequence[Any]) -> pa.Array:
    """`text_of` for each of these values."""
    if set(map(type, values)) in ({int}, {str}):
        with suppress(OverflowError):
            return pa.array(values).cast(pa.string())
    return pa.array(map(text_of, values), pa.string())


def texts_of(column: pa.Array) -> pa.Array:
    """`text_of` for a whole Arrow column."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return texts_of(column.dictionary).take(column.indices)
    if pa.types.is_timestamp(kind):
        return column.cast(pa.timestamp(kind.unit)).cast(pa.string())  # That drops the zone: UTC.
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return texts_of_values(column.to_pylist())
    if pa.types.is_float64(kind) or pa.types.is_decimal(kind) or "binary" in str(kind):
        coded = column.dictionary_encode()
        return texts_of_values(coded.dictionary.to_pylist()).take(coded.indices)
    return column.cast(pa.string())
