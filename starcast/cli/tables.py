"""Results as the command prints them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from starcast.cli.shared import out
from starcast_core.rating.report import RmseReport
from starcast_core.runs.registry import NO_RUN, RunSummary
from starcast_core.text_table import tabulate

if TYPE_CHECKING:
    from starcast.api import Starcast
    from starcast_training.ingest.importing import ImportSummary


def show_run(starcast: "Starcast", run: int | None = None) -> None:
    """Print the reports of that run, or of the active one, and whether it is being served."""
    rmse = starcast.rmse(run)
    out.print(f"{rmse}\n\n{starcast.ranking(rmse.run)}\n")
    for info, active, *_ in starcast.runs():
        if info.id == rmse.run and active:
            out.print(f"Run {info.id} is active, and serves {rmse.serving}.")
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
            error = rmse[rmse.serving].rmse
            cells = [f"{rmse.protocol.ratings:,}", rmse.serving, f"{error:.4f}" if error else "-"]
        status = "active" if active else "held back" * bool(info.held_back)
        rows.append([str(info.id), status, created, *cells, f"{info.size / 1e6:.1f}"])
    header = "Run", "", "Trained (UTC)", "Ratings", "Serves", "RMSE", "MB"
    out.print(tabulate(header, rows) if rows else NO_RUN)
    for info, *_ in kept:
        if info.held_back:
            out.print(f"\nRun {info.id} was held back. {info.held_back}")


def show_import(summary: "ImportSummary", bad_rows: Path | None) -> None:
    """Print how a source was understood, and what became of its rows."""
    columns = ", ".join(f"{role} = {name}" for role, name in summary.columns.items())
    if summary.ignored_columns:
        columns += f"; not read: {', '.join(summary.ignored_columns)}"
    out.print(f"Columns: {columns}")
    if summary.dry_run:
        rows = [
            (user, movie, f"{rating:g}", _moment(at))
            for user, movie, rating, at in summary.first_rows
        ]
        out.print(f"\n{tabulate(('User', 'Movie', 'Rating', 'Time (UTC)'), rows)}\n")
    lines = {
        "Ratings": f"{summary.ratings:,}, of which {summary.dated:,} have a timestamp",
        "Users": f"{summary.users:,}",
        "Movies": f"{summary.movies:,}, of which {summary.without_metadata:,} have no metadata",
        "Catalogue": summary.described and f"{summary.described:,} movies described",
        "Scale": f"{summary.scale}, mean {summary.mean:.3f}",
        "Duplicates": f"{summary.duplicates:,}" + " (the later one won)" * bool(summary.duplicates),
        "Skipped": summary.skipped and f"{summary.skipped:,} bad rows, written to {bad_rows}",
        "Dates": summary.future and f"{summary.future:,} lay in the future, and were left empty",
        "Added": f"{summary.added:,}",
        "Changed": f"{summary.changed:,}",
        "Unchanged": f"{summary.unchanged:,}",
        "Superseded": summary.superseded and f"{summary.superseded:,}, by later ones in the store",
        "Left out": summary.erased and f"{summary.erased:,} ratings of users who were erased",
    }
    for name, text in lines.items():
        if text:
            out.print(f"{name + ':':<12}{text}")
    if summary.dry_run:
        out.print("This was a dry run: nothing was stored.")
    else:
        out.print("An import takes effect at the next `starcast train`.")


def _moment(timestamp: int | None) -> str:
    return (
        "" if timestamp is None else f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M:%S}"
    )
