"""The Python API: all that the command and the service do, with no server."""

import shutil
import tempfile
import time
import warnings
import weakref
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from starcast import analysis, files, mail, outputs, training
from starcast.arguments import (
    ACTIVATION,
    EVENTS,
    MOVIES,
    PAIR,
    POSTED,
    AnyId,
    AnyPath,
    Source,
    checked,
    id_of,
    plain,
    validated,
)
from starcast_core.data.scale import Scale
from starcast_core.errors import InputError
from starcast_core.files import replacing
from starcast_core.maintenance import backup, pruning
from starcast_core.online import trials
from starcast_core.online.report import OnlineReport, TrialReport
from starcast_core.options import (
    DEFAULT_KEEP,
    DEFAULT_M,
    DEFAULT_N,
    DEFAULT_SHARE,
    Activation,
    ReadOptions,
    TrainOptions,
    TrialOptions,
)
from starcast_core.progress import Progress, quietly
from starcast_core.ranking.report import RankingReport
from starcast_core.rating.report import RmseReport
from starcast_core.runs import registry
from starcast_core.runs.registry import RunSummary
from starcast_core.serving import answers, browsing, requests
from starcast_core.serving.engine import Engine
from starcast_core.serving.follower import Follower
from starcast_core.serving.sides import Sides
from starcast_core.store import Store, movies, ratings, users

if TYPE_CHECKING:
    import pyarrow as pa
    from pandas import DataFrame

    from starcast_training.analysis.factors import Factors
    from starcast_training.analysis.result import Evaluation
    from starcast_training.evaluation.held_out import HeldOutPredictions
    from starcast_training.ingest.summary import ImportSummary

_MAX_STALENESS = 0.2
"""Seconds for which other processes' writes may go unseen, as on the service's workers."""


