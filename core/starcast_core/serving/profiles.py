"""One user as the engine sees them: their history, events and factors, with any live changes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.data.attributes import Value
from starcast_core.data.changes import Rated
from starcast_core.data.history import EventHistory, History
from starcast_core.data.times import NO_TIME
from starcast_core.rating.model import DECIMALS
from starcast_core.rating.scorer import Evidence, Raters
from starcast_core.runs.run import Run
from starcast_core.serving.live_catalogue import LiveCatalogue
from starcast_core.serving.live_events import RECORD


class UserProfile:
    """A user as the run has them. `row` is their row in it, or UNKNOWN."""

    def __init__(self, run: Run, row: int) -> None:
        self.run, self.row = run, row
        self.rater_row = row if row < run.n_raters else UNKNOWN
        """Their row in the rating models."""

    def is_known(self) -> bool:
        """Whether they have any rating or event."""
        return self.rater_row != UNKNOWN or len(self.events().movies) > 0

    def history(self) -> History:
        """Their ratings, with the run's rows for the movies."""
        return self.run.histories[self.row]

    def events(self) -> EventHistory:
        """Their events, with the run's rows for the movies."""
        return self.run.events[self.row]

    def attributes(self) -> Mapping[str, Value]:
        return self.run.user_attributes[self.row]

    def evidence(self) -> Evidence:
        """All that a rating model reads of them."""
        return Evidence(self.history(), self.events().movies, self.attributes())

    def factors(self, model: str) -> Floats:
        """Their vector in the rating model of that name. Shape: (factors,)."""
        scorer = self.run.models[model].scorer
        if self.row != self.rater_row:
            return scorer.guess_user(self.evidence())
        factors: Floats = scorer.user_factors[self.row]
        return factors

    def is_as_fitted(self) -> bool:
        """Whether the rating models hold all that is known of them, at their `rater_row`."""
        return self.row == self.rater_row

    def rater(self, model: str) -> Raters:
        """They, as the rating model of that name takes them."""
        timelines = None if self.is_as_fitted() else [(self.history(), self.events())]
        return Raters(self.rater_row, self.factors(model), timelines)

    def timeline(self, catalogue: LiveCatalogue) -> tuple[History, EventHistory]:
        """Their `history` and `events`, in which added movies have their rows in `catalogue`."""
        return self.history(), self.events()

    def ratings(self) -> list[tuple[str, float, int | None]]:
        """The movie id, rating and timestamp of each of their ratings."""
        ids, columns = self.run.catalogue.vocabulary.ids, self.run.histories[self.row]
        return [
            (ids[movie], round(rating, DECIMALS), None if when == NO_TIME else when)
            for movie, rating, when in zip(*(column.tolist() for column in columns), strict=True)
        ]


def raters_of(profiles: Sequence[UserProfile], owners: Ints, model: str) -> Raters:
    """`UserProfile.rater`, for pairs whose users are at these positions in `profiles`."""
    rows = np.array([profile.rater_row for profile in profiles])
    factors = np.array([profile.factors(model) for profile in profiles])
    if all(profile.is_as_fitted() for profile in profiles):
        return Raters(rows[owners], factors[owners])
    timelines = [(profile.history(), profile.events()) for profile in profiles]
    return Raters(rows[owners], factors[owners], timelines, owners)


@dataclass(frozen=True, eq=False)
class UserChanges:
    """A user's live ratings and attributes. `ratings` has the latest change for each movie id."""

    ratings: Mapping[str, Rated] = field(default_factory=dict)
    attributes: Mapping[str, Value] | None = None
    """None if they are as in the run."""

    def with_ratings(self, changes: Iterable[Rated]) -> UserChanges:
        """New changes, with these ratings given or taken back too."""
        ratings = dict(self.ratings)
        for change in changes:
            ratings.pop(change.movie_id, None)  # So that the order is that of arrival.
            ratings[change.movie_id] = change
        return replace(self, ratings=ratings)


