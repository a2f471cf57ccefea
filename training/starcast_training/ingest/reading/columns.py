"""Which row is the header, and which column is which."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from starcast_core.errors import InputError

_USERS = "(user|reviewer|customer|member|account|client|reader|player|person|visitor|profile)"
_THINGS = "(movie|item|book|product|film|game|anime|show|song|track|artist|business|content|joke)"
_NUMBER = re.compile(r"[-+−]?\d[\d.,:/ TZ+-]*")


class Role(NamedTuple):
    """What a column can mean, such as the user. `option` is the X of `--X-column`.

    `names` are patterns for a header in lower case, with only its letters and digits. An earlier
    pattern wins, and two columns that match the same one are ambiguous.
    """

    name: str
    names: tuple[str, ...]
    required: bool = True
    option: str | None = None


USER = Role("user", (f"{_USERS}id|uid|custid", f"{_USERS}(name|email)?s?|email"), option="user")
MOVIE = Role(
    "movie",
    (
        f"{_THINGS}id|isbn(10|13)?|asin|iid|sku",
        f"{_THINGS}s?|titleid|imdbid|tmdbid|tconst",
        "title",
    ),
    option="movie",
)
RATING = Role(
    "rating",
    (f"({_THINGS}|user|review|star)?(rating|score|star)s?(value)?|overall",),
    option="rating",
)
TIME = Role(
    "timestamp",
    (
        "(rating)?timestamp(ms|s|utc)?|unixreviewtime|unixtime|ts|epoch",
        "(rating|review)?(date|time)+(rated|utc)?|(rated|reviewed|created)(at|on|date)?",
        "(updated|modified)(at|on)?|when",
    ),
    required=False,
    option="time",
)
MOVIE_ROLES = (
    Role("id", (MOVIE.names[0], "id", MOVIE.names[1])),
    Role("title", (f"{_THINGS}?title", f"{_THINGS}?name|primarytitle"), required=False),
    Role("genres", ("genres?", "category|categories|tags"), required=False),
    Role("year", ("(release|start)?year|yearof(publication|release)", "released(ate)?"), False),
)


class Layout(NamedTuple):
    """Each role's column, the header if there is one, and the number of columns.

    `skip` rows come before the data: the header, and any title above it.
    """

    positions: dict[str, int]
    header: list[str] | None
    skip: int
    width: int


class ColumnFinder:
    """Finds each role's column: by the user's options in `given`, by name, or by position."""

    def __init__(self, roles: Sequence[Role], given: Mapping[str, str | None]) -> None:
        self.given = {role.name: given.get(f"{role.option}_column") for role in roles}
        self.roles = [role for role in roles if role.required or self.given[role.name] != "none"]

    def is_header(self, row: list[str]) -> bool:
        """Whether this row names every required role."""
        named = [role for role in self.roles if not (self.given[role.name] or "").isdecimal()]
        required = [role for role in named if role.required]
        if not required or not all(self._find(role, row) for role in required):
            return False
        found = sum(bool(self._find(role, row)) for role in self.roles)
        return found > 1 and not row[0][:1].isdecimal()  # Not a movie with "Movie" in its title.

    def by_header(self, label: str, header: list[str], skip: int = 0) -> Layout:
        """The layout under this header. Raises InputError if a role has no column, or several."""
        positions = {}
        for role in self.roles:
            found, given = self._find(role, header), self.given[role.name]
            hint = f"Choose with --{role.option}-column." if role.option else "Rename the columns."
            if len(found) > 1:
                both = " or ".join(repr(header[at]) for at in found[:5])
                raise InputError(f"{label}: the {role.name} could be {both}. {hint}")
            if found:
                positions[role.name] = found[0]
            elif role.required or given:
                wanted = f"column {given!r}" if given else f"{role.name} column"
                names = ", ".join(name[:40] for name in header[:20])
                raise InputError(f"{label} has no {wanted} among: {names}. {hint}")
        if len(set(positions.values())) < len(positions):
            raise InputError(f"{label}: one column cannot be two of {', '.join(positions)}.")
        return Layout(positions, header, skip, len(header))

    def by_first_rows(self, label: str, rows: list[list[str]]) -> Layout:
        """The layout of a source that may have no header, from its first non-empty rows."""
        rows = [row[: max(at for at, cell in enumerate(row) if cell) + 1] for row in rows]
        for at, row in enumerate(rows):
            if self.is_header(row):
                layout = self.by_header(label, row, at + 1)
                place = layout.positions.get(RATING.name, 0)
                if any(len(own) == len(row) and _is_number(own[place]) for own in rows[:at]):
                    raise InputError(f"{label} has data above its header. Move the header up.")
                return layout
            if len(row) > 2 and sum(map(_is_number, row)) > 1:
                break
        skip = next((at for at, row in enumerate(rows) if not _is_title(row)), 0)
        first, *rest = rows[skip:]
        if not any(map(_is_number, first)) and any(map(_is_number, rest[0] if rest else "0")):
            return self.by_header(label, first, skip + 1)
        return self._by_position(label, [first, *rest], skip)

    def _by_position(self, label: str, rows: list[list[str]], skip: int) -> Layout:
        """The layout of rows with no header: the roles in order, unless that is in doubt."""
        widths = sorted(map(len, rows))
        width = widths[-1] if widths[-1] <= len(self.roles) else widths[len(widths) // 2]
        if any(self.given[role.name] for role in self.roles if role.required):
            return self.by_header(label, [""] * width, skip)._replace(header=None)
        # A data frame's index before user, movie and rating would pass for the user.
        counted = len(rows) > 4 and [row[0] for row in rows] == list(map(str, range(len(rows))))
        indexed = counted and width == 4 and all(len(row[-1]) < 5 for row in rows)
        most = len(self.given) + (self.roles[0] is USER and RATING not in self.roles)
        names = [role.name for role in self.roles]
        if self.roles[0] is USER and (width > most or indexed):
            raise InputError(
                f"{label} has no header, and {width} columns that we cannot tell apart. Add a "
                "header, or give their positions with --user-column, --movie-column and so on."
            )
        if width < max(2, sum(role.required for role in self.roles)):
            raise InputError(
                f"{label} has only {width} column{'s' * (width > 1)}, as in {rows[0][0][:60]!r}. "
                f"We expect: {', '.join(names)}."
            )
        positions = {name: at for at, name in enumerate(names[:width])}
        if names == [USER.name, MOVIE.name, TIME.name] and width > 2:  # Pairs, or ratings as pairs.
            if width == 3 and all(len(row[-1]) < 6 or len(row) < 3 for row in rows):
                del positions[TIME.name]
            else:
                positions[TIME.name] = width - 1
        return Layout(positions, None, skip, width)

    def _find(self, role: Role, header: list[str]) -> list[int]:
        """The positions of the columns that best match the role."""
        plain = [_plain(name) for name in header]
        if given := self.given[role.name]:
            exact = [at for at, name in enumerate(header) if name.strip() == given]
            if not exact and given.isdecimal():
                return [int(given) - 1] if 1 <= int(given) <= len(header) else []
            return exact or [at for at, name in enumerate(plain) if name == _plain(given)]
        for pattern in role.names:
            if found := [at for at, name in enumerate(plain) if re.fullmatch(pattern, name)]:
                return found
        return []


def _plain(name: str) -> str:
    """A name in lower case, without brackets and their text, punctuation or spaces."""
    return re.sub(r"\(.*\)|[\W_]", "", name[:200]).casefold()


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _is_title(row: list[str]) -> bool:
    """Whether the row has just one cell, with letters in it, as a title above a table does."""
    return sum(map(bool, row)) == 1 and any(letter.isalpha() for letter in "".join(row))
