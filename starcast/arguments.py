"""Checking the Python API's arguments, against the types that HTTP and the command use too."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from starcast_core.errors import InputError, causes_of
from starcast_core.options import Activation
from starcast_core.serving import requests
from starcast_core.serving.fields import Id

AnyId = str | int
AnyPath = str | os.PathLike[str]
Source = Any
"""A path, a pandas or Polars frame, an Arrow table or a dict of columns."""


_ID = TypeAdapter[str](Id)
ACTIVATION = TypeAdapter[Activation](Activation)
PAIR = TypeAdapter(requests.Pair)
EVENTS = TypeAdapter(list[requests.PostedEvent])
MOVIES = TypeAdapter(list[requests.PostedMovie])
POSTED = TypeAdapter(list[requests.PostedRating])


@contextmanager
def checked() -> Iterator[None]:
    """Turn pydantic's errors into InputError."""
    try:
        yield
    except ValidationError as error:
        raise InputError(causes_of(error)) from None


def validated[AnyModel: BaseModel](model: type[AnyModel], /, **fields: Any) -> AnyModel:
    """The request or options that have these fields. Raises InputError."""
    with checked():
        return model.model_validate(plain(fields))


def id_of(given: AnyId) -> str:
    """An id as text. Raises InputError."""
    with checked():
        return _ID.validate_python(plain(given))


def plain(value: Any) -> Any:
    """The value with NumPy's and pandas's types, at any depth, turned into Python's.

    A date becomes ISO text.
    """
    if type(value) in (str, int, float, bool):
        return value
    if isinstance(value, dict | Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple | set) else value
