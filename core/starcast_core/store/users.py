"""The stored attributes of users."""

from collections.abc import Mapping

from starcast_core.data.attributes import Value
from starcast_core.data.changes import UserEdited
from starcast_core.store import attribute_types, log, tables
from starcast_core.store.database import Store
from starcast_core.store.edits import EditableTable
from starcast_core.store.state import read_state

USERS = EditableTable("user", tables.users, {})


def put(store: Store, user_id: str, attributes: Mapping[str, Value | None]) -> dict[str, Value]:
    """Post these attributes of a user, and return all that they now have. None removes one."""
    with store.writing(live=True) as connection:
        read_state(connection, lock=True)
        tables.lock(connection, tables.users)
        attribute_types.admit(connection, "user", [(user_id, attributes)])
        USERS.edit(connection, {user_id: attributes}, "post")
        (row,) = USERS.read(connection, [user_id])
        log.append(connection, [UserEdited(user_id, row.attributes)])
    return row.attributes


def attributes_of(store: Store, user_id: str) -> dict[str, Value]:
    """A user's stored attributes. One who is unknown has none."""
    with store.reading(live=True) as connection:
        return next((row.attributes for row in USERS.read(connection, [user_id])), {})
