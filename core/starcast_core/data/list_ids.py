"""A list's id, which says where the list came from, so that serving one need store nothing."""

import os
import re
from typing import NamedTuple

NO_TRIAL = 0

_LIST_ID = re.compile(r"r([0-9]{1,9})-t([0-9]{1,9})-[0-9a-f]{16}")


class Origin(NamedTuple):
    """The run that gave an answer, and the trial in which it did so, or NO_TRIAL."""

    run: int
    trial: int


def new_list_id(run: int, trial: int) -> str:
    """An id that no other list has, such as `r7-t0-5f0c1d2e3a4b6978`."""
    return f"r{run}-t{trial}-{os.urandom(8).hex()}"


def origin_of(list_id: str | None) -> Origin | None:
    """Where the list with this id came from. None if the id is not one of ours."""
    match = _LIST_ID.fullmatch(list_id or "")
    return Origin(int(match[1]), int(match[2])) if match else None
