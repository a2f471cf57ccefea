"""Attributes from the text of their cells: which type a column has, and each cell's value."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np

from starcast_core.data import attributes, limits
from starcast_core.data.attributes import AttributeType, Value
from starcast_core.errors import InputError
from starcast_training.ingest.reading import json_records
from starcast_training.ingest.reading.cells import MISSING, NESTED
from starcast_training.ingest.reading.dates import seconds_of_dates
from starcast_training.ingest.reading.descriptions import listed
from starcast_training.ingest.reading.text import UNDECODED, UNDECODED_CAUSE

Parser = Callable[[str], Value | None]
"""Gives a cell's value, or None if it has none. It raises ValueError, with the cause."""

_NO_VALUE = frozenset(MISSING)
_NO_TEXT = frozenset({"", "\\N", "NULL", "null", "NaN", "nan", "N/A", "#N/A"})
"""What stands for no label or text. `NA` and `None` may be real ones."""

_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai"), True)
_FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux"), False)
_FLAG_NAME = re.compile(r"(is|has|in|on|can) .*|.*(available|active|enabled|flag|adult)")
_ID_NAME = re.compile(
    r"(.* )?((imdb|tmdb)?id|isbn ?\d*|sku|ean|upc|gtin|code|zip(code)?|postcode|phone)"
)
_ENOUGH_FLAGS = 20
"""With fewer cells than this, a count may have only 0 and 1 by chance."""

_UNITS = re.compile(r"[$€£¥₹%\s'’]")
_STYLES = {
    ".": re.compile(r"[-+]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?([eE][-+]?\d+)?"),
}
"""How numbers are written, by their decimal mark."""

_CODE = re.compile(r"0\d+|\d{16,}")
"""Digits that would not survive as a number."""

_DATE = re.compile(
    r"\d{1,4}\W\w{1,9}\W{1,2}\d{1,4}\b.{0,25}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}\b.{0,25}"
)
_SEPARATED_NUMBERS = re.compile(
    r"[\[({]?\s*(-?\d*\.?\d+([eE][-+]?\d+)?\.?([\s,;|]+|(?=[\])}]|$))){3,}+[\])}]?"
)
_LIST = re.compile(rf"""{NESTED}?(\[\s*(['"\[{{\d-].*)?\]|\{{[^:]*\}})""", re.DOTALL)
_NEEDLESS_ZEROS = re.compile(r"([T ]00:00:00(\.0+)?|(?<=:\d\d)\.0+)$")
_SAMPLED = 2000
"""Distinct cells by which labels are told from text."""


def infer_type(
    name: str, texts: Sequence[str], rows: int, order: str | None
) -> AttributeType | None:
    """The narrowest type that the distinct `texts` of so many rows fit. None if all are empty."""
    filled = [text for text in texts if text not in _NO_VALUE]
    if not filled:
        return None if _NO_TEXT.issuperset(texts) else "label"
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()
    candidates: dict[AttributeType, Callable[[], bool]] = {
        "flag": lambda: _are_flags(words, {text.lower() for text in filled}, rows),
        "number": lambda: not (_ID_NAME.fullmatch(words) or any(map(_CODE.fullmatch, filled))),
        "date": lambda: all(map(_DATE.fullmatch, filled)),
        "vector": lambda: _are_vectors(filled),
        "labels": lambda: _are_lists(words, filled[:: len(filled) // _SAMPLED + 1]),
    }
    for kind, is_likely in candidates.items():
        with suppress(ValueError):
            if is_likely():
                parse = parser_of(kind, filled, order, name)
                for text in filled:
                    with suppress(attributes.LimitError):  # That row is refused later.
                        parse(text)
                return kind
    are_texts = [attributes.is_text(text) for text in filled]
    is_long = max(map(len, filled)) > limits.MAX_LABEL_LENGTH
    return "text" if is_long or 2 * sum(are_texts) > len(filled) else "label"


def parser_of(kind: AttributeType, texts: Sequence[str], order: str | None, label: str) -> Parser:
    """The parser for a column of this type, whose distinct `texts` show how it is written.

    Raises InputError if they could be read in two ways. `order` is that of day and month.
    """
    convert: Parser = {"flag": _flag, "vector": _vector, "labels": _labels}.get(kind, _string)
    if kind == "number":
        convert = _number_parser(texts, label)
    elif kind == "date":
        convert = _date_parser(texts, order, label)
    nothing = _NO_TEXT if kind in ("label", "labels", "text") else _NO_VALUE

    def parse(text: str) -> Value | None:
        if text in nothing:
            return None
        if UNDECODED in text:
            raise ValueError(UNDECODED_CAUSE)
        attributes.check(value := convert(text), kind)
        return value

    return parse


def _are_flags(words: str, texts: set[str], rows: int) -> bool:
    if texts <= {"0", "1", "0.0", "1.0"}:
        return bool(_FLAG_NAME.fullmatch(words)) or (rows >= _ENOUGH_FLAGS and len(texts) > 1)
    return texts <= _FLAGS.keys() and texts != {"f"}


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
    text = _string(text)
    with suppress(ValueError):
        if text[:1] == "[" and set(map(type, value := json_records.parse(text))) <= {int, float}:
            return list(value)
    if _SEPARATED_NUMBERS.fullmatch(text):
        return [float(own) for own in re.split(r"[\s,;|]+", text.strip("[](){} ")) if own]
    return None


def _number_parser(texts: Sequence[str], label: str) -> Parser:
    """With a decimal point or, if more of the texts are written so, a decimal comma."""
    commas = [_bare(text) for text in texts if "," in text]
    fits = {mark: sum(map(bool, map(style.fullmatch, commas))) for mark, style in _STYLES.items()}
    if commas and fits["."] == fits[","] > 0 and not any("." in text for text in texts):
        raise InputError(
            f"{label}: the comma in {commas[0]!r} may mark thousands or decimals. Write numbers "
            "with no mark for thousands, and a point for decimals."
        )
    mark = "," if fits[","] > fits["."] else "."

    def number(text: str) -> float | None:
        if not (_STYLES[mark].fullmatch(text := _bare(text)) and any(map(str.isdecimal, text))):
            return None
        value = float(text.replace("." if mark == "," else ",", "").replace(",", "."))
        return int(value) if value.is_integer() and abs(value) < 2**53 else value

    return number


def _bare(text: str) -> str:
    """A number without its currency or percent sign, and any spaces between its thousands."""
    if re.search(r"\d\s+(?!\d{3}\b)\d", text):
        return text
    return _UNITS.sub("", text).replace("−", "-")


def _date_parser(texts: Sequence[str], order: str | None, label: str) -> Parser:
    """ISO dates stay as they are. Any others become ISO, in UTC."""
    others = [text for text in texts if text not in _NO_VALUE and not attributes.is_date(text)]
    seconds = seconds_of_dates(others, order, label) if others else np.empty(0)
    spelled = {
        text: (datetime.fromtimestamp(0, UTC) + timedelta(seconds=own)).isoformat()[:19]
        for text, own in zip(others, seconds.tolist(), strict=True)
        if not np.isnan(own)
    }
    return lambda text: _NEEDLESS_ZEROS.sub("", spelled.get(text, text))
