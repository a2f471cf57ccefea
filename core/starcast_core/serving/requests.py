"""What callers can ask for. HTTP, Python and the command all take their options from here."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, NotRequired, Self, TypedDict

from pydantic import (
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
    with_config,
)

from starcast_core.data.limits import MAX_GENRES, MOVIE_FIELDS
from starcast_core.data.times import Visit
from starcast_core.options import DEFAULT_N
from starcast_core.serving.fields import (
    AttributeValues,
    CommaSeparated,
    EventValue,
    Genre,
    Id,
    Kind,
    RatingValue,
    StrictModel,
    Timestamp,
    Title,
    Year,
    as_list,
    in_list,
)
from starcast_core.serving.rules import Rules

MAX_N = 1000
MAX_OFFSET, MAX_ARRANGED_OFFSET = 1_000_000, 10_000
"""The second is for a list with `max_per`, `reserve` or `min_rating`."""

MAX_ROWS = 20
MAX_IDS = 10_000
MAX_RATINGS = MAX_EVENTS = MAX_MOVIES = 10_000
"""In one request."""


def _check_ids(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """Check a filter's ids. A list's items are ids as they stand, and one string may have several.

    Such a string stays whole, as CommaSeparated, since only the catalogue can tell if it is one id.
    """
    value = [CommaSeparated(value)] if isinstance(value, str) else in_list(value)
    if not (isinstance(value, list) and value and isinstance(value[0], CommaSeparated)):
        return check(value)
    if sum(1 + text.count(",") for text in value) > MAX_IDS:
        raise ValueError(f"A filter holds at most {MAX_IDS:,} ids")
    check([id_ for text in value for id_ in text.split_ids()])
    return tuple(value)


Ids = Annotated[tuple[Id, ...], Field(max_length=MAX_IDS), WrapValidator(_check_ids)]
Genres = Annotated[tuple[Genre, ...], Field(max_length=MAX_GENRES), as_list]


@with_config(ConfigDict(extra="forbid"))
class Pair(TypedDict):
    user_id: Id
    movie_id: Id
    timestamp: NotRequired[Timestamp | None]


@with_config(ConfigDict(extra="forbid"))
class VisitorRating(TypedDict):
    movie_id: Id
    rating: RatingValue
    timestamp: NotRequired[Timestamp | None]


@with_config(ConfigDict(extra="forbid"))
class PostedRating(VisitorRating):
    user_id: Id
    list_id: NotRequired[Id | None]


@with_config(ConfigDict(extra="forbid"))
class VisitorEvent(TypedDict):
    movie_id: Id
    event: Kind
    timestamp: NotRequired[Timestamp | None]
    value: NotRequired[EventValue | None]


@with_config(ConfigDict(extra="forbid"))
class PostedEvent(VisitorEvent):
    user_id: Id
    list_id: NotRequired[Id | None]


class EventsPage(StrictModel):
    n: int = Field(100, ge=1, le=MAX_N, description="How many events.")
    offset: int = Field(0, ge=0, le=MAX_OFFSET, description="How many to skip, for paging.")


class Filter(StrictModel):
    """Which movies a list may hold, and which page of it is wanted."""

    n: int = Field(DEFAULT_N, ge=1, le=MAX_N, description="How many movies.")
    offset: int = Field(0, ge=0, le=MAX_OFFSET, description="How many to skip, for paging.")
    genre: Genres = Field((), description="Only movies of this genre, or of any of several.")
    year_from: Year | None = Field(None, description="Only movies released in or after this year.")
    year_to: Year | None = Field(None, description="Only movies released in or before this year.")
    exclude: Ids = Field((), description="Never these movies.")
    include: Ids | None = Field(None, description="Rank only these movies.")


class ListOptions(Filter):
    """What a URL can ask of a list."""

    visit: Visit | None = Field(
        None, description="By default `same` within 6 hours of their last rating or event."
    )
    explain: bool = Field(False, description="Give the user's movies that contributed most.")
    repeats: bool = Field(False, description="Also list what they have rated, bought or disliked.")


class ListRequest(Rules, ListOptions):
    """A list's filters and rules."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"where": {"year": {"gte": 1990}}, "max_per": {"year": 1}, "n": 3}]
        }
    )

    is_repeated: ClassVar[bool] = True
    """A site sends the same few for all its users, so a server keeps them, and none may change."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.offset > MAX_ARRANGED_OFFSET and self.has_arranging():
            raise ValueError(
                f"With max_per, reserve or min_rating, offset is at most {MAX_ARRANGED_OFFSET:,}"
            )
        if self.reserve and (slots := sum(own["slots"] for own in self.reserve)) > self.n:
            raise ValueError(f"reserve has {slots:,} slots in all, but n is only {self.n}")
        return self


class PageRequest(StrictModel):
    """Several lists, of which no two hold the same movie."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"rows": [{"n": 3}, {"source": "trending", "n": 3}]}]}
    )

    rows: list[ListRequest] = Field(min_length=1, max_length=MAX_ROWS)
    is_repeated: ClassVar[bool] = True

    @field_validator("rows")
    @classmethod
    def _is_within_limit(cls, rows: list[ListRequest]) -> list[ListRequest]:
        if sum(row.n for row in rows) > MAX_N:
            raise ValueError(f"A page holds at most {MAX_N:,} movies in all")
        return rows


