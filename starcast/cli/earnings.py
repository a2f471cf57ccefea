"""What lists earn, and trials, as the command prints them."""

from collections import Counter

from starcast.cli.shared import out
from starcast.cli.tables import utc
from starcast_core.online.report import OnlineReport, RunFigures, TrialComparison, TrialReport
from starcast_core.runs.registry import NO_RUN
from starcast_core.text_table import tabulate

_KINDS_SHOWN = 8
"""The most common kinds of event get a column each."""


def show_online(report: OnlineReport) -> None:
    """Print each run's figures, and then the present trial, or else the last."""
    if not report["runs"]:
        return out.print(NO_RUN)
    out.print(_table_of_runs(report["runs"]))
    if any(run["events"] for run in report["runs"]):
        out.print("Each kind of event is given per 100 lists.")
    else:
        out.print("No event or rating has come back with a list_id yet.")
    if trial := report["trial"] or next(iter(report["past_trials"]), None):
        out.print()
        show_trial(trial)
    return None


def show_trial(trial: TrialReport) -> None:
    """Print a trial's verdict, its warnings, and each kind of event per user."""
    span = f"since {utc(trial['started'])}"
    if trial["ended"]:
        span = f"from {utc(trial['started'])} to {utc(trial['ended'])}"
    active, tried = trial["sides"]
    out.print(
        f"Trial of run {tried['run']} on {100 * trial['share']:g}% of the users, {span} UTC: "
        f"{tried['users']:,} users, against {active['users']:,} of run {active['run']}."
    )
    out.print(trial["summary"])
    for warning in trial["warnings"]:
        out.print(f"Warning: {warning}")
    if trial["kinds"]:
        runs = f"Run {active['run']}", f"Run {tried['run']}"
        header = "Per user", *runs, "Lift", "Difference", "From", "To"
        rows = [[kind, *_cells(comparison)] for kind, comparison in trial["kinds"].items()]
        out.print(f"\n{tabulate(header, rows)}\n")


def _table_of_runs(runs: list[RunFigures]) -> str:
    totals = sum((Counter(run["events"]) for run in runs), Counter[str]())
    kinds = [kind for kind, _ in totals.most_common(_KINDS_SHOWN)]
    rows = [
        [
            str(run["run"]),
            f"{run['lists']:,}",
            f"{run['users']:,}",
            *(f"{100 * run['rates'].get(kind, 0):.2f}" if run["lists"] else "-" for kind in kinds),
            "-" if run["live_rmse"] is None else f"{run['live_rmse']:.4f}",
        ]
        for run in runs
    ]
    return tabulate(("Run", "Lists", "Users", *kinds, "Live RMSE"), rows)


def _cells(comparison: TrialComparison) -> list[str]:
    lift, interval = comparison["lift"], comparison["interval"]
    return [
        f"{comparison['active_per_user']:.4f}",
        f"{comparison['tried_per_user']:.4f}",
        "-" if lift is None else f"{lift:+.1%}",
        f"{comparison['difference']:+.4f}",
        *([f"{end:+.4f}" for end in interval] if interval else ["-", "-"]),
    ]
