"""Users as they are now: those of a run, with the live changes to them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from starcast_core.arrays import UNKNOWN
from starcast_core.data.changes import Change, Erased, Rated, UserEdited, erasure_key
from starcast_core.runs.run import Run, attributes_read
from starcast_core.serving.live_activity import LiveActivity
from starcast_core.serving.live_events import LiveEvents, with_impressions
from starcast_core.serving.profiles import NO_CHANGES, LiveUserProfile, UserChanges, UserProfile

_CACHED_PROFILES = 2048
"""Of the users with live changes who were asked for last."""


class LiveUsers:
    """One thread at a time may `apply` changes, while any number ask."""

    def __init__(self, run: Run) -> None:
        self._run, self._events = run, LiveEvents(run)
        self.activity = LiveActivity(run)
        self._changes: dict[str, UserChanges] = {}
        self._changed_by_key: dict[str, str] = {}
        self._unblanked: set[str] = set()
        self._live_profile = lru_cache(_CACHED_PROFILES)(partial(LiveUserProfile, run))
        self._read = attributes_read(run.models, run.ranker)

    def apply(
        self, changes: Sequence[Change], events: Iterable[Sequence[Any]], unblanked: Iterable[str]
    ) -> None:
        """See `Engine.apply`. The events follow any erasure, which deleted the earlier ones."""
        self._unblanked |= set(unblanked)
        rated: defaultdict[str, list[Rated]] = defaultdict(list)
        erased = set()
        for change in changes:
            if isinstance(change, Erased):
                erased.add(change.key)
                if id_ := self._changed_by_key.pop(change.key, None):
                    gone = self._changes.pop(id_, NO_CHANGES).ratings
                    self.activity.count_ratings(gone.values(), -1)
                    rated.pop(id_, None)
            elif isinstance(change, Rated | UserEdited):
                if change.user_id not in rated:
                    self._changed_by_key[erasure_key(change.user_id)] = change.user_id
                if isinstance(change, Rated):
                    rated[change.user_id].append(change)
                else:
                    self._set_attributes(change)
        if rated:
            self._set_ratings(rated)
        if erased:
            self.activity.count_events(self._events.erase(erased), -1)
            self._live_profile.cache_clear()
        self.activity.count_events(self._events.add(events))

    def have_changed(self) -> bool:
        """False if every user is as the run has them."""
        return bool(self._changes or self._events.events or self._unblanked)

    def profile(self, user_id: str) -> UserProfile:
        """The user with this id. One who is unknown has an empty profile."""
        row = UNKNOWN if user_id in self._unblanked else self._run.users.row(user_id)
        changes, records = self._changes.get(user_id, NO_CHANGES), self._events.events.get(user_id)
        if changes is NO_CHANGES and not records:
            return UserProfile(self._run, row)
        return self._live_profile(row, changes, records)

    def impressions(self, user_id: str) -> bytes:
        """The IMPRESSION_RECORDs that were posted of this user."""
        return self._events.impressions.get(user_id)

    def visitor(
        self, changes: UserChanges, events: Iterable[Sequence[Any]]
    ) -> tuple[UserProfile, bytes]:
        """The profile and `impressions` of someone with these. Their id in the events is empty."""
        records, impressions = (own.get("", []) for own in self._events.records_of(events))
        profile = LiveUserProfile(self._run, UNKNOWN, changes, b"".join(records))
        return profile, with_impressions(b"", impressions)

    def ids(self) -> Iterator[str]:
        """Of everyone who has a rating or an event: the run's users, then those who came since."""
        users = self._run.users
        fitted = map(users.ids.__getitem__, (~self._run.erased()).nonzero()[0].tolist())
        live = sorted(self._events.events.user_ids() | set(self._changes.copy()))
        for ids in fitted, (id_ for id_ in live if users.row(id_) == UNKNOWN):
            yield from (id_ for id_ in ids if self.profile(id_).is_known())

    def _set_ratings(self, rated: dict[str, list[Rated]]) -> None:
        replaced, standing = list[Rated](), list[Rated]()
        for id_, ratings in rated.items():
            old = self._changes.get(id_, NO_CHANGES)
            new = self._changes[id_] = old.with_ratings(ratings)
            movie_ids = {own.movie_id for own in ratings}
            replaced += filter(None, map(old.ratings.get, movie_ids))
            standing += map(new.ratings.__getitem__, movie_ids)
        self.activity.count_ratings(replaced, -1)
        self.activity.count_ratings(standing)

    def _set_attributes(self, change: UserEdited) -> None:
        if self._read:
            read = {name: own for name, own in change.attributes.items() if name in self._read}
            old = self._changes.get(change.user_id, NO_CHANGES)
            self._changes[change.user_id] = replace(old, attributes=read)
