"""One user as the engine sees them: their history, events and factors, with any live changes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.data.attributes import Value
from starcast_core.data.changes import Rated
from starcast_core.data.history import EventHistory, History
from starcast_core.data.times import NO_TIME
from starcast_core.rating.model import DECIMALS
from starcast_core.rating.scorer import Evidence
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

    def evidence(self) -> Evidence:
        """All that a rating model reads of them."""
        return Evidence(self.history(), self.events().movies, self.run.user_attributes[self.row])

    def factors(self, model: str) -> Floats:
        """Their vector in the rating model of that name. Shape: (factors,)."""
        scorer = self.run.models[model].scorer
        if self.row != self.rater_row:
            return scorer.guess_user(self.evidence())
        factors: Floats = scorer.user_factors[self.row]
        return factors

    def had_rows(self, had: Ints, catalogue: LiveCatalogue) -> Ints:
        """The rows in `catalogue` of all that they already have, given `Feedback.had`."""
        return had

    def ratings(self) -> list[tuple[str, float, int | None]]:
        """The movie id, rating and timestamp of each of their ratings."""
        ids, columns = self.run.catalogue.vocabulary.ids, self.run.histories[self.row]
        return [
            (ids[movie], round(rating, DECIMALS), None if when == NO_TIME else when)
            for movie, rating, when in zip(*(column.tolist() for column in columns), strict=True)
        ]


@dataclass(frozen=True, eq=False)
class UserChanges:
    """A user's live ratings and attributes. `ratings` has the latest change for each movie id."""

    ratings: Mapping[str, Rated] = field(default_factory=dict)
    attributes: Mapping[str, Value] | None = None
    """None if they are as in the run."""

    def with_ratings(self, changes: Iterable[Rated]) -> "UserChanges":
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

    def is_known(self) -> bool:
        return len(self._history.movies) + len(self._events.movies) > 0

    def history(self) -> History:
        return self._history

    def events(self) -> EventHistory:
        return self._events

    def evidence(self) -> Evidence:
        evidence, attributes = super().evidence(), self._changes.attributes
        return evidence if attributes is None else evidence._replace(attributes=attributes)

    def factors(self, model: str) -> Floats:
        if model not in self._factors:
            old, scorer = self._trained.evidence(), self.run.models[model].scorer
            self._factors[model] = scorer.fold_in(self.rater_row, old, self.evidence())
        return self._factors[model]

    def had_rows(self, had: Ints, catalogue: LiveCatalogue) -> Ints:
        rated, hashes = self._had_beyond_the_run
        if not (rated or hashes):
            return had
        added = [*map(catalogue.row, rated), *map(catalogue.added_row_by_hash, hashes)]
        rows: Ints = np.append(had, added)
        return rows.compress(rows != UNKNOWN)

    def ratings(self) -> list[tuple[str, float, int | None]]:
        changes = self._changes.ratings
        kept = [rating for rating in super().ratings() if rating[0] not in changes]
        live = changes.values()
        return kept + [(c.movie_id, c.rating, c.timestamp) for c in live if c.rating is not None]

    @cached_property
    def _rated_rows(self) -> Ints:
        """The run's row for the movie of each live rating, or UNKNOWN."""
        return self.run.catalogue.vocabulary.rows(list(self._changes.ratings))

    @cached_property
    def _had_beyond_the_run(self) -> tuple[list[str], list[int]]:
        """Of the movies that they have and the run lacks: the ids of the rated ones, and the
        hashed ids of the others."""
        changes = zip(self._changes.ratings.values(), self._rated_rows.tolist(), strict=True)
        rated = [c.movie_id for c, row in changes if row == UNKNOWN and c.rating is not None]
        records = self._records[self._records["movie"] == UNKNOWN]
        records = records[self.run.ranker.kinds.bars()[records["kind"]]]
        latest = {own[1:4]: own[4] for own in records.tolist()}
        return rated, [id_hash for (id_hash, _, _), counts in latest.items() if counts]

    @cached_property
    def _history(self) -> History:
        """The run's history, less the movies that changed, plus the live ratings."""
        old, changes = self._trained.history(), self._changes.ratings.values()
        if not changes:
            return old
        is_replaced = np.zeros(len(self.run.catalogue) + 1, np.bool_)
        is_replaced[self._rated_rows] = True
        ratings = np.array([change.rating for change in changes], np.float32)  # None becomes NaN.
        times = np.array([change.timestamp for change in changes], np.int64)
        both = History._make(map(np.append, old, (self._rated_rows, ratings, times)))
        kept = np.concatenate([~is_replaced[old.movies], ~np.isnan(ratings)]).nonzero()[0]
        order = kept[both.times[kept].argsort(kind="stable")]
        return History._make(column[order] for column in both)

    @cached_property
    def _events(self) -> EventHistory:
        """The run's events and the live ones. Of two that are alike, the later arrival stands."""
        old, records = self._trained.events(), self._records
        if not len(records):
            return old
        live = (records[name] for name in ("movie", "kind", "time"))
        both = EventHistory._make(map(np.concatenate, zip(old, live, strict=True)))
        is_kept = np.concatenate([np.ones(len(old.movies), np.bool_), records["counts"]])
        order = np.lexsort(both)
        movies, kinds, times = (column[order] for column in both)
        is_replaced = (movies[1:] == movies[:-1]) & (kinds[1:] == kinds[:-1])
        is_kept[order[:-1][is_replaced & (times[1:] == times[:-1])]] = False
        kept = is_kept.nonzero()[0]
        order = kept[both.times[kept].argsort(kind="stable")]
        return EventHistory._make(column[order] for column in both)
