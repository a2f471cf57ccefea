"""*Attributes*: whatever else a site knows of a movie or a user, such as a price or an age."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal, TypedDict

import msgspec

from starcast_core.data import limits

AttributeType = Literal["number", "flag", "date", "label", "labels", "text", "vector"]
"""Each name has one type in a store. A date is held as ISO text, and a vector is of numbers."""

Value = Any
"""An attribute's value, as JSON has it."""

_EXAMPLES = {
    "number": "a number",
    "flag": "true or false",
    "date": "a date such as 2024-05-17",
    "label": "text",
    "labels": "a list of labels",
    "text": "text",
    "vector": "a list of numbers",
}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].*)?")
_TEXT_WORDS = 6
"""From this many words on, a string is free text and not a label."""

_decode = msgspec.json.Decoder(dict[str, Any]).decode


class LimitError(ValueError):
    """A value is of the right type, and too long."""


def to_json(values: Mapping[str, Value]) -> str:
    """One owner's attributes as they are stored. With none, that is empty."""
    return msgspec.json.encode(values).decode() if values else ""


def from_json(text: str) -> dict[str, Value]:
    """The inverse of `to_json`."""
    return _decode(text) if text else {}


@lru_cache(256)
def picker(names: tuple[str, ...]) -> Callable[[str], dict[str, Value]]:
    """A `from_json` that gives only these attributes, and spends little time on the rest."""
    picked = TypedDict("picked", dict.fromkeys(names, Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder[Any](picked).decode


def seconds_of(date: str) -> float:
    """An ISO date in seconds since 1970. With no zone, it is UTC. Raises ValueError."""
    moment = datetime.fromisoformat(date)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def is_text(string: str) -> bool:
    """Whether a string reads as free text, and not as a label."""
    return len(string) > limits.MAX_LABEL_LENGTH or string.count(" ") + 1 >= _TEXT_WORDS


def type_of(value: Value) -> AttributeType:
    """The type that a new attribute gets from this, its first value."""
    if isinstance(value, str):
        return "date" if is_date(value) else "text" if is_text(value) else "label"
    if isinstance(value, list):
        return "vector" if value and not isinstance(value[0], str) else "labels"
    return "flag" if isinstance(value, bool) else "number"


def check(value: Value, kind: AttributeType) -> None:
    """Raise ValueError, with the cause, if the value is not of this type or is past its limits."""
    if kind == "number" and type(value) in (int, float):
        _check_numbers([value])
    elif kind in ("label", "text") and isinstance(value, str):
        _check_text(value, limits.MAX_TEXT_LENGTH)
    elif kind == "labels" and isinstance(value, list) and set(map(type, value)) <= {str}:
        _check_length(value, limits.MAX_LABELS, "labels")
        for label in value:
            _check_text(label, limits.MAX_LABEL_LENGTH)
    elif kind == "vector" and isinstance(value, list) and set(map(type, value)) <= {int, float}:
        _check_length(value, limits.MAX_VECTOR_LENGTH, "numbers")
        _check_numbers(value)
    elif not (isinstance(value, bool) if kind == "flag" else kind == "date" and is_date(value)):
        raise ValueError(f"must be {describe(kind)}")


def fits(value: Value, kind: AttributeType) -> bool:
    """Whether a value that has passed `check` for some type could be of this one."""
    own = type_of(value)
    return own == kind or (kind in ("label", "text") and isinstance(value, str))


def describe(kind: AttributeType) -> str:
    """What a value of this type is, as in "a number"."""
    return _EXAMPLES[kind]


def is_date(value: Value) -> bool:
    """Whether the value is an ISO date, with or without a time of day."""
    if isinstance(value, str) and _ISO_DATE.fullmatch(value):
        with suppress(ValueError, OverflowError):
            seconds_of(value)
            return True
    return False


def _check_length(value: Sequence[Any], most: int, unit: str) -> None:
    if len(value) > most:
        raise LimitError(f"is over the limit of {most:,} {unit}")


def _check_text(text: str, most: int) -> None:
    _check_length(text, most, "characters")
    if "\0" in text:
        raise ValueError("has a NUL character")


def _check_numbers(numbers: Sequence[float]) -> None:
    if not all(abs(number) <= limits.MAX_NUMBER for number in numbers):
        raise ValueError(f"must lie within ±{limits.MAX_NUMBER:g}")
