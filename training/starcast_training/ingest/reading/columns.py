"""Which column plays which role: by the user's options, by name, or by position."""

import re
from collections.abc import Container, Sequence

from starcast_core.errors import InputError
from starcast_core.options import ImportOptions, ReadOptions
from starcast_training.ingest.reading import layouts
from starcast_training.ingest.reading.roles import (
    EVENT,
    ID,
    MOVIE,
    RATING,
    TIME,
    USER,
    USERS_ID,
    VALUE,
    Role,
    plain,
)
from starcast_training.ingest.reading.table import Table

Positions = dict[str, int]
"""The position of each role's column, by the role's name."""

EVENTS_ADVICE = "If the rows are events, such as views, plays or purchases, add --events."

_SUBJECTS = {ID: "movies", USERS_ID: "users", RATING: "ratings", VALUE: "events"}
"""A role that only one kind of table has, and that kind."""

_NUMBER = re.compile(r"[-+−]?\d[\d.,:/ TZ+-]*")
_SMALL_NUMBER = re.compile(r"-?\d\d?([.,]\d+)?|100|")
"""What a cell of ratings holds, if anything."""


def is_number(cell: str) -> bool:
    """Whether the cell is a number, or a date in figures."""
    return bool(_NUMBER.fullmatch(cell))