class Visitor(StrictModel):
    """What is known of someone who has no id."""

    ratings: list[VisitorRating] = Field([], max_length=MAX_RATINGS, description="Oldest first.")
    events: list[VisitorEvent] = Field([], max_length=MAX_EVENTS, description="Oldest first.")
    attributes: AttributeValues = Field({}, description="As a user's.")
    is_repeated: ClassVar[bool] = False


class VisitorRequest(Visitor, ListRequest):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"ratings": [{"movie_id": "260", "rating": 5}], "n": 3}]}
    )


class VisitorPageRequest(Visitor, PageRequest):
    pass


class SearchRequest(Filter):
    q: Title = Field("", description="Words of the title or their beginnings, and perhaps a year.")


class ChartRequest(Filter):
    m: float | None = Field(
        None,
        ge=0,
        le=1e9,
        description="How many average ratings to add to each movie's own. By default, as many as "
        "it takes to be among the most rated tenth.",
    )


class UserEdit(StrictModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"attributes": {"age": 31}}]})

    attributes: AttributeValues = Field(description="Those left out stay. Null removes one.")

    @field_validator("attributes")
    @classmethod
    def _has_no_id(cls, values: dict[str, Any]) -> dict[str, Any]:
        if "user_id" in values:
            raise ValueError("user_id is not an attribute")
        return values


class MovieEdit(StrictModel):
    """Fields that are left out keep their values."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"title": "Dune", "year": 2021, "genres": ["Sci-Fi"]}]}
    )

    title: Title | None = None
    year: Annotated[Year, Field(strict=True)] | None = None
    genres: tuple[Genre, ...] = Field((), max_length=MAX_GENRES)
    hidden: bool = Field(False, strict=True, description="A hidden movie is in no list.")
    attributes: AttributeValues = Field({}, description="Those left out stay. Null removes one.")

    @field_validator("attributes")
    @classmethod
    def _has_no_field(cls, values: dict[str, Any]) -> dict[str, Any]:
        for name in values.keys() & MOVIE_FIELDS:
            raise ValueError(f"{name} is not an attribute: give it beside `attributes`")
        return values

    def fields(self) -> dict[str, Any]:
        """The fields that were given, attributes among them, by name."""
        given = self.model_fields_set - {"movie_id", "attributes"}
        return {name: getattr(self, name) for name in given} | self.attributes


class PostedMovie(MovieEdit):
    model_config = ConfigDict(json_schema_extra=None)

    movie_id: Id


def edits_of(movies: Iterable[PostedMovie]) -> dict[str, dict[str, Any]]:
    """The fields to set in each movie, by id. Of two values for one field, the later stands."""
    edits: dict[str, dict[str, Any]] = {}
    for movie in movies:
        edits.setdefault(movie.movie_id, {}).update(movie.fields())
    return edits
