"""What can happen to the data while a run is being served."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from hashlib import sha256

from starcast_core.data.attributes import Value
from starcast_core.data.catalogue import Movie


@dataclass(frozen=True, slots=True)
class Rated:
    """A rating was given or, if it is None, taken back."""

    user_id: str
    movie_id: str
    rating: float | None
    timestamp: int


@dataclass(frozen=True, slots=True)
class Erased:
    """A user was erased. `key` is the `erasure_key` of their id."""

    key: str


@dataclass(frozen=True, slots=True)
class MovieEdited(Movie):
    """A movie's whole new description, and those `attributes` that changed. None removes one."""

    attributes: dict[str, Value | None] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class UserEdited:
    """All of a user's attributes, as they are now."""

    user_id: str
    attributes: dict[str, Value]


Change = Rated | Erased | MovieEdited | UserEdited


def erasure_key(user_id: str, timestamp: int | None = None) -> str:
    """The SHA-256 hash by which the store knows an erased user's id again, without keeping it.

    With a timestamp, it is the key of a rating of theirs that was dated some hours ahead. Once that
    time has come, the rating would otherwise pass for one that they gave after the erasure.
    """
    text = user_id if timestamp is None else f"{user_id}\t{timestamp}"
    return sha256(text.encode()).hexdigest()


def erased_among(user_ids: Iterable[str], keys: Container[str]) -> list[str]:
    """The ids whose `erasure_key` is one of these. It hashes every id."""
    return [user_id for user_id in user_ids if erasure_key(user_id) in keys]
