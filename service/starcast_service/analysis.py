"""All that the dashboard and the report draw."""

from typing import Any

import numpy as np

from starcast_core.errors import UnavailableError
from starcast_core.runs import registry
from starcast_core.runs.run import Run
from starcast_core.serving.follower import Follower
from starcast_core.serving.lists.charts import weighted_rating
from starcast_service import matrix

Json = dict[str, Any]

_MAX_RUNS = 20
"""The newest runs, whose figures are charted."""

_BEST_YEARS = 3


def gather(follower: Follower, m: float) -> Json:
    """The body of `GET /analysis`: the served run's reports, and those of earlier runs.

    `m` is that of the weighted ratings by year. With no ratings, `data` is null.
    """
    cached = follower.require_served().cached
    try:
        kept = registry.summaries(follower.reachable_store())
    except UnavailableError:
        kept = [
            registry.RunSummary(cached.info, True, *map(cached.reports.get, ("rmse", "ranking")))
        ]
    return {
        "run": cached.info.id,
        "created": cached.info.created,
        "m": m,
        "data": _drawn(cached.reports["exploration"], cached.run, m)
        if cached.run.n_raters
        else None,
        "rmse": cached.reports["rmse"],
        "ranking": cached.reports["ranking"],
        "runs": [
            {"run": info.id, "created": info.created, "rmse": rmse, "ranking": ranking}
            for info, _, rmse, ranking in reversed(kept[:_MAX_RUNS])
            if rmse and info.was_active
        ],
    }


def _drawn(data: Json, run: Run, m: float) -> Json:
    """The exploration of the ratings, with what is worked out only when it is asked for."""
    return {
        **data,
        "leading": [_with_trends(genre, run.mean, m) for genre in data["leading"]],
        "pictured": matrix.picture(run, np.array(data["pictured"])),
    }


def _with_trends(genre: Json, mean: float, m: float) -> Json:
    """A genre's figures by year, plus weighted ratings, smoothed trends and its best years."""
    released, rated = dict(genre["released"]), dict(genre["rated"])
    counts, means = np.array(released["counts"], float), np.array(released["means"])
    released["weighted"] = weighted_rating(means * counts, counts, mean, m).tolist()
    for group in released, rated:
        names = group.keys() & {"counts", "means", "weighted"}
        group["trends"] = {name: _smooth(group["years"], group[name]) for name in sorted(names)}
    best = np.argsort(-np.array(released["weighted"]), kind="stable")[:_BEST_YEARS]
    return {
        **genre,
        "released": released,
        "rated": rated,
        "best": [released["years"][at] for at in best],
    }


def _smooth(years: list[int], values: list[float]) -> list[float]:
    """A Gaussian moving average of the values, whose width is a fifteenth of the span of years."""
    if not years:
        return []
    apart = np.subtract.outer(years, years) / max((years[-1] - years[0]) / 15, 1)
    weights = np.exp(-0.5 * apart**2)
    smooth: list[float] = (weights @ values / weights.sum(axis=1)).round(4).tolist()
    return smooth
