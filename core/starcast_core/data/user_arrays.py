"""How a stored type says which of its arrays hold data about single users."""

from typing import NamedTuple

from starcast_core.arrays import Array, Ints


class UserArray(NamedTuple):
    """A contiguous array whose part for one user is set to zero when that user is erased.

    User `u` owns `values[u]` or, if there are `starts`, `values[starts[u] : starts[u + 1]]`.
    """

    values: Array
    starts: Ints | None = None

    def of_user(self, user: int) -> Array:
        """A view of the part that the user with this row owns. Past `starts`, it is empty."""
        bounds = [user, user + 1] if self.starts is None else self.starts[user : user + 2].tolist()
        return self.values[slice(*bounds) if len(bounds) == 2 else slice(0)]
