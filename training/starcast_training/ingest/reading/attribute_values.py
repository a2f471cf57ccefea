"""Attributes from the text of their cells: which type a column has, and each cell's value."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from starcast_core.data import attributes, limits
from starcast_core.data.attributes import AttributeType, Value
from starcast_core.errors import InputError
from starcast_training.ingest.reading import json_records
from starcast_training.ingest.reading.cells import MISSING, NESTED
from starcast_training.ingest.reading.dates import seconds_of_dates
from starcast_training.ingest.reading.descriptions import listed
from starcast_training.ingest.reading.numbers import number_parser
from starcast_training.ingest.reading.text import UNDECODED, UNDECODED_CAUSE

Parser = Callable[[str], Value | None]
"""Gives a cell's value, or None if it has none. It raises ValueError, with the cause."""

_NO_VALUE = frozenset({*MISSING, "[]", f"{NESTED}[]", "inf", "-inf", "Infinity", "-Infinity"})
_NO_TEXT = frozenset({"", "\\N", "NULL", "null", "NaN", "nan", "#N/A"})
"""What stands for no label or text. `NA`, `N/A` and `None` may be real ones."""

_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "x", "wahr", "vrai"), True)
_FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux"), False)
_FLAG_NAME = re.compile(r"(is|has|in|on|can) .*|.*(available|active|enabled|flag|adult)")
_ID_NAME = re.compile(
    r"(.* )?((imdb|tmdb)?id|isbn ?\d*|sku|ean|upc|gtin|(bar)?code|zip(code)?|postcode|phone)"
)
_ENOUGH_FLAGS = 20
"""With fewer cells than this, a count may have only 0 and 1 by chance."""

_CODE = re.compile(r"0\d+|\d{16,}|\+\d{7,}")
"""Digits that would not survive as a number."""

_DATE = re.compile(
    r"\d{1,4}\W\w{1,9}\W{1,2}\d{1,4}(\b|T).{0,25}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}\b.{0,25}"
)
_LIST = re.compile(rf"""{NESTED}?(\[\s*((['"\[{{\d-]|null,).*)?\]|\{{[^:]*\}})""", re.DOTALL)
_NEEDLESS_ZEROS = re.compile(r"([T ]00:00:00(\.0+)?|(?<=:\d\d)\.0+)$")
_SAMPLED = 2000
"""Distinct cells by which a type is first tried."""


class Spelling(NamedTuple):
    """What a source's options and form say of how it is written. Messages call it `label`."""

    label: str = ""
    date_order: str | None = None
    delimiter: str | None = None


class Inference(NamedTuple):
    """A column's type, or None if it is empty. `doubt` says why it is not what most cells are."""

    type: AttributeType | None
    doubt: str | None = None


