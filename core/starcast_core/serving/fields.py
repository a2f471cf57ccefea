"""The values that callers give, checked the same way for HTTP and for Python."""

from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    StrictBool,
    StrictInt,
    StrictStr,
    StringConstraints,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)
from pydantic_core import core_schema

from starcast_core.data import attributes, limits
from starcast_core.data.limits import ID_PATTERN, MAX_ID_LENGTH
from starcast_core.data.times import COMPACT_DATES, EARLIEST, LATEST, from_compact_date

_TEXT = r"^[^\x00]*$"

_ID = core_schema.union_schema(
    [
        core_schema.str_schema(pattern=ID_PATTERN, max_length=MAX_ID_LENGTH, strict=True),
        core_schema.no_info_after_validator_function(
            str, core_schema.int_schema(gt=-(10**38), lt=10**38, strict=True)
        ),
    ],
    mode="left_to_right",
    custom_error_type="id",
    custom_error_message=(
        f"An id is a whole number, or text of 1 to {MAX_ID_LENGTH} characters, with no control "
        "character and no space at either end"
    ),
)


def _seconds(value: Any) -> int:
    """A timestamp in whole seconds, from seconds, an ISO date, a date like 20240517 or a `date`."""
    if type(value) is int and COMPACT_DATES.stop <= value <= LATEST:
        return value
    is_text = isinstance(value, str)
    if is_text:
        digits = value.removeprefix("-").isdigit()
        try:
            value = int(value) if digits else datetime.fromisoformat(value)
        except ValueError:
            value = None
    if isinstance(value, int | float) and COMPACT_DATES.start <= value < COMPACT_DATES.stop:
        day = from_compact_date(int(value))
        value = value if day is None and not is_text else day
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
        value = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("A timestamp is seconds since 1970, or an ISO date such as 2024-05-17")
    if not EARLIEST <= value <= LATEST:
        raise ValueError("A timestamp lies in the years 1900 to 2200: seconds, not milliseconds")
    return int(value // 1)


Id = Annotated[
    str,
    GetPydanticSchema(lambda _type, _handler: _ID),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "string", "pattern": ID_PATTERN, "maxLength": MAX_ID_LENGTH},
                {"type": "integer"},
            ]
        }
    ),
]
Timestamp = Annotated[
    int,
    BeforeValidator(_seconds),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "number", "minimum": EARLIEST, "maximum": LATEST},
                {"type": "string", "format": "date-time"},
            ]
        }
    ),
]
RatingValue = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Year = Annotated[int, Field(ge=1, le=limits.MAX_YEAR)]
Title = Annotated[str, StringConstraints(max_length=limits.MAX_TITLE_LENGTH, pattern=_TEXT)]
Genre = Annotated[
    str, StringConstraints(min_length=1, max_length=limits.MAX_GENRE_LENGTH, pattern=_TEXT)
]
Kind = Annotated[
    str,
    StringConstraints(
        strict=True,
        strip_whitespace=True,
        to_lower=True,
        max_length=limits.MAX_NAME_LENGTH,
        pattern=ID_PATTERN,
    ),
]
"""Of an event. Its case does not matter."""

EventValue = Annotated[
    float, Field(strict=True, allow_inf_nan=False, ge=-limits.MAX_NUMBER, le=limits.MAX_NUMBER)
]
AttributeName = Annotated[
    str, StringConstraints(max_length=limits.MAX_NAME_LENGTH, pattern=ID_PATTERN)
]


def _check_attribute(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """Check a value against the type that it would give a new attribute. A date becomes text."""
    value = value.isoformat() if isinstance(value, date) else value
    value = float(value) if isinstance(value, Decimal) else value
    if isinstance(value, dict) or (
        isinstance(value, list) and value and type(value[0]) not in _ITEMS
    ):
        raise ValueError(
            "An attribute is a number, a flag, text, or a flat list of text or numbers"
        )
    if value is not None:
        try:
            attributes.check(value, attributes.type_of(value))
        except ValueError as error:
            raise ValueError(f"It {error}") from None
    return check(value)


_ITEMS = str, int, float
_Text = Annotated[StrictStr, StringConstraints(max_length=limits.MAX_TEXT_LENGTH)]
_Number = StrictInt | RatingValue
AttributeValue = Annotated[
    StrictBool | _Number | _Text | list[_Text] | list[_Number] | None,
    WrapValidator(_check_attribute),
]
AttributeValues = Annotated[
    dict[AttributeName, AttributeValue], Field(max_length=limits.MAX_ATTRIBUTES)
]


def in_list(value: Any) -> Any:
    """A single value as a list of one. Anything else is left to be checked."""
    return [value] if isinstance(value, str | int) else value


as_list = BeforeValidator(in_list)


class CommaSeparated(str):
    """Text from a URL, or given in place of a list: one movie's id, or several with commas."""

    def split_ids(self) -> list[str]:
        return [id_ for part in self.split(",") if (id_ := part.strip())]


class StrictModel(BaseModel):  # It refuses misspelt fields.
    model_config = ConfigDict(extra="forbid")
