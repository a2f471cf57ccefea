"""Which movies meet a condition on one attribute."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
import numpy as np

from starcast_core.arrays import Floats, Mask
from starcast_core.data import attributes
from starcast_core.data.attribute_columns import numbers_of
from starcast_core.data.attributes import AttributeType, Value
from starcast_core.data.times import DAY
from starcast_core.errors import InputError, nearest_name
from starcast_core.serving.live_attributes import LiveColumn
from starcast_core.serving.live_catalogue import LiveCatalogue

_COMPARISONS = {"lt": np.less, "lte": np.less_equal, "gt": np.greater, "gte": np.greater_equal}

_Test = Callable[[Floats], Mask]
"""Says which of a column's numbers are wanted. No NaN is."""


def column_named(catalogue: LiveCatalogue, name: str, place: str) -> LiveColumn:
    """The column that a rule tests. Raises InputError, which begins with the rule's `place`."""
    column = catalogue.attributes.column(name)
    if column is None:
        raise no_such_attribute(name, catalogue.attributes.column_names(), place)
    if column.kind == "vector":
        raise InputError(f"{place}: {name!r} is a list of numbers, which no rule can test.")
    return column


def no_such_attribute(name: str, names: list[str], place: str) -> InputError:
    return InputError(f"{place}: No movie has the attribute {name!r}. {nearest_name(name, names)}")


def meeting(catalogue: LiveCatalogue, name: str, condition: Any, place: str) -> Mask:
    """Whether each movie meets a `Condition`. Raises InputError if it does not suit the type."""
    column, size = column_named(catalogue, name, place), len(catalogue.hidden)
    having, meets = partial(_having, column, size), np.ones(size, np.bool_)
    comparison = condition if isinstance(condition, dict) else {"in": condition}
    for operator, operand in comparison.items():
        if operator == "exists":
            meets &= having(np.isfinite) == operand
            continue
        values, kind = operand if isinstance(operand, list) else [operand], column.kind
        if name == "movie_id" and operator not in _COMPARISONS:
            values = [catalogue.row(str(id_)) for id_ in values]
        else:
            _check(name, "label" if name == "movie_id" else kind, operator, values, place)
        if operator in _COMPARISONS:
            meets &= having(_compared_with(operand, kind, operator))
        else:
            for wanted in [[value] for value in values] if operator == "all" else [values]:
                meets &= having(_among(wanted, kind)) != (operator == "not")
    return meets


def _check(name: str, kind: AttributeType, operator: str, values: list[Value], place: str) -> None:
    """Raise InputError unless the operator and the values suit an attribute of this type."""
    kind = "label" if kind == "labels" else kind
    holds = f"{place}.{name}: {name!r} is {attributes.describe(kind)}"
    if operator in _COMPARISONS and kind not in ("number", "date"):
        raise InputError(
            f"{holds}, and `{operator}` is for numbers and dates. Give a value, a list, or `not`."
        )
    for value in values:
        if not attributes.fits(value, kind):
            given = msgspec.json.encode(value).decode()[:50]
            is_text = isinstance(value, str)
            advice = " Put it in quotes." * (kind in ("label", "text"))
            advice += " Leave out the quotes." * (is_text and kind in ("number", "flag"))
            raise InputError(f"{holds}, and {given} is not.{advice}")


def _compared_with(value: Value, kind: AttributeType, operator: str) -> _Test:
    (number,) = numbers_of(value, kind)
    if operator in ("lte", "gt") and _is_whole_day(value, kind):
        number, operator = number + DAY, {"lte": "lt", "gt": "gte"}[operator]
    return lambda numbers: _COMPARISONS[operator](numbers, number)


def _among(values: list[Value], kind: AttributeType) -> _Test:
    wanted = [number for value in values for number in numbers_of(value, kind)]
    days = [attributes.seconds_of(value) for value in values if _is_whole_day(value, kind)]
    if days:
        return lambda numbers: np.isin(numbers, wanted) | np.isin(numbers // DAY * DAY, days)
    return lambda numbers: np.isin(numbers, wanted)


def _is_whole_day(value: Value, kind: AttributeType) -> bool:
    """A date with no time of day stands for all of that day."""
    return kind == "date" and len(value) == len("2024-05-17")


def _having(column: LiveColumn, size: int, test: _Test) -> Mask:
    """Whether each of so many movies has a number that is wanted."""
    has, (rows, numbers) = np.zeros(size, np.bool_), column.fitted()
    if np.array_equal(rows, np.arange(len(rows), dtype=np.int32)):  # That is usual, and quicker.
        has[: len(rows)] = test(numbers)
    else:
        has[rows.compress(test(numbers))] = True
    rows, numbers = column.edits
    is_in = rows < size  # A column may be newer than the catalogue.
    has[rows.compress(is_in)] = False
    has[rows.compress(is_in & test(numbers))] = True
    return has
