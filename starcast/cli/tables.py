"""Runs and their reports, as the command prints them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from starcast.cli.shared import out
from starcast_core.rating.report import RmseReport
from starcast_core.runs.registry import NO_RUN, RunSummary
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
            out.print(f"Run {info.id} is saved. To serve it: `starcast runs activate {info.id}`.")


def show_runs(kept: Sequence[RunSummary]) -> None:
    """Print the table of `runs list`, and why any were held back."""
    rows = []
    for info, active, report, _ in kept:
        created = f"{datetime.fromtimestamp(info.created, UTC):%Y-%m-%d %H:%M}"
        cells = ["", "damaged", ""]
        if report:
            rmse = RmseReport.model_validate(report)
            error, name = rmse.serving and rmse[rmse.serving].rmse, rmse.serving or "lists"
            cells = [f"{rmse.protocol.ratings:,}", name, f"{error:.4f}" if error else "-"]
        status = "active" if active else "held back" * bool(info.held_back)
        rows.append([str(info.id), status, created, *cells, f"{info.size / 1e6:.1f}"])
    header = "Run", "", "Trained (UTC)", "Ratings", "Serves", "RMSE", "MB"
    out.print(tabulate(header, rows) if rows else NO_RUN)
    for info, *_ in kept:
        if info.held_back:
            out.print(f"\nRun {info.id} was held back. {info.held_back}")