class ColumnFinder:
    """Finds the columns of some roles, less those that the options switch off."""

    may_be_one_column = False
    """If so, a space in a line does not part two columns."""

    def __init__(self, roles: Sequence[Role], options: ReadOptions) -> None:
        self.given: dict[Role, str | None] = {role: getattr(options, role.option) for role in roles}
        self.roles = [role for role in roles if role.required or self.given[role] != "none"]
        self.required_count = sum(role.required for role in roles)
        self.subject = next((own for role, own in _SUBJECTS.items() if role in roles), "pairs")
        """What each row is of."""
        self.describes = self.subject in ("movies", "users")
        self.needs_full_rows = self.subject in ("ratings", "events")
        could_be_events = self.subject == "ratings" and isinstance(options, ImportOptions)
        self.events_advice = f" {EVENTS_ADVICE}" * could_be_events

    def flag(self, option: str) -> str:
        """The flag of an option that the files of movies and of users each have apart."""
        return f"--{self.subject}-{option}" if self.describes else f"--{option}"

    def matches(self, role: Role, header: Sequence[str]) -> list[int]:
        """The positions of the columns that the role's option names, or that best match it."""
        names = [plain(name) for name in header]
        if given := self.given[role]:
            exact = [at for at, name in enumerate(header) if name.strip() == given]
            if not exact and given.isdecimal():
                return [int(given) - 1] if 1 <= int(given) <= len(header) else []
            return exact or [at for at, name in enumerate(names) if name and name == plain(given)]
        for pattern in role.names:
            if found := [at for at, name in enumerate(names) if re.fullmatch(pattern, name)]:
                return found
        return []

    def _named_in(self, row: Sequence[str]) -> list[Role]:
        by_name = [role for role in self.roles if not (self.given[role] or "").isdecimal()]
        return [role for role in by_name if self.matches(role, row)]

    def names_any(self, row: Sequence[str]) -> bool:
        """Whether this row has the name of any role."""
        return bool(self._named_in(row))

    def is_header(self, row: Sequence[str]) -> bool:
        """Whether this row begins with an id's name, or names two roles and all that need one."""
        named = self._named_in(row)
        if self.describes and plain(row[0]).endswith("id") and self._named_in(row[:1]):
            return len(row) > 1
        needed = [r for r in self.roles if r.required and not (self.given[r] or "").isdecimal()]
        return len(named) > 1 and set(needed) <= {*named, ID} and not row[0][:1].isdecimal()

    def one(self, role: Role, table: Table) -> int | None:
        """The position of the role's column, if any. Raises InputError if that is in doubt."""
        found, given = self.matches(role, table.header), self.given[role]
        hint = f"Choose with {role.flag}" + ", which also takes 'none'" * (not role.required)
        if len(found) > 1:
            both = " or ".join(repr(table.name_of(at)) for at in found[:5])
            raise InputError(f"{table.label}: the {role.name} could be {both}. {hint}.")
        if not found and (given or role.required):
            wanted = f"column {given!r}" if given else f"{role.name} column"
            hint += ", or for one person's ratings add --user-id ID" * (role is USER and not given)
            hint += "." + self.events_advice * (role is RATING and not given)
            raise InputError(f"{table.label} has no {wanted} among: {listing(table)}. {hint}")
        return found[0] if found else None

    def of_ratings(self, table: Table) -> Positions:
        """The columns of ratings, of events or of pairs. Raises InputError."""
        chosen = any(self.given[role] for role in self.roles if role.required)
        if RATING in self.roles and not chosen and self._is_wide(table):
            layouts.refuse_wide_sheet(table, any(table.header) or _is_counting(table.head[0]))
        if not any(table.header):
            positions = self._by_position(table, chosen)
        else:
            self._check_split(table)
            found = {role.name: self.one(role, table) for role in self.roles}
            positions = {name: at for name, at in found.items() if at is not None}
        if len(set(positions.values())) < len(positions):
            flags = ", ".join(role.flag for role in self.roles)
            raise InputError(f"{table.label}: one column cannot play two roles. Check {flags}.")
        return positions

    def _is_wide(self, table: Table) -> bool:
        """Whether all columns but the first hold ratings, and none is named for a role."""
        has_ids = any(re.fullmatch(".*id", plain(name)) for name in table.header[1:])
        if has_ids or any(self.matches(role, table.header) for role in (MOVIE, RATING, TIME)):
            return False
        rows = table.head if any(table.header) else table.head[1:]
        is_filled = all(_SMALL_NUMBER.fullmatch(cell) for row in rows for cell in row[1:])
        has_gaps = any(not cell for row in rows for cell in row[1:-1])
        return is_filled and len(table.header) > (3 if any(table.header) or has_gaps else 4)

    def _check_split(self, table: Table) -> None:
        """Raise InputError if there are fewer columns than roles that need one."""
        if (width := len(table.header)) < self.required_count:
            names = ", ".join(role.name for role in self.roles if role.required)
            alone = " For one person's ratings, add --user-id ID." if USER in self.roles else ""
            raise InputError(
                f"{table.label} has only {width} column{'s' * (width > 1)}: {listing(table)}. We "
                f"expect: {names}. If its lines were split wrongly, add --delimiter.{alone}"
                + self.events_advice
            )

    def _by_position(self, table: Table, chosen: bool) -> Positions:
        """With no header, the roles that no option places take the other columns in order."""
        self._check_split(table)
        placed = {role: self.one(role, table) for role in self.roles if self.given[role]}
        filled = [at for at in range(len(table.header)) if any(row[at] for row in table.head)]
        columns = filled if len(table.header) > len(self.given) else range(len(table.header))
        free = [at for at in columns if at not in placed.values()]
        for role in self.roles:
            if role.required and role not in placed:
                placed[role] = free.pop(0) if free else self.one(role, table)
        if self.subject == "events":
            placed |= self._events_by_values(table, free, placed)
            free = []
        is_settled = all(self.given[role] for role in self.roles if role.required)
        last = [row[free[-1]] for row in table.head] if free else []
        has_ratings = RATING in self.roles
        if len(free) > 1 + (not has_ratings) or (has_ratings and _may_be_ratings(last, table)):
            if not is_settled:
                flags = ", ".join(role.flag for role in self.roles)
                raise InputError(
                    f"{table.label} has no header, and {len(table.header)} columns that we cannot "
                    f"tell apart: {listing(table)}. Give their positions with {flags}."
                )
        elif TIME in self.roles and TIME not in placed and free:
            is_usual = has_ratings and not chosen
            if is_usual or any(len(cell) > 5 and is_number(cell[-1]) for cell in last):
                placed[TIME] = free[-1]
        return {role.name: at for role in self.roles if (at := placed.get(role)) is not None}

    def _events_by_values(
        self, table: Table, free: Sequence[int], placed: Container[Role]
    ) -> dict[Role, int]:
        """Words are the kind, dates and long numbers the timestamp, and short ones the value."""
        found: dict[Role, int] = {}
        for at in free:
            cells = [row[at] for row in table.head if row[at]]
            role = EVENT if not all(map(is_number, cells)) else VALUE
            if all(len(cell) > 7 and cell[0].isdecimal() for cell in cells):
                role = TIME
            if role in found:
                raise InputError(
                    f"{table.label} has no header, and we cannot tell its columns apart: "
                    f"{listing(table)}. Give the position of the {role.name} with {role.flag}."
                )
            if role in self.roles and role not in placed:
                found[role] = at
        return found


def listing(table: Table) -> str:
    """The columns' names or, with no header, the cells of the first row."""
    cells = table.head[0] if table.head and not any(table.header) else table.header
    cells = [cell or f"(column {at + 1})" for at, cell in enumerate(cells[:30])]
    return ", ".join(c[:40] if c.isprintable() else repr(c[:40]) for c in cells)


def _is_counting(cells: Sequence[str]) -> bool:
    """Whether the cells after the first are 1, 2, 3 and so on."""
    return list(cells[1:]) == list(map(str, range(1, len(cells))))


def _may_be_ratings(last: Sequence[str], table: Table) -> bool:
    """Whether the `last` column, where timestamps belong, holds ratings.

    It does after a category, or after a data frame's index, user and movie.
    """
    if len(last) < 5 or not all(map(_SMALL_NUMBER.fullmatch, last)):
        return False
    is_indexed = _is_counting([row[0] for row in table.head])
    return is_indexed or 0 < max(float(cell.replace(",", ".") or 0) for cell in last) <= 10
