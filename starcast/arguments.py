"""What the Python API's methods take, and how it is checked."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypedDict

from pydantic import TypeAdapter, ValidationError

from starcast_core.errors import InputError, causes_of
from starcast_core.options import Activation, Preset, Split
from starcast_core.ranking import Visit
from starcast_core.serving import requests
from starcast_core.serving.fields import Id

AnyId = str | int
AnyPath = str | os.PathLike[str]
Source = Any
"""A path, a pandas or Polars frame, an Arrow table or a dict of columns."""

_ID = TypeAdapter[str](Id)
ACTIVATION = TypeAdapter[Activation](Activation)
PAIR = TypeAdapter(requests.Pair)
POSTED = TypeAdapter(list[requests.PostedRating])


class Filters(TypedDict, total=False):
    offset: int
    genre: str | Sequence[str]
    year_from: int
    year_to: int
    exclude: Sequence[AnyId]
    include: Sequence[AnyId]


class ListOptions(Filters, total=False):
    visit: Visit | None
    explain: bool


class Training(TypedDict, total=False):
    split: Split
    models: Sequence[str] | None
    preset: Preset
    seed: int
    min_ratings: int


@contextmanager
def checked() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(causes_of(error)) from None


def id_of(given: AnyId) -> str:
    with checked():
        return _ID.validate_python(plain(given))


def plain(value: Any) -> Any:
    """NumPy's values, as they come out of a data frame, become Python's."""
    if type(value) in (str, int, float):
        return value
    if isinstance(value, Mapping):
        return {key: plain(own) for key, own in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return [plain(own) for own in value] if isinstance(value, list | tuple | set) else value
