"""The type of each attribute. Its first import or post sets it, and later values must fit it."""

from collections.abc import Iterable, Mapping
from typing import Literal

import sqlalchemy as sa

from starcast_core.data import attributes
from starcast_core.data.attributes import AttributeType, Value
from starcast_core.data.limits import MAX_ATTRIBUTES
from starcast_core.errors import InputError
from starcast_core.store import bulk, tables

Owner = Literal["movie", "user"]
Types = dict[str, AttributeType]


def read(connection: sa.Connection, owner: Owner) -> Types:
    """The types of movies' attributes, or of users', in order of name."""
    column = tables.attribute_types.c
    query = sa.select(column.name, column.type).where(column.owner == owner).order_by(column.name)
    return {row.name: row.type for row in connection.execute(query)}


def write(connection: sa.Connection, owner: Owner, types: Types, dry_run: bool = False) -> None:
    """Set these types, and keep any others. Raises InputError if that makes too many.

    Names that no one has any longer give up their place, if it is needed.
    """
    stored = read(connection, owner)
    is_full = len(stored | types) > MAX_ATTRIBUTES
    unused = [
        n for n in stored.keys() - types.keys() if is_full and not _is_used(connection, owner, n)
    ]
    if len(stored | types) - len(unused) > MAX_ATTRIBUTES:
        raise InputError(f"That is over the limit of {MAX_ATTRIBUTES} attributes of {owner}s.")
    if not dry_run:
        column = tables.attribute_types.c
        if unused:
            connection.execute(
                sa.delete(tables.attribute_types).where(
                    column.owner == owner, column.name.in_(unused)
                )
            )
        changed = [(owner, name, kind) for name, kind in types.items() if stored.get(name) != kind]
        bulk.upsert(connection, tables.attribute_types, changed)


def admit(
    connection: sa.Connection, owner: Owner, posted: Iterable[tuple[str, Mapping[str, Value]]]
) -> None:
    """Check posted attributes, each with its owner's id, and set the types of new ones.

    Raises InputError if a value is not of its attribute's type, unless no one has that any longer.
    """
    stored, types = read(connection, owner), Types()
    for id_, values in posted:
        for name, value in values.items():
            if value is None or value == []:
                continue
            kind = types.get(name) or stored.get(name) or attributes.type_of(value)
            try:
                attributes.check(value, kind)
            except ValueError as error:
                if name in types or _is_used(connection, owner, name):
                    raise InputError(
                        f"The attribute {name!r} of the {owner} {id_[:50]!r} {error}. To change "
                        f"its type from `{kind}`, import it with --column-type."
                    ) from None
                kind = attributes.type_of(value)
            types[name] = kind
    write(connection, owner, types)


def _is_used(connection: sa.Connection, owner: Owner, name: str) -> bool:
    """False if no movie, or no user, has this attribute."""
    column = (tables.movies if owner == "movie" else tables.users).c.attributes
    key = attributes.to_json({name: 0})[1:-2]
    query = sa.select(1).where(column.contains(key, autoescape=True)).limit(1)
    return connection.execute(query).first() is not None
