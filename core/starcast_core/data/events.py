"""Events: what users did with movies, other than rate them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

VIEW = "view"
"""The kind of imported events that name none."""

PURCHASE = "purchase"
DISLIKE = "dislike"
IMPRESSION = "impression"
"""The movie was shown to the user. That is never a sign of interest."""

LIKED = "liked"
"""As a goal, this name stands for ratings in the top quarter of the scale."""

RATED = "rated"
"""Among the events that lists earn, a rating is of this kind, and perhaps LIKED too."""

FIXED_KINDS = ("(rating)", DISLIKE, PURCHASE, "(other)")
RATING_CODE, DISLIKE_CODE, PURCHASE_CODE, OTHER_CODE = range(len(FIXED_KINDS))
"""In arrays, a kind is a *code*: its position in a run's list of kinds, which begins with these.

The first marks the ratings among a user's events, and the last any kind that the list lacks.
"""


class Event(NamedTuple):
    """One event. The first four fields tell it from any other. An undated one has NO_TIME."""

    user_id: str
    movie_id: str
    event: str
    """Its kind, in lower case."""
    timestamp: int
    value: float = 1.0
    """How much, such as a quantity. At zero or less, the event shows no interest."""
    list_id: str | None = None


def value_of(given: Mapping[str, Any]) -> float:
    """The value of an event as a caller gives it: 1, if it has none."""
    value = given.get("value")
    return 1.0 if value is None else value


def counts(kind: str, value: float) -> bool:
    """Whether an event says anything of taste. A thumb down may be sent as a dislike of -1."""
    return kind != IMPRESSION and (value > 0 or (kind == DISLIKE and value < 0))


COUNTS = f"event <> '{IMPRESSION}' AND (value > 0 OR (event = '{DISLIKE}' AND value < 0))"
"""`counts`, in SQL."""


def code_of(kind: str, kinds: Sequence[str]) -> int:
    """The code of an event's kind, in a list of kinds that begins with FIXED_KINDS."""
    return kinds.index(kind, 1) if kind in kinds[1:] else OTHER_CODE
