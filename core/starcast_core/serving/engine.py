"""Predictions and recommendations. Nothing here reads the database."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.catalogue import Movie
from starcast_core.changes import Change, Erased, Rated, erasure_key
from starcast_core.errors import InputError
from starcast_core.history import History
from starcast_core.model import BLOCK, Model
from starcast_core.ranking import Visit
from starcast_core.run import Run
from starcast_core.serving.answers import Item, Prediction, Reason, Recommendations
from starcast_core.serving.people import Person
from starcast_core.serving.requests import ListRequest, Pair, VisitorRequest
from starcast_core.serving.shelf import Shelf
from starcast_core.times import NO_TIME, VISIT_GAP, now, stamped


class Engine:
    """One thread at a time may `apply` changes, while any number ask."""

    def __init__(self, run: Run, number: int) -> None:
        self.run, self.number = run, number
        self.shelf = Shelf(run, {}, {})
        self._live: dict[str, Person] = {}
        self._live_by_key: dict[str, str] = {}

    def apply(self, changes: Sequence[Change], unblanked: Iterable[str] = ()) -> None:
        """Lay changes over the run.

        An erased user is blank in the run itself by now, or else their id is in `unblanked`.
        """
        hidden = {erasure_key(user_id): user_id for user_id in unblanked}
        rated: defaultdict[str, list[Rated]] = defaultdict(list)
        for change in changes:
            if isinstance(change, Rated):
                if change.user_id not in rated:
                    self._live_by_key[erasure_key(change.user_id)] = change.user_id
                rated[change.user_id].append(change)
            elif isinstance(change, Erased):
                if id_ := self._live_by_key.pop(change.key, None):
                    self._live.pop(id_, None)
                    rated.pop(id_, None)
                if id_ := hidden.get(change.key):
                    self._live[id_] = Person(self.run, UNKNOWN)
        for id_, own in rated.items():
            self._live[id_] = self.person(id_).with_ratings(own)
        if movies := [change for change in changes if isinstance(change, Movie)]:
            self.shelf = self.shelf.with_edits(movies)

    def person(self, user_id: str) -> Person:
        return self._live.get(user_id) or Person(self.run, self.run.users.row(user_id))

    def user_ids(self) -> Iterator[str]:
        """Everyone who has a rating: the run's users, then those who came since."""
        users = self.run.users
        fitted = map(users.ids.__getitem__, (~self.run.erased()).nonzero()[0].tolist())
        yield from (id_ for id_ in fitted if id_ not in self._live or self._live[id_].known())
        live = self._live.copy().items()
        yield from (id_ for id_, person in live if users.row(id_) == UNKNOWN and person.known())

    def model(self, name: str | None) -> tuple[str, Model]:
        name = self.run.serving if name is None else name
        if name not in self.run.models:
            raise InputError(
                f"Run {self.number} has no model {name[:50]!r}. "
                f"It has: {', '.join(self.run.models)}."
            )
        return name, self.run.models[name]

    def predict(self, pair: Pair, model: str | None = None) -> Prediction:
        name, fitted = self.model(model)
        person = self.person(pair["user_id"])
        movie = self.run.catalogue.vocabulary.row(pair["movie_id"])
        band = fitted.predict_for(person.taste(name), person.row, movie, _time_of(pair))
        rating, *interval = band.tolist()
        return {
            "user_id": pair["user_id"],
            "movie_id": pair["movie_id"],
            "rating": rating,
            "interval": interval,
            "user_known": person.known(),
            "movie_known": movie != UNKNOWN and self.run.movie_counts.item(movie) > 0,
            "model": name,
            "run": self.number,
        }

    def predict_pairs(self, pairs: Sequence[Pair], model: str | None = None) -> list[Prediction]:
        name, _ = self.model(model)
        user_ids, movie_ids = [p["user_id"] for p in pairs], [p["movie_id"] for p in pairs]
        users, movies = self.run.users.rows(user_ids), self.run.catalogue.vocabulary.rows(movie_ids)
        times = np.fromiter(map(_time_of, pairs), np.int64, len(pairs))
        bands = self.predict_rows(user_ids, users, movies, times, name)
        users_known = (users != UNKNOWN).tolist()
        for at, person in self._live_among(user_ids):
            users_known[at] = person.known()
        movies_known = ((movies != UNKNOWN) & (self.run.movie_counts[movies] > 0)).tolist()
        columns = bands[:, 0].tolist(), bands[:, 1:].tolist(), users_known, movies_known
        return [
            {
                "user_id": user_id,
                "movie_id": movie_id,
                "rating": rating,
                "interval": interval,
                "user_known": user_known,
                "movie_known": movie_known,
                "model": name,
                "run": self.number,
            }
            for user_id, movie_id, rating, interval, user_known, movie_known in zip(
                user_ids, movie_ids, *columns, strict=True
            )
        ]

    def predict_rows(
        self, user_ids: Sequence[str], users: Ints, movies: Ints, times: Ints, model: str | None
    ) -> Floats:
        """Rating, low and high for each pair, given the run's rows for it."""
        name, fitted = self.model(model)
        bands = fitted.predict(users, movies, times)
        live = self._live_among(user_ids)
        for start in range(0, len(live), BLOCK):
            at, rows = np.array([(at, own.row) for at, own in live[start : start + BLOCK]]).T
            tastes = np.array([person.taste(name) for _, person in live[start : start + BLOCK]])
            bands[at] = fitted.predict_for(tastes, rows, movies[at], times[at])
        return bands

    def recommend(self, user_id: str, wanted: ListRequest) -> Recommendations:
        return self._list(user_id, self.person(user_id), wanted)

    def recommend_to_visitor(self, wanted: VisitorRequest) -> Recommendations:
        moment, changes = now(), []
        for given in wanted.ratings:
            self.run.scale.check(given["rating"])
            when = stamped(given.get("timestamp"), moment)
            changes.append(Rated("", given["movie_id"], given["rating"], when))
        return self._list(None, Person(self.run, UNKNOWN).with_ratings(changes), wanted)

    def rank(
        self, person: Person, history: History, shelf: Shelf, wanted: ListRequest
    ) -> tuple[Ints, Floats, Visit]:
        """The shelf's rows in this person's list, their scores, and the kind of visit assumed."""
        ranker, visit = self.run.ranker, wanted.visit
        if visit is None:
            latest = history.times.item(-1) if len(history.times) else NO_TIME
            visit = "same" if time.time() - latest <= VISIT_GAP else "new"
        scores = ranker.scores(history, visit)
        if shelf.added:
            added = ranker.score_newcomers(shelf.newcomers, history, visit, scores)
            scores = np.concatenate([scores, added])
        rows = shelf.select(scores, wanted, person.rated(history, shelf))
        return rows, scores.take(rows), visit

    def _list(self, user_id: str | None, person: Person, wanted: ListRequest) -> Recommendations:
        shelf, history, name = self.shelf, person.history(), self.run.serving
        rows, scores, visit = self.rank(person, history, shelf, wanted)
        fitted = shelf.fitted_rows(rows)
        ratings = self.run.models[name].rate(person.taste(name), person.row, fitted, NO_TIME)
        columns = map(shelf.describe, rows.tolist()), scores.tolist(), ratings.tolist()
        items: list[Item] = [
            {**movie, "score": score, "rating": rating}  # type: ignore[typeddict-item]
            for movie, score, rating in zip(*columns, strict=True)
        ]
        if wanted.explain:
            reasons = self.run.ranker.because(history, visit, rows, shelf.newcomers)
            for item, own in zip(items, reasons, strict=True):
                item["because"] = [_reason(shelf, history, *reason) for reason in own]
        return {
            "user_id": user_id,
            "user_known": user_id is not None and len(history.movies) > 0,
            "run": self.number,
            "visit": visit,
            "items": items,
        }

    def _live_among(self, user_ids: Sequence[str]) -> list[tuple[int, Person]]:
        people = map(self._live.get, user_ids) if self._live else ()
        return [(at, person) for at, person in enumerate(people) if person]


def _time_of(pair: Pair) -> int:
    when = pair.get("timestamp")
    return NO_TIME if when is None else when


def _reason(shelf: Shelf, history: History, position: int, added: float) -> Reason:
    movie = shelf.describe(history.movies.item(position))
    return {
        "movie_id": movie["movie_id"],
        "title": movie["title"],
        "rating": round(history.ratings.item(position), 5),
        "contribution": added,
    }
