"""What the engine returns. These are the HTTP bodies, and the Python API's results."""

from typing import NotRequired

from typing_extensions import TypedDict


class Prediction(TypedDict):
    """`interval` holds 90% of real ratings. The flags say whether the ids have any ratings."""

    user_id: str
    movie_id: str
    rating: float
    interval: list[float]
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
    """One of the user's ratings, and what it added to the score."""

    movie_id: str
    title: str | None
    rating: float
    contribution: float


class Item(MovieSummary):
    """`score` orders one list, and means nothing outside it. `rating` is the predicted rating."""

    score: float
    rating: float
    because: NotRequired[list[Reason]]


class Recommendations(TypedDict):
    user_id: str | None
    user_known: bool
    run: int
    visit: str
    items: list[Item]


class MovieDetails(MovieSummary):
    """`count` and `mean` are of the ratings that the run was trained on."""

    hidden: bool
    count: int
    mean: float | None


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
