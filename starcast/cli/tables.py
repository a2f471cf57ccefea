"""Results as the command prints them."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from starcast.cli.shared import out
from starcast_core.rating.report import RmseReport
from starcast_core.runs.registry import NO_RUN, RunSummary
from starcast_core.text_table import tabulate

if TYPE_CHECKING:
    from starcast.api import Starcast
    from starcast_training.ingest.importing import ImportSummary
    from starcast_training.ingest.reading.table import FileSummary

_MOST_COLUMNS = 40
"""Columns that a summary lists as not read."""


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


def show_import(summary: "ImportSummary") -> None:
    """Print how each file was understood, and what became of the rows."""
    for file in summary.files:
        _show_file(file, file.first_rows if summary.dry_run else file.first_rows[:1])
    lines = {
        "Ratings": f"{summary.ratings:,}, of which {summary.dated:,} have a timestamp",
        "Users": f"{summary.users:,}",
        "Movies": f"{summary.movies:,}, of which {summary.without_metadata:,} have no metadata",
        "Catalogue": summary.described and f"{summary.described:,} movies described",
        "Scale": f"{summary.scale}, mean {summary.mean:.3f}",
        "Duplicates": f"{summary.duplicates:,}" + " (the later one won)" * bool(summary.duplicates),
        "Not rated": summary.unrated and f"{summary.unrated:,}, which were left out",
        "Dates": summary.future and f"{summary.future:,} lay in the future, and were left empty",
        "Added": f"{summary.added:,}",
        "Changed": f"{summary.changed:,}",
        "Unchanged": f"{summary.unchanged:,}",
        "Superseded": summary.superseded and f"{summary.superseded:,}, by later ones in the store",
        "Left out": summary.erased and f"{summary.erased:,} ratings of users who were erased",
    }
    _show_lines(lines)
    if summary.dry_run:
        out.print("This was a dry run: nothing was stored.")
    else:
        out.print("An import takes effect at the next `starcast train`.")


def _show_file(file: "FileSummary", rows: Sequence[Mapping[str, Any]]) -> None:
    unread = ", ".join(file.ignored_columns[:_MOST_COLUMNS])
    if len(file.ignored_columns) > _MOST_COLUMNS:
        unread += f" and {len(file.ignored_columns) - _MOST_COLUMNS:,} more"
    _show_lines(
        {
            "File": f"{file.name} ({file.form})",
            "Columns": ", ".join(f"{role} = {name}" for role, name in file.columns.items()),
            "Not read": unread,
            "Skipped": file.skipped
            and f"{file.skipped:,}, written with their faults to {file.bad_rows_file}",
        }
    )
    for note in file.notes:
        _show_lines({"Note": note})
    header = ["Time (UTC)" if role == "timestamp" else role.capitalize() for role in rows[0]]
    cells = [[_printable(_cell(role, value)) for role, value in row.items()] for row in rows]
    out.print(f"\n{tabulate(header, cells)}\n")


def _show_lines(lines: Mapping[str, object]) -> None:
    """Print each line that has a text, after its name."""
    for name, text in lines.items():
        if text:
            out.print(f"{name + ':':<12}{_printable(str(text))}")


def _cell(role: str, value: Any) -> str:
    if value is None:
        return ""
    if role == "timestamp":
        return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%d %H:%M:%S}"
    if role == "rating":
        return f"{value:g}"
    text = " | ".join(value) if role == "genres" else str(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def _printable(text: str) -> str:
    """The text with its control characters spelled out, so that a terminal does not obey them."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
