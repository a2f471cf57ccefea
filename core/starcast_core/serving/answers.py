"""What the engine returns. These are the HTTP bodies, and the Python API's results."""

from typing import Any, NotRequired, TypedDict


class Prediction(TypedDict):
    """`interval` holds 90% of real ratings. `chance_liked` is the probability of a rating in the
    top quarter of the scale, or null in a run from release 0.1.0.

    The user is known if they have a rating or an event, and the movie if it has a rating.
    """

    user_id: str
    movie_id: str
    rating: float
    interval: list[float]
    chance_liked: float | None
    user_known: bool
    movie_known: bool
    model: str
    run: int


class MovieSummary(TypedDict):
    movie_id: str
    title: str | None
    year: int | None
    genres: list[str]


class Reason(TypedDict):
    """One of the user's movies, and its share of what speaks for the item.

    If that was for an event, `event` is its kind and `rating` is null. A movie of the request's
    `context` has the kind `context`.
    """

    movie_id: str
    title: str | None
    rating: float | None
    event: NotRequired[str]
    contribution: float


class Item(MovieSummary):
    """`score` orders one list, and means nothing outside it.

    `rating` and `chance_liked` are as in a prediction, or null if the run has no rating model.
    `attributes` has the request's `fields`, with null for any that the movie lacks.
    """

    score: float
    rating: float | None
    chance_liked: float | None
    because: NotRequired[list[Reason]]
    attributes: NotRequired[dict[str, Any]]


class Recommendations(TypedDict):
    """An event or a rating that came of this list may carry its `list_id` back."""

    user_id: str | None
    user_known: bool
    run: int
    list_id: str
    visit: str
    items: list[Item]


class Page(TypedDict):
    rows: list[Recommendations]


class MovieDetails(MovieSummary):
    """`count` and `mean` are of the ratings that the run was trained on."""

    hidden: bool
    count: int
    mean: float | None


class WholeMovie(MovieDetails):
    attributes: dict[str, Any]


class ScoredMovie(MovieDetails):
    score: float


class MovieList(TypedDict):
    run: int
    items: list[ScoredMovie]


class UserRating(TypedDict):
    movie_id: str
    title: str | None
    rating: float
    timestamp: int | None


class UserRatings(TypedDict):
    """Latest first."""

    user_id: str
    ratings: list[UserRating]


class UserEvent(TypedDict):
    movie_id: str
    title: str | None
    event: str
    timestamp: int | None
    value: float
    list_id: str | None


class UserEvents(TypedDict):
    """Latest first."""

    user_id: str
    events: list[UserEvent]


class User(TypedDict):
    user_id: str
    attributes: dict[str, Any]
