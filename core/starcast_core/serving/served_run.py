"""A run that is being served, and replaying the store's log over it."""

from collections.abc import Sequence
from dataclasses import dataclass

from starcast_core.data.changes import Erased
from starcast_core.runs.cache import CachedRun
from starcast_core.serving.engine import Engine
from starcast_core.store import Store, events, log
from starcast_core.store.state import read_state

_CHANGES_AT_ONCE = 2000
"""Read from the log in one transaction, so that a long log needs little memory."""


@dataclass
class ServedRun:
    """A run that a follower answers from: its cache file, and the engine over it."""

    cached: CachedRun
    engine: Engine
    cursor: int
    """The number of the last logged change that the engine has applied."""


def replay(store: Store, runs: Sequence[ServedRun]) -> None:
    """Apply to each run the logged changes that follow its cursor, and move the cursor.

    The run that is furthest behind goes first, until it meets another. So the log is read once.
    """
    while runs:
        with store.reading(live=True) as connection:
            state = read_state(connection)
            after = max(min(run.cursor for run in runs), state.log_floor)
            ahead = [run.cursor for run in runs if run.cursor > after]
            cursor = min(after + _CHANGES_AT_ONCE, state.sequence, *ahead)
            if cursor <= after:
                return
            changes = log.read(connection, after, cursor)
            posted = events.logged(connection, after, cursor)
        erased = {change.key for change in changes if isinstance(change, Erased)}
        more_follow = cursor < state.sequence
        for run in runs:
            if run.cursor <= after:
                if erased:
                    run.cached.erase(erased)
                run.engine.apply(changes, posted, run.cached.unblanked, more_follow)
                run.cursor = cursor
        if not more_follow:
            return
