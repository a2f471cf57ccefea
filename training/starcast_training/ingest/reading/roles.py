"""What a column can mean, and the names that people give it."""

import re
from typing import NamedTuple

from starcast_core.data.scale import Scale
from starcast_core.options import ReadOptions

_USERS = "(user|reviewer|customer|member|account|client|reader|player|person|visitor|profile)"
_THINGS = "(movie|item|book|product|film|game|anime|show|song|track|artist|business|content|joke)"
TYPE_SUFFIX = (
    r":\s*(token|float|int|integer|long|double|str|string|text|date|number|flag|labels?|vector)"
    r"(_seq)?\s*$"
)

ANY_ID = r".*(id|ids|asin|isbn\d*|sku|ean|upc|gtin|const|key|code|ref|number|no|slug|handle|ur[il])"
"""A pattern for the plain name of a column that may hold ids of some kind."""


class Role(NamedTuple):
    """What a column can mean, such as the user. `option` is the field that chooses its column.

    `names` are patterns for a header's `plain` name. An earlier pattern wins, and two columns that
    match the same one are ambiguous.
    """

    name: str
    option: str
    names: tuple[str, ...]
    required: bool = True

    @property
    def flag(self) -> str:
        return "--" + self.option.replace("_", "-")


_MOVIE_IDS = "parentasin", f"{_THINGS}id|isbn(10|13)?|asin|iid|sku|stockcode"
_OTHER_MOVIE_IDS = f"{_THINGS}s?|titleid|imdbid|tmdbid|tconst"

USER = Role(
    "user",
    "user_column",
    (f"{_USERS}id|uid|custid", f"{_USERS}(name|email)?s?|email", "userpseudoid"),
)
MOVIE = Role("movie", "movie_column", (*_MOVIE_IDS, _OTHER_MOVIE_IDS, "title"))
RATING = Role(
    "rating",
    "rating_column",
    (f"({_THINGS}|user|review|star)?(rating|score|star)s?(value)?|overall", "(my|your)rating"),
)
TIME = Role(
    "timestamp",
    "time_column",
    (
        "(rating)?timestamp(ms|s|utc)?|unixreviewtime|unixtime|ts|epoch",
        "(rating|review)?(date|time)+(rated|utc)?|(rated|reviewed|created)(at|on|date)?",
        "(updated|modified)(at|on)?|when",
        "(event|order|invoice|purchase|transaction)(date|time|timestamp|at)+",
    ),
    required=False,
)

EVENT = Role(
    "event",
    "event_column",
    ("event(type|name|kind)?", "(action|behaviou?r|interaction|activity)(type|name)?|type|kind"),
    required=False,
)
VALUE = Role(
    "value",
    "value_column",
    (
        "(event)?value",
        "quantity|qty|weight|(play|click|view|listen|event)?count|plays|clicks|views",
    ),
    required=False,
)

USERS_ID = Role("id", "users_id_column", (USER.names[0], "id", USER.names[1]))
ID = Role("id", "movies_id_column", (*_MOVIE_IDS, "id", _OTHER_MOVIE_IDS, "const|letterboxduri"))
TITLE = Role(
    "title",
    "title_column",
    (f"{_THINGS}?title", f"{_THINGS}?name|primarytitle", "originaltitle"),
    required=False,
)
GENRES = Role(
    "genres",
    "genres_column",
    (
        "genres",
        "genre",
        "category|categories|tags",
        f"{_THINGS}(genres?|category|categories)|class",
    ),
    required=False,
)
YEAR_NAMES = "(release|start)?year|yearof(publication|release)", "released(ate)?"
YEAR_HINTS = (
    "(original|first).*year.*",
    "(?!.*(birth|born|death|end|last|added|read)).*year.*",
    ".*(publi.*|releas.*|air|premiere|launch)date|date.*(published|released)|published",
)
"""Names that count only if there are years under them."""

YEAR = Role("year", "year_column", (*YEAR_NAMES, *YEAR_HINTS), required=False)
DESCRIPTIONS = TITLE, GENRES, YEAR


class Export(NamedTuple):
    """The file in which a site hands one person their ratings: its columns, and their scale."""

    site: str
    movie_column: str
    rating_column: str
    time_column: str
    scale: Scale
    unrated: tuple[str, ...] = ("",)

    def added_to(self, options: ReadOptions) -> ReadOptions:
        """The user's options, with this site's columns and codes where they give none."""
        names = "movie_column", "rating_column", "time_column"
        return options.model_copy(
            update={name: getattr(options, name) or getattr(self, name) for name in names}
            | {"unrated": (*options.unrated, *self.unrated)}
        )


EXPORTS = (
    Export("IMDb", "Const", "Your Rating", "Date Rated", Scale(1, 10)),
    Export("IMDb", "const", "You rated", "created", Scale(1, 10)),
    Export("Letterboxd", "Letterboxd URI", "Rating", "Date", Scale(0.5, 5)),
    Export("Goodreads", "Book Id", "My Rating", "Date Added", Scale(1, 5), ("", "0")),
)


def plain(name: str) -> str:
    """A name in lower case, without a `:type`, brackets and their text, punctuation or spaces."""
    return re.sub(rf"{TYPE_SUFFIX}|\(.*\)|[\W_]", "", name[:200].casefold())
