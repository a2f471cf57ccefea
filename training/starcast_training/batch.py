"""Predictions and lists for many users at once, as tables, through the engine that serves them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Floats, Ints, starts_of
from starcast_core.data.attributes import AttributeType, Value, fits
from starcast_core.data.times import NO_TIME
from starcast_core.progress import Progress, quietly
from starcast_core.ranking.selection import NO_ROWS
from starcast_core.rating.model import CHANCE_LIKED, RATING
from starcast_core.serving.engine import Engine
from starcast_core.serving.lists.items import Listed, reasons_of
from starcast_core.serving.lists.making import ListMaker
from starcast_core.serving.profiles import UserProfile, raters_of
from starcast_core.serving.requests import ListRequest
from starcast_core.serving.sides import Sides
from starcast_training.compute.cluster import Threads
from starcast_training.ingest.reading.pairs import Pairs

_PREDICTIONS_AT_ONCE = 100_000
_ITEMS_AT_ONCE = 10_000
"""Rows in each table that is yielded, so that a large output needs little memory."""

_PAIRS_LOOKED_UP = 200

_USERS_AT_ONCE = 256
"""Whose lists one thread makes in one call, which does not hold the GIL."""

_OUR_COLUMNS = {
    "user_id",
    "rank",
    "score",
    "rating",
    "chance_liked",
    "because",
    "because_ids",
    "list_id",
}
_TEXTS = pa.list_(pa.string())
_ARROW_TYPES = {
    "number": pa.float64(),
    "flag": pa.bool_(),
    "labels": _TEXTS,
    "vector": pa.list_(pa.float64()),
}


def predictions(sides: Sides, pairs: Pairs, model: str | None) -> Iterator[pa.Table]:
    """Yield tables of `user_id, movie_id, rating, low, high, chance_liked`, in the pairs' order."""
    user_ids = pairs.users.texts.to_numpy(zero_copy_only=False)
    movie_ids, lookups = pairs.movies.texts.to_pylist(), []
    for engine, positions in sides.divide(user_ids.tolist(), model).items():
        is_own, run = np.zeros(len(user_ids), np.bool_), engine.run
        is_own[positions] = True
        rows = run.users.rows(user_ids.tolist()), run.catalogue.vocabulary.rows(movie_ids)
        lookups.append((engine, is_own, *rows))
    for start in range(0, len(pairs.times), _PREDICTIONS_AT_ONCE):
        block = slice(start, start + _PREDICTIONS_AT_ONCE)
        users, movies = pairs.users.codes[block], pairs.movies.codes[block]
        answers = np.empty((len(users), 4))
        for engine, is_own, user_rows, movie_rows in lookups:
            at = is_own[users]
            asked = user_rows[users[at]], movie_rows[movies[at]], pairs.times[block][at]
            answers[at], _ = engine.predict_rows(user_ids[users[at]].tolist(), *asked, model)
        ids = pairs.users.texts.take(users), pairs.movies.texts.take(movies)
        names = ["user_id", "movie_id", "rating", "low", "high", "chance_liked"]
        yield pa.table([*ids, *map(_column, answers.T)], names)


