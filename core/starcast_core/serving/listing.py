"""From users' profiles and a request to their lists, and from a movie to those like it."""

from collections.abc import Sequence

import numpy as np

from starcast_core.data.events import PURCHASE_CODE
from starcast_core.data.history import NO_HISTORY, EventHistory, latest_time
from starcast_core.data.times import NO_TIME, VISIT_GAP, Visit, now
from starcast_core.ranking.channels import SIMILAR, USE_OF_VISIT
from starcast_core.ranking.queries import NO_PREDICTOR, Lists, Predictor, Queries
from starcast_core.serving.filters import selection_of
from starcast_core.serving.live_catalogue import LiveCatalogue
from starcast_core.serving.profiles import UserProfile
from starcast_core.serving.requests import Filter, ListRequest

_SHORT_HISTORY = 10
"""With more ratings and events than this, a user's attributes are not even encoded."""


def rank(
    profiles: Sequence[UserProfile], catalogue: LiveCatalogue, request: ListRequest
) -> tuple[Lists, list[Visit]]:
    """Each user's list, with the rows of `catalogue`, and the kind of visit that it is for."""
    run, lister, moment = catalogue.run, catalogue.lister(), now()
    timelines = [profile.timeline(catalogue) for profile in profiles]
    visits, asked = list[Visit](), []
    for history, events in timelines:
        latest = latest_time(history, events)
        visit = request.visit or ("same" if moment - latest <= VISIT_GAP else "new")
        goes_on = visit == "same" and latest != NO_TIME
        time = latest if goes_on else run.ranker.trends.time_of_return(latest, moment)
        visits.append(visit)
        asked.append((USE_OF_VISIT[visit], request.repeats, time))
    queries, predictor = Queries.of(timelines, asked), NO_PREDICTOR
    if run.ranker.user_encoders:
        attributes = [
            profile.attributes()
            if len(history.movies) + len(events.movies) <= _SHORT_HISTORY
            else {}
            for profile, (history, events) in zip(profiles, timelines, strict=True)
        ]
        if any(attributes):
            queries = queries._replace(attributes=lister.encode_users(attributes))
    if name := run.serving:
        factors = np.array([profile.factors(name) for profile in profiles], np.float32)
        predictor = Predictor(*run.models[name].scorer.linear_part(), factors)
    page = selection_of(catalogue, request), request.n, request.offset
    return lister.lists(queries, *page, predictor, request.explain), visits


def similar(movie: int, catalogue: LiveCatalogue, request: Filter) -> Lists:
    """One list: that of someone who has bought only the movie with this row."""
    bought = EventHistory(
        np.array([movie], np.int32), np.array([PURCHASE_CODE], np.uint8), np.array([NO_TIME])
    )
    queries = Queries.of([(NO_HISTORY, bought)], [(SIMILAR, False, now())])
    return catalogue.lister().lists(
        queries, selection_of(catalogue, request), request.n, request.offset
    )
