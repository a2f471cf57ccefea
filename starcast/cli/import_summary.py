"""The summary of an import, as the command prints it."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from starcast.cli.shared import out
from starcast_core.text_table import tabulate
from starcast_training.ingest.reading.table import FileSummary
from starcast_training.ingest.summary import DescriptionCounts, ImportSummary

_MOST_COLUMNS = 40
"""Columns that a summary lists as not read."""


def show_import(summary: ImportSummary) -> None:
    """Print how each file was understood, and what became of the rows."""
    for file in summary.files:
        _show_file(file, file.first_rows if summary.dry_run else file.first_rows[:1])
    has_rows = bool(summary.ratings or summary.events)
    if has_rows:
        _show_lines(_of_rows(summary))
    _show_lines(
        {
            "Catalogue": summary.of_movies
            and f"{summary.described:,} movies described{_counts(summary.of_movies)}",
            "User table": summary.of_users
            and f"{sum(summary.of_users[:3]):,} users described{_counts(summary.of_users)}",
        }
    )
    if summary.dry_run:
        out.print("This was a dry run: nothing was stored.")
    elif has_rows or not summary.of_movies:
        out.print("An import takes effect at the next `starcast train`.")
    else:
        out.print(
            "Running servers have the changes now. Models learn them at the next `starcast train`."
        )


def _of_rows(summary: ImportSummary) -> dict[str, object]:
    """The lines about ratings or events."""
    name, count = ("ratings", summary.ratings) if summary.ratings else ("events", summary.events)
    repeats = " (the later one won)" if summary.ratings else " (their values were added up)"
    kept = f"kept as {summary.events:,} events" if summary.events else "left out"
    return {
        name.capitalize(): f"{count:,}, of which {summary.dated:,} have a timestamp",
        "Kinds": ", ".join(f"{kind} {own:,}" for kind, own in summary.kinds.items()),
        "Users": f"{summary.users:,}",
        "Movies": f"{summary.movies:,}, of which {summary.without_metadata:,} have no metadata",
        "Scale": summary.ratings and f"{summary.scale}, mean {summary.mean:.3f}",
        "Duplicates": f"{summary.duplicates:,}" + repeats * bool(summary.duplicates),
        "Not rated": summary.unrated and f"{summary.unrated:,}, which were {kept}",
        "Dates": summary.future and f"{summary.future:,} lay in the future, and were left empty",
        "Added": f"{summary.added:,}",
        "Changed": f"{summary.changed:,}",
        "Unchanged": f"{summary.unchanged:,}",
        "Superseded": summary.superseded and f"{summary.superseded:,}, by later ones in the store",
        "Left out": summary.erased and f"{summary.erased:,} {name} of users who were erased",
    }


def _counts(counts: DescriptionCounts) -> str:
    """What became of a table's movies or users, unless all were simply added."""
    added, changed, unchanged, kept, erased = counts
    text = f": {added:,} added, {changed:,} changed, {unchanged:,} unchanged" * bool(
        changed or unchanged
    )
    text += f". {kept:,} fields that were set over HTTP stay: see --overwrite-edits" * bool(kept)
    return text + f". {erased:,} who were erased are left out" * bool(erased)


def _show_file(file: FileSummary, rows: Sequence[Mapping[str, Any]]) -> None:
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
    roles = [role for role in rows[0] if role != "attributes"]
    header = ["Time (UTC)" if role == "timestamp" else role.capitalize() for role in roles]
    cells = [[_printable(_cell(role, row[role])) for role in roles] for row in rows]
    out.print(f"\n{tabulate(header, cells)}\n")
    if file.attributes:
        table = [
            [_printable(name), kind, _printable(_example(name, file.first_rows))]
            for name, kind in file.attributes.items()
        ]
        out.print(f"{tabulate(['Attribute', 'Type', 'Example'], table)}\n")


def _example(name: str, rows: Sequence[Mapping[str, Any]]) -> str:
    """An attribute's value in the first of these rows that has one."""
    values = [own for row in rows if (own := row["attributes"].get(name)) is not None]
    return _cell("", values[0]) if values else ""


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
    if role in ("rating", "value"):
        return f"{value:g}"
    text = " | ".join(value) if role == "genres" else str(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def _printable(text: str) -> str:
    """The text with its control characters spelled out, so that a terminal does not obey them."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
