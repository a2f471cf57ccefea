"""Runs and their reports, as the command prints them."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from starcast.cli.shared import out
from starcast_core.rating.report import RmseReport
from starcast_core.runs.registry import NO_RUN
from starcast_core.store import training, trials
from starcast_core.text_table import tabulate

if TYPE_CHECKING:
    from starcast.api import Starcast


def show_run(starcast: Starcast, run: int | None = None) -> None:
    """Print the reports of that run, or of the active one, and whether it is being served."""
    rmse = starcast.rmse(run)
    out.print(f"{rmse}\n\n{starcast.ranking(rmse.run)}\n")
    for info, active, *_ in starcast.runs():
        if info.id == rmse.run and active:
            out.print(f"Run {info.id} is active, and serves {rmse.serving or 'lists'}.")
        elif info.id == rmse.run and not info.held_back:
            with starcast.store.reading() as connection:
                trial = trials.present(connection)
            why = f", and no run is activated while run {trial.run_id} is on trial" if trial else ""
            out.print(
                f"Run {info.id} is saved{why}. To serve it: `starcast runs activate {info.id}`."
            )


def show_runs(starcast: Starcast) -> None:
    """Print the table of `runs list`, why any were held back, and why the last job failed."""
    kept, rows = starcast.runs(), []
    with starcast.store.reading() as connection:
        trial, last = trials.present(connection), training.read_status(connection).last
    for info, active, report, _ in kept:
        cells = ["", "damaged", ""]
        if report:
            rmse = RmseReport.model_validate(report)
            error, name = rmse.serving and rmse[rmse.serving].rmse, rmse.serving or "lists"
            cells = [f"{rmse.protocol.ratings:,}", name, f"{error:.4f}" if error else "-"]
        status = "active" if active else "held back" * bool(info.held_back)
        status = "on trial" if trial and trial.run_id == info.id else status
        rows.append([str(info.id), status, utc(info.created), *cells, f"{info.size / 1e6:.1f}"])
    header = "Run", "", "Trained (UTC)", "Ratings", "Serves", "RMSE", "MB"
    out.print(tabulate(header, rows) if rows else NO_RUN)
    for info, *_ in kept:
        if info.held_back:
            out.print(f"\nRun {info.id} was held back. {info.held_back}")
    if last and last.result == "failed":
        out.print(f"\nThe last job failed, at {utc(last.ended)} UTC. {last.message}")


def utc(timestamp: float) -> str:
    """A time to the minute, in UTC."""
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M}"
