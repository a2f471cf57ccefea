"""The body of `GET /metrics/online`. Those of past trials are stored, so a field may not go."""

from typing import Literal, TypedDict

Verdict = Literal["too early", "better", "worse", "no difference", "unreliable"]


class RunFigures(TypedDict):
    """What one run served, and what came of it.

    `events` counts, by kind, those that carried the id of one of its lists, and `rates` gives them
    per list. A rating is of the kind `rated`, and perhaps `liked` too. `live_rmse` is over the
    `live_ratings`: all that its users posted, each against what it had just predicted.
    """

    run: int
    lists: int
    users: int
    events: dict[str, int]
    rates: dict[str, float]
    live_ratings: int
    live_rmse: float | None


class TrialComparison(TypedDict):
    """Events per user on each side. `difference` is the tried run's less the active one's.

    `lift` is that as a share of the active run's. The 95% `interval` of the difference holds at
    every look, and is null until there is enough to go by.
    """

    active_per_user: float
    tried_per_user: float
    difference: float
    lift: float | None
    interval: list[float] | None


class TrialReport(TrialComparison):
    """`run` against `active_run`, by the kinds of event in `goal`, or by all signs of interest.

    The `verdict` is on `run`, and `summary` puts it in words. `sides` has the two runs' figures in
    this trial alone, the active one's first, and `kinds` compares them by each kind of event.
    """

    run: int
    active_run: int
    share: float
    observed_share: float | None
    goal: list[str]
    started: int
    ended: int | None
    verdict: Verdict
    summary: str
    warnings: list[str]
    sides: list[RunFigures]
    kinds: dict[str, TrialComparison]


class OnlineReport(TypedDict):
    """The kept `runs` and the `past_trials` are newest first. `trial` is null if none is on."""

    runs: list[RunFigures]
    trial: TrialReport | None
    past_trials: list[TrialReport]
