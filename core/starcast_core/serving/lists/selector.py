"""The one step that every list passes through: from a request to the movies that it allows."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from hashlib import sha256
from typing import Any

import msgspec
import numpy as np

from starcast_core.arrays import UNKNOWN, Ints, Mask
from starcast_core.ranking.selection import NO_BOOSTS, Boosts, Selection
from starcast_core.serving.fields import CommaSeparated
from starcast_core.serving.lists.charts import Charts
from starcast_core.serving.lists.conditions import column_named, meeting
from starcast_core.serving.lists.quotas import Grouping
from starcast_core.serving.live_catalogue import LiveCatalogue
from starcast_core.serving.requests import Filter
from starcast_core.serving.rules import NO_RULES, Rules, Where

_KEPT_CELLS, _MOST_KEPT, _FEWEST_KEPT = 5_000_000, 1024, 32
"""Selections of so many movies in all are kept, within these bounds. Each movie takes 5 to 10
bytes in one."""

_KEPT_GROUPS = 8

_MAX_KEY = 1000
"""Bytes of rules, over which their hash stands for them."""

_encode = msgspec.json.Encoder().encode

Wheres = dict[str, Where]
"""Conditions that must all hold, by their place in the request."""


class _Kept[T]:
    """What was made last for each key, for as long as the `versions` of its inputs stay."""

    def __init__(self, most: int) -> None:
        self._most, self._entries = most, dict[Hashable, tuple[list[int], T]]()

    def get(self, key: Any, versions: list[int], make: Callable[[], T]) -> T:
        key = _encode(key)
        key = key if len(key) <= _MAX_KEY else sha256(key).digest()
        entry = self._entries.get(key)
        if entry is None or entry[0] != versions:
            if entry is None and len(self._entries) >= self._most:
                self._entries.clear()
            entry = self._entries[key] = versions, make()
        return entry[1]


class Selector:
    """Selects from one catalogue, and keeps the results until an attribute that they read changes.

    Threads may share it. Its methods raise InputError if a rule does not suit the catalogue.
    """

    def __init__(self, catalogue: LiveCatalogue, charts: Charts) -> None:
        self.catalogue, self.charts = catalogue, charts
        most = min(max(_KEPT_CELLS // (len(catalogue.hidden) + 1), _FEWEST_KEPT), _MOST_KEPT)
        self._selections, self._masks = _Kept[Selection](most), _Kept[Mask](2 * most)
        self._groups = _Kept[Grouping](_KEPT_GROUPS)

    def selection(
        self, request: Filter, rules: Rules = NO_RULES, reserve: int | None = None
    ) -> Selection:
        """The movies that the request allows, or only those for its reserve of that number.

        Hidden ones never pass.
        """
        wheres = _of_filters(request)
        if rules.where:
            wheres["where"] = rules.where
        if reserve is not None:
            wheres[f"reserve.{reserve}.where"] = rules.reserve[reserve]["where"]
        if request.include is None:
            versions = [self.charts.of(rules.source, self.catalogue).version]
            for place, where in wheres.items():
                versions += self._versions(where, place)
            for number, boost in enumerate(rules.boost):
                versions += self._versions(boost["where"], f"boost.{number}.where")
            key = wheres, rules.boost, rules.source
            selection = self._selections.get(key, versions, lambda: self._select(wheres, rules))
        else:
            selection = self._select(wheres, rules, self.rows_of(request.include))
        if request.exclude or rules.context:
            return selection.without(self.rows_of([*request.exclude, *rules.context]))
        return selection

    def grouping(self, names: list[str]) -> Grouping:
        """By the values of these attributes."""
        return self._groups.get(names, self._versions(names, "max_per"), lambda: self._group(names))

    def rows_of(self, ids: Iterable[str]) -> Ints:
        """The rows of the known ids. CommaSeparated text is split, unless it is one movie's id."""
        rows: list[int] = []
        for id_ in ids:
            row = self.catalogue.row(id_)
            if row == UNKNOWN and isinstance(id_, CommaSeparated):
                rows += map(self.catalogue.row, id_.split_ids())
            else:
                rows.append(row)
        return np.array([row for row in rows if row != UNKNOWN], np.int32)

    def _versions(self, names: Iterable[str], place: str) -> list[int]:
        return [column_named(self.catalogue, name, place).version for name in names]

    def _select(self, wheres: Wheres, rules: Rules, among: Ints | None = None) -> Selection:
        catalogue, is_personal = self.catalogue, rules.source == "personal"
        passes, order = (
            self._passing(wheres) & ~catalogue.hidden,
            self.charts.of(rules.source, catalogue).order,
        )
        if among is None:
            selection = Selection.of(passes, order)
        else:
            rows, places = np.unique(among[passes[among]]), catalogue.run.ranker.movies.places
            selection = Selection.of_rows(rows, len(passes), places)
            selection = selection if is_personal else Selection.of(selection.passes, order)
        boosted = [
            (self._passing({f"boost.{number}.where": boost["where"]}), boost["factor"])
            for number, boost in enumerate(rules.boost)
        ]
        boosts = Boosts.of(boosted, selection.order) if boosted else NO_BOOSTS
        if is_personal or not boosted:
            return selection._replace(boosts=boosts)
        # In a chart, the odds are one over the place.
        factors = boosts.factors.take(boosts.classes.take(selection.order))
        by_odds = np.argsort(np.arange(1, len(factors) + 1) / factors, kind="stable")
        return selection._replace(order=selection.order.take(by_odds))

    def _passing(self, wheres: Wheres) -> Mask:
        passes = np.ones(len(self.catalogue.hidden), np.bool_)
        for place, where in wheres.items():
            for name, condition in where.items():
                meets = partial(meeting, self.catalogue, name, condition, place)
                passes &= self._masks.get((name, condition), self._versions([name], place), meets)
        return passes

    def _group(self, names: list[str]) -> Grouping:
        size = len(self.catalogue.hidden)
        columns = [column_named(self.catalogue, name, "max_per").whole(size) for name in names]
        return Grouping.by(columns, size)


def _of_filters(request: Filter) -> Wheres:
    """The conditions that its `genre` and its years stand for."""
    wheres: Wheres = {}
    if request.genre:
        wheres["genre"] = {"genres": list(request.genre)}
    if request.year_from:
        wheres["year_from"] = {"year": {"gte": request.year_from}}
    if request.year_to:
        wheres["year_to"] = {"year": {"lte": request.year_to}}
    return wheres
