"""Errors whose message is written for the user, and shown without a traceback."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from pydantic import ValidationError

_FAULTS_SHOWN, _NAMES_SHOWN = 3, 8


class StarcastError(Exception):
    """Something the user can act on. The message names the cause."""


class InputError(StarcastError, ValueError):
    """A file, an option or a request is wrong."""


class NotFoundError(StarcastError):
    """The run, movie or rating that was asked for does not exist."""


class NoRatingsError(StarcastError):
    """The run was trained on events alone, and so has no rating model."""


class UnavailableError(StarcastError):
    """The database, the disk or a run cannot be used now."""


class DatabaseError(UnavailableError):
    """The database cannot be reached, or refused a statement."""


class HeldBackError(StarcastError):
    """A run was trained and saved, and was not activated."""

    def __init__(self, run: int, reason: str) -> None:
        super().__init__(run, reason)
        self.run, self.reason = run, reason

    def __str__(self) -> str:
        return f"Run {self.run} was saved, and held back. {self.reason}"


class DamagedRunError(UnavailableError):
    """A stored run cannot be loaded, and trying again will not help."""


def nearest_name(wrong: str, names: Iterable[str]) -> str:
    """A question that names the one which was most likely meant, and then lists the next few."""
    matcher = SequenceMatcher(b=wrong.casefold())

    def likeness(name: str) -> float:
        matcher.set_seq1(name.casefold())
        return matcher.ratio() + matcher.quick_ratio()

    nearest, *others = sorted(names, key=likeness, reverse=True)
    more = ", and more" * (len(others) > _NAMES_SHOWN)
    return f"Did you mean {nearest!r}? There are also: {', '.join(others[:_NAMES_SHOWN])}{more}."


def causes_of(error: ValidationError, within: str = "", first: int = 0) -> str:
    """A pydantic error as one line: its first few faults, each with the place where it is.

    The input is not quoted, since it may be a secret. If a slice of the list named `within` was
    checked, `first` is where that slice began.
    """
    faults = error.errors(include_url=False, include_input=False, include_context=False)
    return describe_faults(faults, within, first)


def describe_faults(faults: Sequence[Mapping[str, Any]], within: str = "", first: int = 0) -> str:
    """`causes_of`, for a list of pydantic's error details."""
    causes = []
    for fault in faults[:_FAULTS_SHOWN]:
        place = list(fault["loc"])
        if within:
            place[:1] = [within, *(first + int(at) for at in place[:1])]
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            message = "Unknown parameter"
        causes.append(f"{'.'.join(map(str, place))[:100]}: {message}".removeprefix(": "))
    return "; ".join(causes)
