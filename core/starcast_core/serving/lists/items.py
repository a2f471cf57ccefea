"""The items of a list: its movies as callers get them."""

from collections.abc import Sequence
from typing import NamedTuple

from starcast_core.arrays import Floats, Ints
from starcast_core.data.attributes import AttributeType, Value
from starcast_core.data.events import RATING_CODE
from starcast_core.rating.model import CHANCE_LIKED, DECIMALS, RATING
from starcast_core.serving.answers import Item, Reason
from starcast_core.serving.lists.conditions import no_such_attribute
from starcast_core.serving.lists.rankings import OF_CONTEXT, Ranking
from starcast_core.serving.live_catalogue import LiveCatalogue

_BUILT_IN: dict[str, AttributeType] = {
    "title": "text",
    "year": "number",
    "genres": "labels",
    "count": "number",
    "users": "number",
}


class Listed(NamedTuple):
    """A page of a list: the ranking that it came from, and its movies' rows and scores."""

    ranking: Ranking
    rows: Ints
    scores: Floats


class Fields:
    """Reads the attributes that a request's `fields` name. Raises InputError for an unknown one."""

    def __init__(self, catalogue: LiveCatalogue, names: tuple[str, ...]) -> None:
        self._catalogue, self._names, attributes = catalogue, names, catalogue.attributes
        self.kinds: dict[str, AttributeType] = {}
        self._built_in = []
        for name in names:
            kind = attributes.kind(name)
            if kind is None and name not in _BUILT_IN:
                raise no_such_attribute(name, [*attributes.kinds() | _BUILT_IN], "fields")
            self.kinds[name] = kind or _BUILT_IN[name]
            self._built_in += [] if kind else [name]

    def of(self, row: int) -> dict[str, Value]:
        """A movie's, with None for any that it lacks."""
        catalogue = self._catalogue
        values = catalogue.attributes.some(row, self._names)
        if self._built_in:
            run, is_fitted = catalogue.run, row < catalogue.n_fitted
            count, users = (
                own.item(row) if is_fitted else 0 for own in (run.counts, run.movie_users)
            )
            known = {**catalogue.summary(row), "count": count, "users": users}
            values |= {name: known[name] for name in self._built_in}
        return values


def items_of(listed: Listed, fields: Fields | None, explain: bool) -> list[Item]:
    """Each movie described, with its predicted rating, and any fields and reasons."""
    viewer, rows = listed.ranking.viewer, listed.rows.tolist()
    catalogue, run = viewer.catalogue, viewer.catalogue.run
    answers: Sequence[Sequence[float | None]] = [[None] * (CHANCE_LIKED + 1)] * len(rows)
    has_chances = False
    if run.serving:
        answers, has_chances = viewer.predictions(rows), run.models[run.serving].gives_chances
    items: list[Item] = [
        {
            **catalogue.summary(row),  # type: ignore[typeddict-item]
            "score": score,
            "rating": answer[RATING],
            "chance_liked": answer[CHANCE_LIKED] if has_chances else None,
        }
        for row, score, answer in zip(rows, listed.scores.tolist(), answers, strict=True)
    ]
    if explain:
        for item, reasons in zip(items, reasons_of(listed), strict=True):
            item["because"] = reasons
    if fields:
        for item, row in zip(items, rows, strict=True):
            item["attributes"] = fields.of(row)
    return items


def reasons_of(listed: Listed) -> list[list[Reason]]:
    """For each of its movies, the strongest first."""
    ranking, rows, _ = listed
    return [
        [_reason(ranking.viewer.catalogue, *own) for own in reasons if own[-1] > 0]
        for reasons in (ranking.reasons(rows).tolist() if len(rows) else ())
    ]


def _reason(
    catalogue: LiveCatalogue, row: int, kind: int, rating: float, contribution: float
) -> Reason:
    """From the fields of a REASON."""
    movie = catalogue.summary(row)
    reason: Reason = {
        "movie_id": movie["movie_id"],
        "title": movie["title"],
        "rating": round(rating, DECIMALS),
        "contribution": round(contribution, DECIMALS),
    }
    if kind != RATING_CODE:
        event = "context" if kind == OF_CONTEXT else catalogue.run.ranker.kinds.names[kind]
        reason["rating"], reason["event"] = None, event
    return reason
