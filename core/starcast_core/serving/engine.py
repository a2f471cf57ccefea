"""Predictions and recommendations. Nothing here reads the database."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints, Mask
from starcast_core.data.catalogue import Movie
from starcast_core.data.changes import Change, Erased, Rated, erasure_key
from starcast_core.data.history import History
from starcast_core.data.times import NO_TIME, VISIT_GAP, Visit, now, stamped
from starcast_core.errors import InputError
from starcast_core.rating.model import BLOCK_PAIRS, DECIMALS, Model
from starcast_core.runs.run import Run
from starcast_core.serving import filters
from starcast_core.serving.answers import Item, Prediction, Reason, Recommendations
from starcast_core.serving.live_catalogue import LiveCatalogue
from starcast_core.serving.profiles import UserProfile
from starcast_core.serving.requests import ListRequest, Pair, VisitorRequest


class Engine:
    """Answers from one run, and the live changes that have been applied to it.

    One thread at a time may `apply` changes, while any number ask.
    """

    def __init__(self, run: Run, run_id: int) -> None:
        self.run, self.run_id = run, run_id
        self.catalogue = LiveCatalogue(run, {}, {})
        self._live: dict[str, UserProfile] = {}
        self._live_by_key: dict[str, str] = {}

    def apply(self, changes: Sequence[Change], unblanked: Iterable[str] = ()) -> None:
        """Take these changes, in the log's order, into all later answers.

        An erased user has been blanked in the run by now. If that failed, their id is in
        `unblanked`, and they are treated as unknown.
        """
        to_hide = {erasure_key(user_id): user_id for user_id in unblanked}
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
                if id_ := to_hide.get(change.key):
                    self._live[id_] = UserProfile(self.run, UNKNOWN)
        for id_, ratings in rated.items():
            self._live[id_] = self.profile(id_).with_ratings(ratings)
        if movies := [change for change in changes if isinstance(change, Movie)]:
            self.catalogue = self.catalogue.with_edits(movies)

    def profile(self, user_id: str) -> UserProfile:
        """The user with this id. One who is unknown has an empty profile."""
        return self._live.get(user_id) or UserProfile(self.run, self.run.users.row(user_id))

    def user_ids(self) -> Iterator[str]:
        """The id of everyone who has a rating: the run's users, then those who came since."""
        users = self.run.users
        fitted = map(users.ids.__getitem__, (~self.run.erased()).nonzero()[0].tolist())
        yield from (id_ for id_ in fitted if id_ not in self._live or self._live[id_].is_known())
        live = self._live.copy().items()
        yield from (
            id_ for id_, profile in live if users.row(id_) == UNKNOWN and profile.is_known()
        )

    def model(self, name: str | None) -> tuple[str, Model]:
        """The name and the model, by default the run's `serving` one. Raises InputError."""
        name = self.run.serving if name is None else name
        if name not in self.run.models:
            raise InputError(
                f"Run {self.run_id} has no model {name[:50]!r}. "
                f"It has: {', '.join(self.run.models)}."
            )
        return name, self.run.models[name]

    def predict(self, pair: Pair, model: str | None = None) -> Prediction:
        """One pair's rating and interval, by the model of that name."""
        name, fitted = self.model(model)
        profile = self.profile(pair["user_id"])
        movie = self.run.catalogue.vocabulary.row(pair["movie_id"])
        factors = profile.factors(name)
        rating, *interval = fitted.intervals(factors, profile.row, movie, _time_of(pair)).tolist()
        return {
            "user_id": pair["user_id"],
            "movie_id": pair["movie_id"],
            "rating": rating,
            "interval": interval,
            "user_known": profile.is_known(),
            "movie_known": movie != UNKNOWN and self.run.movie_counts.item(movie) > 0,
            "model": name,
            "run": self.run_id,
        }

    def predict_pairs(self, pairs: Sequence[Pair], model: str | None = None) -> list[Prediction]:
        """`predict` for each pair, in order, but far quicker than one by one."""
        name, _ = self.model(model)
        user_ids, movie_ids = [p["user_id"] for p in pairs], [p["movie_id"] for p in pairs]
        users, movies = self.run.users.rows(user_ids), self.run.catalogue.vocabulary.rows(movie_ids)
        times = np.fromiter(map(_time_of, pairs), np.int64, len(pairs))
        intervals, users_known = self.predict_rows(user_ids, users, movies, times, name)
        movies_known = (movies != UNKNOWN) & (self.run.movie_counts[movies] > 0)
        columns = intervals[:, 0], intervals[:, 1:], users_known, movies_known
        return [
            {
                "user_id": user_id,
                "movie_id": movie_id,
                "rating": rating,
                "interval": interval,
                "user_known": user_known,
                "movie_known": movie_known,
                "model": name,
                "run": self.run_id,
            }
            for user_id, movie_id, rating, interval, user_known, movie_known in zip(
                user_ids, movie_ids, *(column.tolist() for column in columns), strict=True
            )
        ]

    def predict_rows(
        self, user_ids: Sequence[str], users: Ints, movies: Ints, times: Ints, model: str | None
    ) -> tuple[Floats, Mask]:
        """`Model.predict` with live ratings folded in, and whether each pair's user is known.

        `users` and `movies` are the run's rows for the pairs. All arguments have one per pair.
        """
        name, fitted = self.model(model)
        is_known = users != UNKNOWN
        profiles = map(self._live.get, user_ids) if self._live else ()
        live = [(at, profile) for at, profile in enumerate(profiles) if profile]
        if not live:
            return fitted.predict(users, movies, times), is_known
        intervals, as_trained = np.empty((len(users), 3)), np.ones(len(users), np.bool_)
        for start in range(0, len(live), BLOCK_PAIRS):
            block = live[start : start + BLOCK_PAIRS]
            at, rows, known = np.array([(at, user.row, user.is_known()) for at, user in block]).T
            factors = np.array([user.factors(name) for _, user in block])
            intervals[at] = fitted.intervals(factors, rows, movies[at], times[at])
            is_known[at], as_trained[at] = known, False
        at = as_trained.nonzero()[0]
        intervals[at] = fitted.predict(users[at], movies[at], times[at])
        return intervals, is_known

    def recommend(self, user_id: str, request: ListRequest) -> Recommendations:
        """A user's list. One with no ratings gets what is trending."""
        return self._list(user_id, self.profile(user_id), request)

    def recommend_to_visitor(self, request: VisitorRequest) -> Recommendations:
        """The list of someone with no id, from the ratings in the request."""
        moment, changes = now(), []
        for given in request.ratings:
            self.run.scale.check(given["rating"])
            when = stamped(given.get("timestamp"), moment)
            changes.append(Rated("", given["movie_id"], given["rating"], when))
        return self._list(None, UserProfile(self.run, UNKNOWN).with_ratings(changes), request)

    def rank(
        self, profile: UserProfile, history: History, catalogue: LiveCatalogue, request: ListRequest
    ) -> tuple[Ints, Floats, Visit]:
        """The rows in `catalogue` of the user's list, their scores, and the visit assumed.

        The caller passes the `history` and `catalogue` that it goes on to use with those rows.
        """
        ranker, visit = self.run.ranker, request.visit
        if visit is None:
            latest = history.times.item(-1) if len(history.times) else NO_TIME
            visit = "same" if time.time() - latest <= VISIT_GAP else "new"
        scores = ranker.scores(history, visit)
        if catalogue.added:
            added = ranker.cold_scores(catalogue.added_content, history, visit, scores)
            scores = np.concatenate([scores, added])
        rows = filters.select(catalogue, scores, request, profile.rated_rows(history, catalogue))
        return rows, scores.take(rows), visit

    def _list(
        self, user_id: str | None, profile: UserProfile, request: ListRequest
    ) -> Recommendations:
        """`rank`, with each movie described and given its predicted rating, and any reasons."""
        catalogue, history, name = self.catalogue, profile.history(), self.run.serving
        rows, scores, visit = self.rank(profile, history, catalogue, request)
        fitted = catalogue.fitted_rows(rows)
        ratings = self.run.models[name].ratings(profile.factors(name), profile.row, fitted, NO_TIME)
        columns = map(catalogue.summary, rows.tolist()), scores.tolist(), ratings.tolist()
        items: list[Item] = [
            {**movie, "score": score, "rating": rating}  # type: ignore[typeddict-item]
            for movie, score, rating in zip(*columns, strict=True)
        ]
        if request.explain:
            reasons = self.run.ranker.explain(history, visit, rows, catalogue.added_content)
            for item, of_item in zip(items, reasons, strict=True):
                item["because"] = [_reason(catalogue, history, *reason) for reason in of_item]
        return {
            "user_id": user_id,
            "user_known": user_id is not None and len(history.movies) > 0,
            "run": self.run_id,
            "visit": visit,
            "items": items,
        }


def _time_of(pair: Pair) -> int:
    when = pair.get("timestamp")
    return NO_TIME if when is None else when


def _reason(
    catalogue: LiveCatalogue, history: History, position: int, contribution: float
) -> Reason:
    """The rating at this position in the history, as the reason for an item."""
    movie = catalogue.summary(history.movies.item(position))
    return {
        "movie_id": movie["movie_id"],
        "title": movie["title"],
        "rating": round(history.ratings.item(position), DECIMALS),
        "contribution": contribution,
    }