def caution_for(engine: Engine, pairs: Pairs) -> str | None:
    """What to tell someone who seems about to measure the served fit on ratings that it saw."""
    if not pairs.has_ratings:
        return None
    sample, run = slice(None, None, len(pairs) // _PAIRS_LOOKED_UP + 1), engine.run
    user_ids, movie_ids = (
        own.texts.take(own.codes[sample]).to_pylist() for own in (pairs.users, pairs.movies)
    )
    rows = zip(run.users.rows(user_ids), run.catalogue.vocabulary.rows(movie_ids), strict=True)
    if 2 * sum(movie in run.histories[user].movies for user, movie in rows) <= len(user_ids):
        return None
    return (
        "The served fit has seen most of these ratings, so its error on them is too good to be "
        "true. For honest predictions, use `evaluate` or `train --predictions FILE`; in Python, "
        "evaluate() or held_out_predictions()."
    )


def lists(
    sides: Sides,
    request: ListRequest,
    user_ids: Sequence[str] | None = None,
    progress: Progress = quietly,
    list_ids: bool = False,
) -> Iterator[pa.Table]:
    """Yield one table or more of these users' lists, by default everyone's.

    The columns are `user_id, rank, movie_id, score, rating, chance_liked`, then `_descriptions`.
    With `list_ids`, each list has a `list_id` too, and counts as served.
    """
    makers = {own: _TableMaker(own, request) for own in dict.fromkeys([sides.active, sides.tried])}
    if user_ids is None:
        user_ids = [*dict.fromkeys(id_ for engine in makers for id_ in engine.users.ids())]

    def table_of(block: Sequence[str]) -> pa.Table:
        tables, owners = [], []
        for engine, positions in sides.divide(block).items():
            own = [block[at] for at in positions]
            table, numbers = makers[engine].table_of(own)
            if list_ids:
                ids = pa.array([sides.count_list(engine, id_) for id_ in own], pa.string())
                table = table.append_column("list_id", ids.take(numbers))
            tables.append(table)
            owners.append(np.array(positions)[numbers])
        if len(tables) == 1:
            return tables[0]
        return pa.concat_tables(tables).take(np.concatenate(owners).argsort(kind="stable"))

    size = min(_ITEMS_AT_ONCE // request.n + 1, _USERS_AT_ONCE)
    blocks = [user_ids[at : at + size] for at in range(0, max(len(user_ids), 1), size)]
    for done, table in enumerate(Threads().map(table_of, blocks)):
        progress("Making lists", done * size, len(user_ids))
        yield table


class _TableMaker:
    """Makes one run's lists for one request, as a table."""

    def __init__(self, engine: Engine, request: ListRequest) -> None:
        self._engine, self._maker = engine, engine.list_maker(request)
        fitted = engine.run.catalogue.vocabulary.ids.tolist()
        self._movie_ids = pa.array([*fitted, *self._maker.catalogue.added], pa.string())

    def table_of(self, user_ids: Sequence[str]) -> tuple[pa.Table, Ints]:
        """These users' lists, and for each row of the table its user's position among them."""
        engine, maker, catalogue = self._engine, self._maker, self._maker.catalogue
        viewers = [engine.viewer(catalogue, user_id) for user_id in user_ids]
        made = maker.lists_for(viewers)
        rows = np.concatenate([NO_ROWS, *(own.rows for own in made)])
        lengths = [len(own.rows) for own in made]
        owners = np.arange(len(made)).repeat(lengths)
        profiles = [viewer.profile for viewer in viewers]
        answers = _answers(engine, profiles, owners, catalogue.fitted_rows(rows))
        columns = {
            "user_id": pa.array(user_ids, pa.string()).take(owners),
            "rank": maker.request.offset + 1 + np.arange(len(rows)) - starts_of(lengths)[owners],
            "movie_id": self._movie_ids.take(rows),
            "score": np.concatenate([np.empty(0), *(own.scores for own in made)]),
            "rating": _column(answers[:, RATING]),
            "chance_liked": _column(answers[:, CHANCE_LIKED]),
        }
        return pa.table(columns | _descriptions(maker, made, rows)), owners


def note_on_strangers(engine: Engine, user_ids: Sequence[str]) -> str | None:
    """What to tell someone who asks for the lists of users of whom nothing is known."""
    strangers = [id_ for id_ in user_ids if not engine.users.profile(id_).is_known()]
    if not strangers:
        return None
    return (
        f"{len(strangers):,} of {len(user_ids):,} users, such as {strangers[0][:50]!r}, have no "
        "rating or event, and so get what is popular."
    )


def _descriptions(maker: ListMaker, made: Sequence[Listed], rows: Ints) -> dict[str, pa.Array]:
    """With `fields` or `explain`: the `title`, each field, and `because` and `because_ids`.

    A field that has the name of another column gets `attribute_` in front.
    """
    if not (maker.fields or maker.request.explain):
        return {}
    distinct, positions = np.unique(rows, return_inverse=True)
    titles = [maker.catalogue.summary(row)["title"] for row in distinct.tolist()]
    columns = {"title": pa.array(titles, pa.string()).take(positions)}
    if maker.fields:
        values = [maker.fields.of(row) for row in distinct.tolist()]
        for name, kind in maker.fields.kinds.items():
            column = _attribute_column([own[name] for own in values], kind).take(positions)
            columns[f"attribute_{name}" if name in _OUR_COLUMNS else name] = column
    if maker.request.explain:
        reasons = [own for listed in made for own in reasons_of(listed)]
        titled = [[one["title"] or one["movie_id"] for one in own] for own in reasons]
        columns["because"] = pa.array(titled, _TEXTS)
        columns["because_ids"] = pa.array([[r["movie_id"] for r in own] for own in reasons], _TEXTS)
    return columns


def _attribute_column(values: list[Value], kind: AttributeType) -> pa.Array:
    """A value that is left from when the attribute had another type is null."""
    values = [own if own is not None and fits(own, kind) else None for own in values]
    if kind == "number":
        values = [None if own is None else float(own) for own in values]
    return pa.array(values, _ARROW_TYPES.get(kind, pa.string()))


def _answers(engine: Engine, profiles: list[UserProfile], owners: Ints, movies: Ints) -> Floats:
    """`Model.answers` for each movie and `profiles[owner]`, or NaN if there is no model."""
    if not (name := engine.run.serving) or not len(movies):
        return np.full((len(movies), 4), np.nan)
    return engine.run.models[name].answers(raters_of(profiles, owners, name), movies, NO_TIME)


def _column(values: Floats) -> pa.Array:
    """With null for NaN."""
    return pa.array(values, mask=np.isnan(values))
