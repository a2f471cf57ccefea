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
    """Set these types, and keep any others. Raises InputError if that makes too many."""
    stored = read(connection, owner)
    if len(stored | types) > MAX_ATTRIBUTES:
        raise InputError(f"That is over the limit of {MAX_ATTRIBUTES} attributes of {owner}s.")
    changed = [(owner, name, kind) for name, kind in types.items() if stored.get(name) != kind]
    if not dry_run:
        bulk.upsert(connection, tables.attribute_types, changed)


def admit(
    connection: sa.Connection, owner: Owner, posted: Iterable[tuple[str, Mapping[str, Value]]]
) -> None:
    """Check posted attributes, each with its owner's id, and set the types of new ones.

    Raises InputError if a value is not of its attribute's type.
    """
    types = read(connection, owner)
    for id_, values in posted:
        for name, value in values.items():
            if value is None or value == []:
                continue
            kind = types.get(name) or types.setdefault(name, attributes.type_of(value))
            try:
                attributes.check(value, kind)
            except ValueError as error:
                raise InputError(
                    f"The attribute {name!r} of the {owner} {id_[:50]!r} {error}. Its type is "
                    f"`{kind}`."
                ) from None
    write(connection, owner, types)
