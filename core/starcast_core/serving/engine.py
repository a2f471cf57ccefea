"""Predictions and recommendations. Nothing here reads the database."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints, Mask
from starcast_core.data.changes import Change, MovieEdited, Rated
from starcast_core.data.events import value_of
from starcast_core.data.list_ids import NO_TRIAL, new_list_id
from starcast_core.data.times import NO_TIME, now, stamped
from starcast_core.errors import InputError, NoRatingsError
from starcast_core.rating.model import CHANCE_LIKED, HIGH, LOW, RATING, Model
from starcast_core.runs.run import Run
from starcast_core.serving.answers import Page, Prediction, Recommendations
from starcast_core.serving.lists.charts import Charts
from starcast_core.serving.lists.items import Listed, items_of
from starcast_core.serving.lists.making import ListMaker
from starcast_core.serving.lists.selector import Selector
from starcast_core.serving.lists.viewer import Viewer
from starcast_core.serving.live_catalogue import CatalogueEditor, LiveCatalogue
from starcast_core.serving.live_users import LiveUsers
from starcast_core.serving.profiles import UserChanges, UserProfile, raters_of
from starcast_core.serving.requests import (
    ListOptions,
    ListRequest,
    Pair,
    Visitor,
    VisitorRequest,
)

_USERS_AT_ONCE = 2000
"""Of those with live changes, whose histories are copied to be scored."""


class Engine:
    """Answers from one run, and the live changes that have been applied to it.

    One thread at a time may `apply` changes, while any number ask.
    """

    def __init__(self, run: Run, run_id: int) -> None:
        self.run, self.run_id = run, run_id
        self.users, self._editor = LiveUsers(self.run), CatalogueEditor(self.run)
        self.selector = Selector(self._editor.catalogue(), Charts(run, self.users.activity))

    @property
    def catalogue(self) -> LiveCatalogue:
        return self.selector.catalogue

    def apply(
        self,
        changes: Sequence[Change],
        events: Iterable[Sequence[Any]] = (),
        unblanked: Iterable[str] = (),
        more_follow: bool = False,
    ) -> None:
        """Take these changes and events, each in the log's order, into all later answers.

        An erased user has been blanked in the run by now. If that failed, their id is in
        `unblanked`, and they are treated as unknown. If `more_follow`, movies' edits wait for them.
        """
        for change in changes:
            if isinstance(change, MovieEdited):
                self._editor.edit(change)
        if not more_follow and (catalogue := self._editor.catalogue()) is not self.catalogue:
            self.selector = Selector(catalogue, self.selector.charts)
        self.users.apply(changes, events, unblanked)

    def model(self, name: str | None) -> tuple[str, Model]:
        """The name and the model, by default the run's `serving` one.

        Raises InputError, or NoRatingsError if the run has none.
        """
        if self.run.serving is None:
            raise NoRatingsError(
                f"Run {self.run_id} was trained on events alone, so it makes lists but has no "
                "rating model. To predict ratings, import or post some, and train again."
            )
        name = self.run.serving if name is None else name
        if name not in self.run.models:
            raise InputError(
                f"Run {self.run_id} has no model {name[:50]!r}. "
                f"It has: {', '.join(self.run.models)}."
            )
        return name, self.run.models[name]

    def predict(self, pair: Pair, model: str | None = None) -> Prediction:
        """One pair's rating, interval and chance of being liked, by the model of that name."""
        name, fitted = self.model(model)
        profile = self.users.profile(pair["user_id"])
        movie = self.run.catalogue.vocabulary.row(pair["movie_id"])
        answers = fitted.answers(profile.rater(name), movie, _time_of(pair))
        ((rating, *interval, chance),) = answers.tolist()
        return {
            "user_id": pair["user_id"],
            "movie_id": pair["movie_id"],
            "rating": rating,
            "interval": interval,
            "chance_liked": chance if fitted.gives_chances else None,
            "user_known": profile.is_known(),
            "movie_known": movie != UNKNOWN and self.run.movie_counts.item(movie) > 0,
            "model": name,
            "run": self.run_id,
        }

    def predict_pairs(self, pairs: Sequence[Pair], model: str | None = None) -> list[Prediction]:
        """`predict` for each pair, in order, but far quicker than one by one."""
        name, fitted = self.model(model)
        user_ids, movie_ids = [p["user_id"] for p in pairs], [p["movie_id"] for p in pairs]
        users, movies = self.run.users.rows(user_ids), self.run.catalogue.vocabulary.rows(movie_ids)
        times = np.fromiter(map(_time_of, pairs), np.int64, len(pairs))
        answers, users_known = self.predict_rows(user_ids, users, movies, times, name)
        movies_known = (movies != UNKNOWN) & (self.run.movie_counts[movies] > 0)
        columns = answers[:, RATING], answers[:, LOW : HIGH + 1], users_known, movies_known
        return [
            {
                "user_id": user_id,
                "movie_id": movie_id,
                "rating": rating,
                "interval": interval,
                "chance_liked": chance,
                "user_known": user_known,
                "movie_known": movie_known,
                "model": name,
                "run": self.run_id,
            }
            for user_id, movie_id, chance, rating, interval, user_known, movie_known in zip(
                user_ids,
                movie_ids,
                _chances(fitted, answers),
                *(column.tolist() for column in columns),
                strict=True,
            )
        ]

    def predict_rows(
        self, user_ids: Sequence[str], users: Ints, movies: Ints, times: Ints, model: str | None
    ) -> tuple[Floats, Mask]:
        """`Model.predict` with live changes folded in, and whether each pair's user is known.

        `users` and `movies` are the run's rows for the pairs. All arguments have one per pair.
        """
        name, fitted = self.model(model)
        is_known, others = users != UNKNOWN, self._not_as_trained(user_ids, users)
        if not others:
            return fitted.predict(users, movies, times), is_known
        answers, numbers = np.empty((len(users), 4)), {id_: at for at, id_ in enumerate(others)}
        owners = np.array([numbers.get(id_, -1) for id_ in user_ids])
        profiles = list(others.values())
        for first in range(0, len(profiles), _USERS_AT_ONCE):
            some = profiles[first : first + _USERS_AT_ONCE]
            at = ((owners >= first) & (owners < first + len(some))).nonzero()[0]
            raters = raters_of(some, owners[at] - first, name)
            answers[at] = fitted.answers(raters, movies[at], times[at])
            is_known[at] = np.array([own.is_known() for own in some])[owners[at] - first]
        at = (owners < 0).nonzero()[0]
        answers[at] = fitted.predict(users[at], movies[at], times[at])
        return answers, is_known

    def recommend(
        self, user_id: str, request: ListOptions, trial: int = NO_TRIAL
    ) -> Recommendations:
        """A user's list. One with no ratings and no events gets what is popular now.

        `trial` is that in which the list is served, for its id.
        """
        maker = self.list_maker(request)
        return self._answer(maker, maker.list_for(self.viewer(maker.catalogue, user_id)), trial)

    def recommend_to_visitor(self, request: VisitorRequest) -> Recommendations:
        """The list of someone with no id, from the ratings and events in the request."""
        maker = self.list_maker(request)
        return self._answer(maker, maker.list_for(self._visitor(maker.catalogue, request)))

    def page(self, who: str | Visitor, rows: Sequence[ListRequest], trial: int = NO_TRIAL) -> Page:
        """Several lists for a user's id or a visitor. Each leaves out the movies of those above."""
        selector, makers = self.selector, []
        for number, row in enumerate(rows):
            try:
                makers.append(self.list_maker(row, selector))
            except InputError as error:
                raise InputError(f"rows.{number}.{error}") from None
        catalogue, shown, lists = selector.catalogue, set[int](), []
        viewer = (
            self.viewer(catalogue, who) if isinstance(who, str) else self._visitor(catalogue, who)
        )
        for maker in makers:
            lists.append(maker.list_for(viewer, shown))
            shown.update(lists[-1].rows.tolist())
        if self.run.serving:
            viewer.predictions([*shown])  # One call takes less time than one for each row.
        return {"rows": [self._answer(*own, trial) for own in zip(makers, lists, strict=True)]}

    def list_maker(self, request: ListOptions, selector: Selector | None = None) -> ListMaker:
        """Raises InputError, or NoRatingsError for a `min_rating` with no model to tell by."""
        if isinstance(request, ListRequest) and request.min_rating is not None:
            self.model(None)
        return ListMaker(selector or self.selector, request)

    def viewer(self, catalogue: LiveCatalogue, user_id: str) -> Viewer:
        users = self.users
        return Viewer(catalogue, user_id, users.profile(user_id), users.impressions(user_id))

    def warm_up(self) -> None:
        """Load all compiled code, so that no request waits for it."""
        for name in self.run.models:
            self.predict({"user_id": "", "movie_id": ""}, name)
        self.recommend_to_visitor(VisitorRequest())
        self.catalogue.lister().warm_up()

    def _visitor(self, catalogue: LiveCatalogue, request: Visitor) -> Viewer:
        moment, rated = now(), []
        for given in request.ratings:
            if self.run.scale:
                self.run.scale.check(given["rating"])
            when = stamped(given.get("timestamp"), moment)
            rated.append(Rated("", given["movie_id"], given["rating"], when))
        events = [
            (
                "",
                own["movie_id"],
                own["event"],
                stamped(own.get("timestamp"), moment),
                value_of(own),
            )
            for own in request.events
        ]
        changes = UserChanges(attributes=request.attributes).with_ratings(rated)
        return Viewer(catalogue, None, *self.users.visitor(changes, events))

    def _not_as_trained(self, user_ids: Sequence[str], users: Ints) -> dict[str, UserProfile]:
        """Those of these users whose factors are not simply a row of a model."""
        if not self.users.have_changed():
            beyond = (users >= self.run.n_raters).nonzero()[0].tolist()
            return {id_: self.users.profile(id_) for id_ in {user_ids[at] for at in beyond}}
        rows = dict(zip(user_ids, users.tolist(), strict=True))
        profiles = zip(rows, map(self.users.profile, rows), strict=True)
        return {
            id_: profile
            for id_, profile in profiles
            if not profile.is_as_fitted() or profile.row != rows[id_]
        }

    def _answer(self, maker: ListMaker, listed: Listed, trial: int = NO_TRIAL) -> Recommendations:
        viewer, request = listed.ranking.viewer, maker.request
        return {
            "user_id": viewer.user_id,
            "user_known": viewer.user_id is not None and viewer.profile.is_known(),
            "run": self.run_id,
            "list_id": new_list_id(self.run_id, trial),
            "visit": viewer.visit(request),
            "items": items_of(listed, maker.fields, request.explain),
        }


def _chances(model: Model, answers: Floats) -> list[Any]:
    return answers[:, CHANCE_LIKED].tolist() if model.gives_chances else [None] * len(answers)


def _time_of(pair: Pair) -> int:
    when = pair.get("timestamp")
    return NO_TIME if when is None else when
