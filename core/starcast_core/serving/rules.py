"""The rules that a list request may hold. They are checked against the catalogue later, by
`lists/conditions.py`."""

from typing import Annotated, Any, Literal, TypedDict

from pydantic import (
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    with_config,
)

from starcast_core.data import limits
from starcast_core.errors import nearest_name
from starcast_core.serving.fields import AttributeName, Id, RatingValue, StrictModel, as_list

MAX_CONDITIONS, MAX_VALUES = 32, 10_000
"""Attributes in one `where`, and values in one list."""

MAX_BOOSTS = MAX_RESERVES = MAX_QUOTAS = 8
MAX_CONTEXT = 1000

Source = Literal["personal", "trending", "top", "newest"]

_Number = Annotated[float, Field(strict=True, ge=-limits.MAX_NUMBER, le=limits.MAX_NUMBER)]
_Whole = Annotated[int, Field(strict=True, gt=-(2**63), lt=2**63)]
_Text = Annotated[str, Field(strict=True, max_length=limits.MAX_TEXT_LENGTH)]
_Value = StrictBool | _Whole | _Number | _Text
_Values = _Value | Annotated[list[_Value], Field(max_length=MAX_VALUES)]
_Count = Annotated[int, Field(strict=True, ge=1, le=1_000_000)]

Comparison = TypedDict(
    "Comparison",
    {
        "lt": _Number | _Text,
        "lte": _Number | _Text,
        "gt": _Number | _Text,
        "gte": _Number | _Text,
        "in": _Values,
        "not": _Values,
        "all": Annotated[list[_Value], Field(max_length=MAX_CONDITIONS)],
        "exists": StrictBool,
    },
    total=False,
)
with_config(ConfigDict(extra="forbid"))(Comparison)

_OPERATORS = list(Comparison.__annotations__)


def _check_condition(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """Check it, and give one cause in place of one for each form that it might have had."""
    try:
        if value != {}:
            return check(value)
    except ValidationError:
        pass
    for name in value if isinstance(value, dict) else ():
        if name not in _OPERATORS:
            raise ValueError(
                f"There is no operator {str(name)[:50]!r}. {nearest_name(str(name), _OPERATORS)}"
            )
    raise ValueError(
        f'A condition is a value, a list of up to {MAX_VALUES:,}, or an object such as {{"lte": '
        '20}, {"not": ["a", "b"]} or {"exists": false}. A value is a number, a flag or text'
    )


Condition = Annotated[_Values | Comparison, WrapValidator(_check_condition)]
Where = Annotated[dict[AttributeName, Condition], Field(max_length=MAX_CONDITIONS)]


@with_config(ConfigDict(extra="forbid"))
class Boost(TypedDict):
    """Multiply the odds of the movies that meet these conditions."""

    where: Where
    factor: Annotated[float, Field(strict=True, gt=0, le=1e12)]


@with_config(ConfigDict(extra="forbid"))
class Reserve(TypedDict):
    """Keep so many places on each page for the movies that meet these conditions."""

    where: Where
    slots: _Count


class Rules(StrictModel):
    where: Where | None = Field(None, description="Conditions on attributes. All must hold.")
    boost: tuple[Boost, ...] = Field((), max_length=MAX_BOOSTS)
    max_per: Annotated[dict[AttributeName, _Count], Field(max_length=MAX_QUOTAS)] | None = Field(
        None, description="At most so many movies for each value of these attributes."
    )
    reserve: tuple[Reserve, ...] = Field((), max_length=MAX_RESERVES)
    min_rating: RatingValue | None = Field(None, description="The least predicted rating.")
    source: Source = Field("personal", description="What the list is ordered by.")
    context: Annotated[tuple[Id, ...], as_list] = Field(
        (), max_length=MAX_CONTEXT, description="The movies in view, or in the basket."
    )
    fields: Annotated[tuple[AttributeName, ...], as_list] = Field(
        (), max_length=limits.MAX_ATTRIBUTES, description="Attributes that each movie comes with."
    )

    def has_arranging(self) -> bool:
        """Whether any rule takes a look at each movie down the list."""
        return bool(self.max_per or self.reserve or self.min_rating is not None)


NO_RULES = Rules()