def infer_type(name: str, texts: Sequence[str], rows: int, spelling: Spelling) -> Inference:
    """The narrowest type that all the distinct `texts` of so many rows fit."""
    filled = [text for text in texts if text not in _NO_VALUE]
    if not filled:
        return Inference("label" if "NA" in texts else None)
    words, doubt = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower(), None
    sample = filled[:: len(filled) // _SAMPLED + 1]
    candidates: dict[AttributeType, Callable[[], bool]] = {
        "flag": lambda: _are_flags(words, {text.lower() for text in filled}, rows),
        "number": lambda: not (_ID_NAME.fullmatch(words) or any(map(_CODE.fullmatch, filled))),
        "date": lambda: 2 * sum(bool(_DATE.fullmatch(text)) for text in sample) > len(sample),
        "vector": lambda: _are_vectors(filled),
        "labels": lambda: _are_lists(words, sample),
    }
    for kind, is_likely in candidates.items():
        try:
            if is_likely():
                parse = parser_of(kind, filled, spelling._replace(label=name))
                if 2 * len(_misfits(parse, sample)) < len(sample):
                    if not (misfits := _misfits(parse, filled)):
                        return Inference(kind)
                    doubt = f"{name}: {misfits[0][:40]!r} is not {attributes.describe(kind)}."
        except InputError as error:
            doubt = str(error)
    is_long = max(map(len, filled)) > limits.MAX_LABEL_LENGTH
    is_text = is_long or 2 * sum(map(attributes.is_text, sample)) > len(sample)
    return Inference("text" if is_text else "label", doubt)


def parser_of(kind: AttributeType, texts: Sequence[str], spelling: Spelling) -> Parser:
    """The parser for a column of this type, whose distinct `texts` show how it is written.

    Raises InputError if they could be read in two ways.
    """
    convert: Parser = {"flag": _flag, "vector": _vector, "labels": _labels}.get(kind, _string)
    if kind == "number":
        convert = number_parser(texts, spelling.delimiter, spelling.label)
    elif kind == "date":
        convert = _date_parser(texts, spelling)
    nothing = _NO_TEXT if kind in ("label", "labels", "text") else _NO_VALUE

    def parse(text: str) -> Value | None:
        if text in nothing:
            return None
        if UNDECODED in text:
            raise ValueError(UNDECODED_CAUSE)
        value = convert(text)
        if kind == "vector" and value and any(map(math.isnan, value)):
            return None
        attributes.check(value, kind)
        return value

    return parse


def _misfits(parse: Parser, texts: Sequence[str]) -> list[str]:
    """The texts that are of another type. One that is only too long is refused later."""
    misfits = []
    for text in texts:
        try:
            parse(text)
        except attributes.LimitError:
            pass
        except ValueError:
            misfits.append(text)
    return misfits


def _are_flags(words: str, texts: set[str], rows: int) -> bool:
    if texts <= {"0", "1", "0.0", "1.0"}:
        return bool(_FLAG_NAME.fullmatch(words)) or (rows >= _ENOUGH_FLAGS and len(texts) > 1)
    return texts <= _FLAGS.keys() and not texts <= {"f", "x", "y"}


def _are_vectors(texts: Sequence[str]) -> bool:
    """Whether they are lists of numbers of one length. A few whole numbers are more likely ids."""
    first = _vector(texts[0])
    if not (first and (len(first) >= 8 or any("." in text for text in texts[:_SAMPLED]))):
        return False
    return all(len(_vector(text) or ()) == len(first) for text in texts)


def _are_lists(words: str, texts: Sequence[str]) -> bool:
    """Whether they are written as lists, or have bars or, under a plural name, commas."""
    if all(map(_LIST.fullmatch, texts)) or any(text.startswith(f"{NESTED}[") for text in texts):
        return True
    marks = "[|,;]" if re.search("(?<!s)s$|cast$", words) else r"\|"
    parts = [re.split(marks, text) for text in texts]
    is_prose = 10 * sum(any(map(attributes.is_text, own)) for own in parts) > len(parts)
    return 10 * sum(len(own) > 1 for own in parts) >= len(parts) and not is_prose


def _flag(text: str) -> bool | None:
    return _FLAGS.get(text.lower())


def _string(text: str) -> str:
    return text.removeprefix(NESTED)


def _labels(text: str) -> list[str]:
    with suppress(ValueError):
        value = json_records.parse(_string(text)) if '"' in text[:3] else None
        if isinstance(value, list) and set(map(type, value)) == {str}:
            return value
    return list(dict.fromkeys(filter(None, map(str.strip, listed(text, False)))))


def _vector(text: str) -> list[float] | None:
    """The numbers in a list, or between separators. None if it holds anything else."""
    parts = re.split(r"[\s,;|]+", _string(text).strip("[](){} "))
    with suppress(ValueError):
        if len(parts) > 2 or _LIST.fullmatch(text):
            return [float("nan" if part == "null" else part) for part in parts]
    return None


def _date_parser(texts: Sequence[str], spelling: Spelling) -> Parser:
    """ISO dates stay as they are. Any others become ISO, in UTC."""
    others = [text for text in texts if text not in _NO_VALUE and not attributes.is_date(text)]
    seconds = (
        seconds_of_dates(others, spelling.date_order, spelling.label) if others else np.empty(0)
    )
    spelled = {
        text: (datetime.fromtimestamp(0, UTC) + timedelta(seconds=own)).isoformat()[:19]
        for text, own in zip(others, seconds.tolist(), strict=True)
        if not np.isnan(own)
    }
    return lambda text: _NEEDLESS_ZEROS.sub("", spelled.get(text, text))
