"""What the commands have in common. Nothing here is slow to import."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from starcast_core.options import DEFAULT_DB

if TYPE_CHECKING:
    from starcast.api import Starcast
    from starcast_core.progress import Progress

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
"""For results. Markup is off, so that users' titles and ids stay text."""

err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
"""For progress and errors."""

Output = Annotated[Path, typer.Option("--output", "-o", help="A .csv, .csv.gz or .parquet file.")]
Predictions = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write each model's predictions of the held-out ratings."),
]
TestFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="Evaluate on these ratings, or events, instead.")
]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Fit on this Ray cluster.")]
Keep = Annotated[int, typer.Option(min=1, help="How many of the newest runs to keep.")]
Db = Annotated[
    str,
    typer.Option(
        "--db", envvar="STARCAST_DATABASE_URL", metavar="URL", help="A SQLite or PostgreSQL URL."
    ),
]


def open_store(db: str) -> Starcast:
    """The Python API on the store that `--db` names."""
    from starcast.api import Starcast

    return Starcast(db or DEFAULT_DB)


def print_summary(message: str, *outputs: Path) -> None:
    """Print what was written to the `outputs`: on standard error, if any may be standard output."""
    (out if all(own.is_file() and not own.is_symlink() for own in outputs) else err).print(message)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A `Progress` that shows a bar on a terminal, and elsewhere prints each new step."""
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns, console=err, transient=True, disable=not err.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)

        def show(step: str, done: float = 0, total: float | None = None) -> None:
            if not err.is_terminal and step != bar.tasks[0].description:
                err.print(step)
            bar.tasks[0].total = total
            bar.update(task, description=step, completed=done)

        yield show