class Starcast:
    """A store and its active run. `db` is a URL or a SQLite file; with none, it is temporary."""

    def __init__(self, db: AnyPath | None = None) -> None:
        folder = None if db else tempfile.mkdtemp(prefix="starcast-")
        self.store = Store(str(db or Path(str(folder), "starcast.db")))
        self._follower, self._refreshed = Follower(self.store), -_MAX_STALENESS
        self.held_out: HeldOutPredictions | None = None
        """Of the last `train`. It is internal: use `held_out_predictions`."""
        self._close = weakref.finalize(self, _clean_up, self._follower, folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store, and delete it if it is temporary."""
        self._close()

    def import_ratings(self, source: Source, **options: Any) -> ImportSummary:
        """Add ratings, all or none, and perhaps `movies=` and `users=` with them.

        The options are those of `starcast import`: `scale=(low, high)`, `overwrite`, `dry_run` and
        so on, and the fields of `ImportOptions`. Bad rows are refused, unless `bad_rows` names a
        file to write them to.
        """
        return self._import(source, **options)

    def import_events(self, source: Source, **options: Any) -> ImportSummary:
        """`import_ratings`, for events. `event=` names their kind, if no column does."""
        return self._import(source, is_of_events=True, **options)

    def import_movies(self, source: Source, **options: Any) -> ImportSummary:
        """Add or update movies. Fields that the source leaves out keep their values."""
        return self._import(None, movies=source, **options)

    def import_users(self, source: Source, **options: Any) -> ImportSummary:
        """`import_movies`, for users and their attributes."""
        return self._import(None, users=source, **options)

    def set_scale(
        self, low: float, high: float, *, replace_sample: bool = False, dry_run: bool = False
    ) -> None:
        """Set any scale that holds the stored ratings. A new store can then be fed by `rate`."""
        from starcast_training.ingest.importing import set_scale

        scale = Scale(float(low), float(high))
        set_scale(self.store, scale, replace_sample=replace_sample, dry_run=dry_run)

    def train(
        self,
        *,
        test: Source | None = None,
        reading: ReadOptions | None = None,
        ray: str | None = None,
        keep: int = DEFAULT_KEEP,
        activate: Activation = "checked",
        progress: Progress = quietly,
        **options: Any,
    ) -> RmseReport:
        """Tune, evaluate, refit on everything, save the run, and activate it as `activate` says.

        `options` are the fields of `TrainOptions`: `preset`, `models`, `seed` and so on. Raises
        HeldBackError if the run was saved, and failed a check.
        """
        with checked():
            activate = ACTIVATION.validate_python(activate)
        job = training.Job(validated(TrainOptions, **options), test, reading, ray, keep, activate)
        job.check()
        self.held_out = None
        number, self.held_out = training.train_now(self.store, job, progress)
        self._refreshed = -_MAX_STALENESS
        return self.rmse(number)

    def held_out_predictions(self) -> DataFrame:
        """The ratings on which this object's last `train` was measured, with each model's
        predictions by a fit that had not seen them."""
        if self.held_out is None:
            raise InputError(
                "Held-out predictions are not stored, so they come only after this object has "
                "trained on ratings. evaluate().predictions makes them again."
            )
        return self.held_out.table().to_pandas()

    def evaluate(self, **options: Any) -> Evaluation:
        """Compare models on held-out data, and save no run.

        `options` are the fields of `EvaluateOptions`, such as `folds`, `split` and `k`; `test`,
        `reading`, `ray` and `progress`, as in `train`; and `own_models`, a dict from a name to an
        object with `fit(ratings)` and `predict(pairs)`.
        """
        return analysis.evaluate(self.store, **options)

    def factors(self, model: str | None = None) -> Factors:
        """The biases and factors of `users` and `movies`, in that model or the one being served."""
        from starcast_training.analysis.factors import factors_of

        return factors_of(self.engine, model)

    def rmse(self, run: int | None = None) -> RmseReport:
        """The rating models' errors in that run, or by default the active one."""
        return RmseReport.model_validate(registry.report_of(self.store, "rmse", run))

    def ranking(self, run: int | None = None) -> RankingReport:
        """The quality of lists in that run, or by default the active one."""
        return RankingReport.model_validate(registry.report_of(self.store, "ranking", run))

    def predict(
        self,
        user_id: AnyId,
        movie_id: AnyId,
        timestamp: float | str | date | None = None,
        model: str | None = None,
    ) -> answers.Prediction:
        """One rating, its 90% interval and its `chance_liked`, by that model or the served one."""
        pair = {"user_id": user_id, "movie_id": movie_id, "timestamp": timestamp}
        with checked():
            return self.sides.predict(PAIR.validate_python(plain(pair)), model)

    def predict_many(self, pairs: Source, model: str | None = None, **reading: Any) -> pa.Table:
        """A table of `user_id, movie_id, rating, low, high, chance_liked`, in the pairs' order.

        `reading` takes the fields of `ReadOptions`. The table's `.to_pandas()` makes a frame.
        """
        import pyarrow as pa

        from starcast_training import batch
        from starcast_training.ingest.reading.pairs import read_pairs

        read = read_pairs(pairs, validated(ReadOptions, **reading))
        if caution := batch.caution_for(self.engine, read):
            warnings.warn(caution, stacklevel=2)
        return pa.concat_tables(batch.predictions(self.sides, read, model))

    def recommend(
        self, user_id: AnyId, n: int = DEFAULT_N, **options: Any
    ) -> answers.Recommendations:
        """A user's list. `options` are the fields of `ListRequest`, such as `where`."""
        return self.sides.recommend(id_of(user_id), validated(requests.ListRequest, n=n, **options))

    def recommend_for(
        self, ratings: Mapping[AnyId, float] | None = None, n: int = DEFAULT_N, **options: Any
    ) -> answers.Recommendations:
        """A list for a visitor's ratings, `events=` or `attributes=`. It stores nothing."""
        request = validated(requests.VisitorRequest, n=n, ratings=_listed(ratings), **options)
        return self.sides.recommend_to_visitor(request)

    def page(self, user_id: AnyId, rows: Iterable[Mapping[str, Any]]) -> answers.Page:
        """A user's lists, each from a dict of `recommend`'s options. No movie is in two."""
        return self.sides.page(id_of(user_id), validated(requests.PageRequest, rows=[*rows]).rows)

    def page_for(
        self, ratings: Mapping[AnyId, float] | None = None, **options: Any
    ) -> answers.Page:
        """`page` for a visitor's ratings, `events=` or `attributes=`. It needs `rows=`."""
        request = validated(requests.VisitorPageRequest, ratings=_listed(ratings), **options)
        return self.sides.page_for_visitor(request, request.rows)

    def recommend_all(
        self,
        n: int | None = None,
        *,
        users: Source | None = None,
        rules: AnyPath | Mapping[str, Any] | None = None,
        list_ids: bool = False,
        **options: Any,
    ) -> pa.Table:
        """A table of `user_id, rank, movie_id, score, rating, chance_liked`, for every user.

        `users` is a list of ids, or a source that has a column of them. `recommend`'s options may
        come in `rules`, a dict or a JSON file. `fields` and `explain` add columns, and the title.
        `list_ids` adds each list's id, and counts it as served.
        """
        import pyarrow as pa

        from starcast_training import batch

        request = mail.request_of(rules, options if n is None else options | {"n": n})
        user_ids = None if users is None else mail.user_ids_of(users)
        return pa.concat_tables(batch.lists(self.sides, request, user_ids, list_ids=list_ids))

    def rate(
        self,
        user_id: AnyId,
        movie_id: AnyId,
        rating: float,
        timestamp: float | str | date | None = None,
        list_id: str | None = None,
    ) -> bool:
        """Store a rating, which counts at once. False if the store has a later one."""
        given = {"user_id": user_id, "movie_id": movie_id, "rating": rating, "timestamp": timestamp}
        return self.rate_many([given | {"list_id": list_id}])[0]

    def rate_many(self, given: Iterable[Mapping[str, Any]]) -> list[bool]:
        """`rate` for dicts of `user_id`, `movie_id`, `rating`, and perhaps the other two.

        If any is not valid, none is stored.
        """
        with checked():
            new = [ratings.NewRating(**each) for each in POSTED.validate_python(plain(list(given)))]
        return self._follower.rate(new)[0]

    def ratings(self, user_id: AnyId) -> list[answers.UserRating]:
        """All that a user has rated, latest first."""
        return browsing.ratings_of(self._refreshed_follower(), id_of(user_id))["ratings"]

    def undo(self, user_id: AnyId, movie_id: AnyId) -> None:
        """Take one rating back. Importing an older file does not restore it."""
        ratings.undo(self.store, id_of(user_id), id_of(movie_id))
        self._follower.catch_up()

    def record(self, user_id: AnyId, movie_id: AnyId, event: str, **more: Any) -> None:
        """Store an event, which counts at once. It may have a `timestamp`, `value`, `list_id`."""
        self.record_many([{"user_id": user_id, "movie_id": movie_id, "event": event, **more}])

    def record_many(self, given: Iterable[Mapping[str, Any]]) -> int:
        """`record` for dicts of those fields, all or none. Return how many events they make."""
        with checked():
            new = EVENTS.validate_python(plain(list(given)))
        return self._follower.record([new])[0]

    def events(self, user_id: AnyId, **page: int) -> list[answers.UserEvent]:
        """A user's latest `n` events, after skipping `offset`."""
        request = validated(requests.EventsPage, **page)
        return browsing.events_of(self._refreshed_follower(), id_of(user_id), request)["events"]

    def prune_events(self, days: float, kinds: Iterable[str] = (), dry_run: bool = False) -> int:
        """Delete events from before the last `days`, and count them: see `pruning.prune_events`."""
        asked = validated(TrainOptions, days=days, goal=kinds)
        return pruning.prune_events(self.store, days, asked.goal, dry_run)

    def user(self, user_id: AnyId) -> answers.User:
        """A user's attributes."""
        return {
            "user_id": id_of(user_id),
            "attributes": users.attributes_of(self.store, id_of(user_id)),
        }

    def put_user(self, user_id: AnyId, attributes: Mapping[str, Any]) -> answers.User:
        """Set some attributes of a user. None removes one."""
        edit = validated(requests.UserEdit, attributes=attributes)
        stored = users.put(self.store, id_of(user_id), edit.attributes)
        self._follower.catch_up()
        return {"user_id": id_of(user_id), "attributes": stored}

    def erase(self, user_id: AnyId) -> int:
        """Erase a user from the store and every kept run. Count their ratings and events."""
        self.held_out = None
        return self._follower.erase(id_of(user_id))

    def movie(self, movie_id: AnyId) -> answers.WholeMovie:
        """One movie, even if it is hidden."""
        return browsing.movie(self.engine, id_of(movie_id))

    def put_movie(self, movie_id: AnyId, **fields: Any) -> answers.WholeMovie:
        """Add, edit or hide a movie: `title`, `year`, `genres`, `hidden`, `attributes`."""
        edits = validated(requests.MovieEdit, **fields).fields()
        stored = movies.put(self.store, id_of(movie_id), edits)
        self._follower.catch_up()
        return browsing.details_as_stored(self._follower, stored)

    def put_movies(self, given: Iterable[Mapping[str, Any]]) -> None:
        """`put_movie` for dicts of `movie_id` and those fields, all or none."""
        with checked():
            posted = MOVIES.validate_python(plain(list(given)))
        movies.put_many(self.store, requests.edits_of(posted))
        self._follower.catch_up()

    def search(self, q: str, n: int = DEFAULT_N, **filters: Any) -> list[answers.ScoredMovie]:
        """Movies by title. `filters` are the fields of `Filter`, such as `genre`."""
        request = validated(requests.SearchRequest, q=q, n=n, **filters)
        return browsing.search(self.engine, request)["items"]

    def similar(
        self, movie_id: AnyId, n: int = DEFAULT_N, **filters: Any
    ) -> list[answers.ScoredMovie]:
        """Movies that the same people like as this one."""
        request = validated(requests.Filter, n=n, **filters)
        return browsing.similar(self.engine, id_of(movie_id), request)["items"]

    def chart(
        self, n: int = DEFAULT_N, m: float | None = None, **filters: Any
    ) -> list[answers.ScoredMovie]:
        """The best movies by their mean rating, with `m` average ratings added to each."""
        request = validated(requests.ChartRequest, n=n, m=m, **filters)
        return browsing.chart(self.engine, request)["items"]

    def trending(self, n: int = DEFAULT_N, **filters: Any) -> list[answers.ScoredMovie]:
        """The movies that the most users have turned to in the last few days."""
        return browsing.trending(self.engine, validated(requests.Filter, n=n, **filters))["items"]

    def runs(self) -> list[RunSummary]:
        """The kept runs, newest first."""
        return registry.summaries(self.store)

    def activate(self, run: int) -> TrialReport | None:
        """Serve this run to all from now on. That ends any trial, whose report is returned."""
        self._follower.counter.save()
        ended = trials.activate(self.store, run)
        self._refreshed = -_MAX_STALENESS
        return ended

    def try_run(self, run: int, share: float = DEFAULT_SHARE, goal: Iterable[str] = ()) -> None:
        """Serve this run to a share of the users, beside the active one.

        `goal` has the kinds of event that decide the trial: by default, all signs of interest.
        """
        trials.start(self.store, run, validated(TrialOptions, share=share, goal=goal))
        self._refreshed = -_MAX_STALENESS

    def stop_trial(self) -> TrialReport | None:
        """End the trial, and return its report. None if no trial was on."""
        self._follower.counter.save()
        ended = trials.stop(self.store)
        self._refreshed = -_MAX_STALENESS
        return ended

    def online(self) -> OnlineReport:
        """What each run's lists have earned with real users, and the verdicts of trials."""
        self._follower.counter.save()
        return trials.report(self.store)

    def prune(self, keep: int = DEFAULT_KEEP) -> list[int]:
        """Delete old runs, as `train` does: see `registry.prune`. Return the ids deleted."""
        return registry.prune(self.store, keep)

    def export(
        self,
        path: AnyPath | None = None,
        movies: AnyPath | None = None,
        events: AnyPath | None = None,
        users: AnyPath | None = None,
    ) -> int:
        """Write any of these as CSV or Parquet. `path` is for the ratings, which it counts."""
        paths = {"ratings": path, "movies": movies, "events": events, "users": users}
        return files.export(self.store, paths).get("ratings", 0)

    def report(self, path: AnyPath, m: float = DEFAULT_M) -> None:
        """Write the analysis of the active run as one HTML file."""
        from starcast_service import analysis, pages

        page = pages.report(analysis.gather(self._refreshed_follower(), m))
        with replacing(outputs.for_result(self.store, Path(path))) as file:
            file.write(page.encode())

    def backup(self, path: AnyPath) -> None:
        """Copy a SQLite store to one file, while it is in use."""
        backup.back_up(self.store, Path(path))

    @property
    def engine(self) -> Engine:
        """The engine of the active run. It is internal, and may change."""
        return self._refreshed_follower().engine

    @property
    def sides(self) -> Sides:
        """What gives each user the answers of their own run. It is internal too."""
        return self._refreshed_follower().sides

    def _import(self, source: Source | None, **options: Any) -> ImportSummary:
        summary = files.import_(self.store, source, **options)
        self._refreshed = -_MAX_STALENESS
        return summary

    def _refreshed_follower(self) -> Follower:
        if time.monotonic() - self._refreshed > _MAX_STALENESS:
            self._follower.refresh()
            self._refreshed = time.monotonic()
        return self._follower


def _listed(ratings: Mapping[AnyId, float] | None) -> list[dict[str, Any]]:
    rated = () if ratings is None else ratings.items()
    return [{"movie_id": movie, "rating": rating} for movie, rating in rated]


def _clean_up(follower: Follower, folder: str | None) -> None:
    follower.counter.close()
    follower.store.close()
    if folder:
        shutil.rmtree(folder, ignore_errors=True)
