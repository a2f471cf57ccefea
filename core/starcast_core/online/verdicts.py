"""Judging a trial: which run earns more from a user, and whether that can be trusted."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import sqlalchemy as sa

from starcast_core.data.events import DISLIKE, IMPRESSION, RATED
from starcast_core.data.user_sketch import UserSketch
from starcast_core.online import sequential
from starcast_core.online.figures import Counts
from starcast_core.online.report import TrialComparison, TrialReport, Verdict
from starcast_core.store import tables
from starcast_core.store.trials import Trial

NEGLIGIBLE_LIFT = 0.02
"""An interval within this share of the active run's rate, either way, is "no difference"."""

_NO_INTEREST = IMPRESSION, DISLIKE, RATED
"""With no goal, every other kind counts. A rating does if it is liked."""

_COLUMN = tables.trial_counts.c


def judge(connection: sa.Connection, trial: Trial, counts: Counts) -> TrialReport:
    """The report of the present trial, as it stands."""
    runs = trial.active_run_id, trial.run_id
    sides = [counts.figures(run, trial.id) for run in runs]
    users = {run: counts.served_by(run, trial.id).users for run in runs}
    overall = _compare(users, _histogram_of_goal(connection, trial.goal))
    histograms = _histograms_by_kind(connection)
    names = sorted({kind for side in sides for kind in side["events"]} - {IMPRESSION})
    kinds = {kind: _compare(users, histograms[kind]) for kind in names}
    n_users = sum(side["users"] for side in sides)
    report: TrialReport = {
        "run": trial.run_id,
        "active_run": trial.active_run_id,
        "share": trial.share,
        "observed_share": sides[1]["users"] / n_users if n_users else None,
        "goal": trial.goal,
        "started": trial.started,
        "ended": None,
        "verdict": "unreliable" if _is_uneven(users, trial) else _verdict(overall),
        "summary": "",
        "warnings": [],
        **overall,
        "sides": sides,
        "kinds": kinds,
    }
    report["summary"], report["warnings"] = _summary(report), [*_warnings(report)]
    return report


def _histogram_of_goal(connection: sa.Connection, goal: Sequence[str]) -> Sequence[Sequence[int]]:
    """Rows of a run, a number of goal events, and how many of the run's users have so many."""
    is_goal = _COLUMN.event.in_(goal) if goal else _COLUMN.event.not_in(_NO_INTEREST)
    total = sa.cast(sa.func.sum(_COLUMN["count"]), sa.BigInteger).label("total")
    by_user = sa.select(_COLUMN.run_id, total).where(is_goal)
    totals = by_user.group_by(_COLUMN.user_id, _COLUMN.run_id).subquery()
    return connection.execute(sa.select(*totals.c, sa.func.count()).group_by(*totals.c)).all()


def _histograms_by_kind(connection: sa.Connection) -> dict[str, list[Sequence[int]]]:
    """The same rows, for each kind of event alone."""
    columns = _COLUMN.event, _COLUMN.run_id, _COLUMN["count"]
    histograms: dict[str, list[Sequence[int]]] = defaultdict(list)
    for kind, *row in connection.execute(sa.select(*columns, sa.func.count()).group_by(*columns)):
        histograms[kind].append(row)
    return histograms


def _compare(users: dict[int, UserSketch], histogram: Iterable[Sequence[int]]) -> TrialComparison:
    """`users` has each side's by its run, the active one's first."""
    rows = np.array([tuple(row) for row in histogram], np.int64).reshape(-1, 3)
    sides = []
    for run, own in users.items():
        _, counts, n_users = rows[rows[:, 0] == run].T
        sides.append(sequential.Outcomes(own.count(), counts, n_users, own.relative_variance()))
    active, tried, margin = sequential.compare(*sides)
    difference = tried - active
    return {
        "active_per_user": active,
        "tried_per_user": tried,
        "difference": difference,
        "lift": difference / active if active else None,
        "interval": [difference - margin, difference + margin] if math.isfinite(margin) else None,
    }


def _is_uneven(users: dict[int, UserSketch], trial: Trial) -> bool:
    """Below the lower ceiling, the two sketches are one uniform sample of all users."""
    active, tried, share = users[trial.active_run_id], users[trial.run_id], trial.share
    ceiling = min(active.ceiling, tried.ceiling)
    return sequential.is_uneven(active.count_below(ceiling), tried.count_below(ceiling), share)


def _verdict(comparison: TrialComparison) -> Verdict:
    low, high = comparison["interval"] or (-math.inf, math.inf)
    if low > 0:
        return "better"
    if high < 0:
        return "worse"
    is_narrow = max(-low, high) < NEGLIGIBLE_LIFT * comparison["active_per_user"]
    return "no difference" if is_narrow else "too early"


def _summary(report: TrialReport) -> str:
    tried, active = f"run {report['run']}", f"run {report['active_run']}"
    opening = {
        "too early": f"It is too early to tell {tried} from {active}.",
        "better": f"Run {report['run']} is better than {active}.",
        "worse": f"Run {report['run']} is worse than {active}.",
        "no difference": f"Run {report['run']} is within {NEGLIGIBLE_LIFT:.0%} of {active}.",
        "unreliable": f"This trial cannot tell {tried} from {active}.",
    }[report["verdict"]]
    earned = f"events of {' or '.join(report['goal'])}" if report["goal"] else "signs of interest"
    if not any(side["users"] for side in report["sides"]):
        return f"{opening} No user has had a list yet."
    if not (report["active_per_user"] or report["tried_per_user"]):
        return f"{opening} No {earned} have come back with a list_id yet."
    if not report["interval"]:
        return f"{opening} There are too few users yet."
    low, high = report["interval"]
    lift = "" if report["lift"] is None else f" ({report['lift']:+.1%})"
    return (
        f"{opening} Its lists earn {report['tried_per_user']:.3g} {earned} per user, against "
        f"{report['active_per_user']:.3g}: a difference of {report['difference']:+.3g}{lift}, "
        f"with an interval of {low:+.3g} to {high:+.3g}."
    )


def _warnings(report: TrialReport) -> Iterator[str]:
    if report["verdict"] == "unreliable":
        yield (
            f"The split is not the share that was asked for: run {report['run']} has "
            f"{report['observed_share']:.1%} of the users, not {100 * report['share']:g}%. A "
            "server may have failed to load it (see /health/ready on each), or the site may show "
            "one user's lists to others. Mend that, stop the trial, and start it again."
        )
    if report["verdict"] in ("better", "no difference"):
        for kind, comparison in report["kinds"].items():
            if kind != RATED and _verdict(comparison) == ("better" if kind == DISLIKE else "worse"):
                change = "more" if kind == DISLIKE else "fewer"
                yield f"Run {report['run']} clearly earns {change} events of {kind}."