NO_CHANGES = UserChanges()


class LiveUserProfile(UserProfile):
    """A user with live `changes`, or the `records` of live events.

    It is immutable, so that threads can share it. What it works out, it does so on first use.
    """

    def __init__(self, run: Run, row: int, changes: UserChanges, records: bytes) -> None:
        super().__init__(run, row)
        self._trained = UserProfile(run, row)
        self._changes, self._records = changes, np.frombuffer(records, RECORD)
        self._factors: dict[str, Floats] = {}
        self._timeline: tuple[Mapping[str, int], History, EventHistory] | None = None

    def is_known(self) -> bool:
        return len(self._history.movies) + len(self._events.movies) > 0

    def is_as_fitted(self) -> bool:
        return False

    def history(self) -> History:
        return self._history

    def events(self) -> EventHistory:
        return self._events

    def attributes(self) -> Mapping[str, Value]:
        return (
            super().attributes() if self._changes.attributes is None else self._changes.attributes
        )

    def factors(self, model: str) -> Floats:
        if model not in self._factors:
            old, scorer = self._trained.evidence(), self.run.models[model].scorer
            self._factors[model] = scorer.fold_in(self.rater_row, old, self.evidence())
        return self._factors[model]

    def timeline(self, catalogue: LiveCatalogue) -> tuple[History, EventHistory]:
        if not catalogue.added:
            return self._history, self._events
        known = self._timeline
        if known is None or known[0] is not catalogue.added:
            rated = np.array([*map(catalogue.row, self._changes.ratings)], np.int32)
            known = self._timeline = (
                catalogue.added,
                self._with_ratings(rated),
                self._with_events(catalogue.rows_of_records(self._records)),
            )
        return known[1:]

    def ratings(self) -> list[tuple[str, float, int | None]]:
        changes = self._changes.ratings
        kept = [rating for rating in super().ratings() if rating[0] not in changes]
        live = changes.values()
        return kept + [(c.movie_id, c.rating, c.timestamp) for c in live if c.rating is not None]

    @cached_property
    def _history(self) -> History:
        return self._with_ratings(self.run.catalogue.vocabulary.rows(list(self._changes.ratings)))

    @cached_property
    def _events(self) -> EventHistory:
        return self._with_events(self._records["movie"])

    def _with_ratings(self, rows: Ints) -> History:
        """The run's history, less the movies that changed, plus the live ratings of these rows."""
        old, changes = self._trained.history(), self._changes.ratings.values()
        if not changes:
            return old
        is_replaced = np.isin(old.movies, rows)
        ratings = np.array([change.rating for change in changes], np.float32)  # None becomes NaN.
        times = np.array([change.timestamp for change in changes], np.int64)
        live = History(rows.astype(np.int32), ratings, times)
        both = History._make(map(np.concatenate, zip(old, live, strict=True)))
        kept = np.concatenate([~is_replaced, ~np.isnan(ratings)]).nonzero()[0]
        order = kept[both.times[kept].argsort(kind="stable")]
        return History._make(column[order] for column in both)

    def _with_events(self, rows: Ints) -> EventHistory:
        """The run's events, and the live ones on these rows. Of two alike, the later one stands."""
        old, records = self._trained.events(), self._records
        if not len(records):
            return old
        live = rows, records["kind"], records["time"]
        both = EventHistory._make(map(np.concatenate, zip(old, live, strict=True)))
        is_kept = np.concatenate([np.ones(len(old.movies), np.bool_), records["counts"]])
        order = np.lexsort(both)
        movies, kinds, times = (column[order] for column in both)
        is_replaced = (movies[1:] == movies[:-1]) & (kinds[1:] == kinds[:-1])
        is_kept[order[:-1][is_replaced & (times[1:] == times[:-1])]] = False
        kept = is_kept.nonzero()[0]
        order = kept[both.times[kept].argsort(kind="stable")]
        return EventHistory._make(column[order] for column in both)
