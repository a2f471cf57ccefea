"""Deleting old events."""

from collections.abc import Collection
from contextlib import suppress

from starcast_core.data.events import DISLIKE, PURCHASE
from starcast_core.errors import DamagedRunError, NotFoundError
from starcast_core.runs import registry
from starcast_core.store import Store, events


def prune_events(store: Store, days: float, kinds: Collection[str], dry_run: bool) -> int:
    """Delete the dated events from over `days` before the newest, and count them.

    With no `kinds`, those that say what a user already has are spared: purchases, dislikes, and any
    goal that the active run was asked for.
    """
    spared = [PURCHASE, DISLIKE]
    with suppress(NotFoundError, DamagedRunError):
        spared += registry.report_of(store, "rmse")["protocol"]["options"].get("goal", [])
    return events.prune(store, days, kinds, spared, dry_run)
