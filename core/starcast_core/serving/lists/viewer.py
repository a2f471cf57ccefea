"""The person for whom lists are made, and what the compiled stages are told of them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from xxhash import xxh3_64_intdigest

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.data.history import latest_time
from starcast_core.data.impressions import Impressions
from starcast_core.data.times import NO_TIME, VISIT_GAP, Visit, now
from starcast_core.ranking.channels import USE_OF_VISIT
from starcast_core.ranking.queries import NO_PREDICTOR, Predictor, Queries
from starcast_core.serving.live_catalogue import LiveCatalogue
from starcast_core.serving.live_events import IMPRESSION_RECORD
from starcast_core.serving.profiles import UserProfile
from starcast_core.serving.requests import ListOptions

_SHORT_HISTORY = 10
"""With more ratings and events than this, a user's attributes are not even encoded."""

_VISITORS_TURN = 60
"""Seconds for which visitors who are alike have the same `seed`."""


class Viewer:
    """A user or, with no id, a visitor, at one moment. It keeps what several lists need.

    Movies have their rows in `catalogue`. `posted` is the IMPRESSION_RECORDs since the run.
    """

    def __init__(
        self, catalogue: LiveCatalogue, user_id: str | None, profile: UserProfile, posted: bytes
    ) -> None:
        self.catalogue, self.user_id, self.profile, self.moment = catalogue, user_id, profile, now()
        self.history, self.events = profile.timeline(catalogue)
        self.latest = latest_time(self.history, self.events)
        self.impressions = catalogue.run.impressions[profile.row]
        if posted:
            records = np.frombuffer(posted, IMPRESSION_RECORD)
            live = catalogue.rows_of_records(records), records["time"], records["showings"]
            both = zip(self.impressions, live, strict=True)
            self.impressions = Impressions._make(map(np.concatenate, both))
        self._asked: dict[tuple[Visit, bool], tuple[Queries, Predictor]] = {}
        self._predictions: dict[int, list[float]] = {}

    def visit(self, request: ListOptions) -> Visit:
        return request.visit or ("same" if self.moment - self.latest <= VISIT_GAP else "new")

    def query(self, request: ListOptions) -> tuple[Queries, Predictor]:
        """`queries_of` this viewer. The same one again spares the lister half of its work."""
        key = self.visit(request), request.repeats
        if key not in self._asked:
            self._asked[key] = queries_of([self], request)
        return self._asked[key]

    @cached_property
    def had(self) -> Ints:
        """The rows of the movies that they already have."""
        bars = self.catalogue.run.ranker.kinds.bars()
        rows = np.concatenate([self.history.movies, self.events.movies[bars[self.events.kinds]]])
        return rows.compress(rows != UNKNOWN)

    @cached_property
    def seed(self) -> int:
        """A random number that stays the same from one page of a list to the next."""
        if self.user_id is not None:
            run = self.catalogue.run
            size = len(run.histories.movies) + len(run.events.movies)  # The next run has another.
            return xxh3_64_intdigest(self.user_id.encode(), size)
        told = self.history.movies.tobytes() + self.events.movies.tobytes()
        return xxh3_64_intdigest(told, self.moment // _VISITORS_TURN)

    def predictions(self, rows: list[int]) -> list[list[float]]:
        """The served model's answers for these movies, each of which is worked out only once."""
        known = self._predictions
        if missing := [row for row in rows if row not in known] if known else rows:
            known.update(zip(missing, self.answers(np.array(missing)).tolist(), strict=True))
        return [known[row] for row in rows]

    def answers(self, rows: Ints) -> Floats:
        """`Model.answers` by the served model, for one movie or more."""
        run = self.catalogue.run
        name = run.serving or ""
        rater = self.profile.rater(name)
        return run.models[name].answers(rater, self.catalogue.fitted_rows(rows), NO_TIME)


def queries_of(viewers: Sequence[Viewer], request: ListOptions) -> tuple[Queries, Predictor]:
    """What `Lister.lists` takes, for one viewer or more."""
    catalogue = viewers[0].catalogue
    run, asked = catalogue.run, []
    for viewer in viewers:
        visit, latest = viewer.visit(request), viewer.latest
        goes_on = visit == "same" and latest != NO_TIME
        time = latest if goes_on else run.ranker.trends.time_of_return(latest, viewer.moment)
        asked.append((USE_OF_VISIT[visit], request.repeats, time))
    queries = Queries.of([(viewer.history, viewer.events) for viewer in viewers], asked)
    if run.ranker.user_encoders:
        attributes = [
            own.profile.attributes()
            if len(own.history.movies) + len(own.events.movies) <= _SHORT_HISTORY
            else {}
            for own in viewers
        ]
        if any(attributes):
            queries = queries._replace(attributes=catalogue.lister().encode_users(attributes))
    if name := run.serving:
        factors = np.array([viewer.profile.factors(name) for viewer in viewers], np.float32)
        return queries, Predictor(*run.models[name].scorer.linear_part(), factors)
    return queries, NO_PREDICTOR
