"""`import`, `export`, `events prune`, `backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from starcast.cli.flags import flags_from
from starcast.cli.shared import Db, open_store, out, print_summary, progress_bar
from starcast_core.errors import InputError
from starcast_core.options import DEFAULT_DB, ImportOptions

events_app = typer.Typer(no_args_is_help=True, help="Clean up stored events.")


@flags_from(ImportOptions, panel="Reading the files")
def import_(
    options: ImportOptions,
    source: Annotated[
        str | None,
        typer.Argument(
            help="A file of ratings or events, a MovieLens folder or zip, a database's URL (with "
            "--query), a MovieLens name such as ml-10m, or `sample`."
        ),
    ] = None,
    events: Annotated[
        bool, typer.Option("--events", help="SOURCE holds views, purchases or other events.")
    ] = False,
    movies: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A table of movies: id, title, genres, year and more."),
    ] = None,
    users: Annotated[
        str | None, typer.Option(metavar="FILE", help="A table of users: id and attributes.")
    ] = None,
    scale: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="Set or widen the scale. It needs no SOURCE."),
    ] = None,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Go on even if many stored ratings would be replaced."),
    ] = False,
    overwrite_edits: Annotated[
        bool,
        typer.Option("--overwrite-edits", help="Replace fields that were set over HTTP, too."),
    ] = False,
    replace_sample: Annotated[
        bool,
        typer.Option("--replace-sample", help="First empty a store that began with the sample."),
    ] = False,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Go on past bad rows, and write them to a file.")
    ] = False,
    bad_rows: Annotated[
        Path | None, typer.Option(help="That file.", show_default="SOURCE.bad-rows.csv, here")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how the file is understood. Store nothing.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Add ratings or events, movies and users to the store: all of them, or none."""
    from starcast import files
    from starcast.cli.import_summary import show_import

    first = source or movies or users
    if (first is None and scale is None) or (events and source is None):
        raise InputError("Give a SOURCE of ratings or events, or --movies, --users or --scale.")
    if first is None and scale:
        with open_store(db) as starcast:
            starcast.set_scale(*scale, replace_sample=replace_sample, dry_run=dry_run)
        low, high = scale
        return out.print(
            f"The scale could be {low:g} to {high:g}. This was a dry run: nothing was stored."
            if dry_run
            else f"The scale is {low:g} to {high:g}. Answers use it from the next `starcast train`."
        )
    if skip_bad_rows and not bad_rows:
        is_query = options.query if source else options.movies_query or options.users_query
        bad_rows = Path(f"{'query' if is_query else Path(str(first)).absolute().stem}.bad-rows.csv")
    with open_store(db) as starcast, progress_bar() as progress:
        summary = files.import_(
            starcast.store,
            source,
            is_of_events=events,
            movies=movies,
            users=users,
            scale=scale,
            overwrite=overwrite,
            overwrite_edits=overwrite_edits,
            replace_sample=replace_sample,
            bad_rows=bad_rows,
            dry_run=dry_run,
            progress=progress,
            **options.model_dump(),
        )
    return show_import(summary)


def export(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="For the ratings: a .csv, .csv.gz or .parquet file."),
    ] = None,
    events: Annotated[Path | None, typer.Option(help="Write the events to this file.")] = None,
    movies: Annotated[Path | None, typer.Option(help="Write the movies to this file.")] = None,
    users: Annotated[
        Path | None, typer.Option(help="Write users' attributes to this file.")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Write ratings, events, movies or users to files that `import` reads back."""
    from starcast import files
    from starcast_core.store import state, tables

    paths = {"ratings": output, "events": events, "movies": movies, "users": users}
    with open_store(db) as starcast:
        with starcast.store.reading() as connection:
            if state.is_unused(connection):
                raise InputError("The store is empty. Run `starcast import FILE` first.")
            scale = state.read_state(connection).scale
            has_events = state.has_rows(connection, tables.events)
        counts = files.export(starcast.store, paths)
    lines = [f"Wrote {count:,} {name} to {paths[name]}." for name, count in counts.items()]
    if output and scale:
        lines[0] += f" Their scale is {scale}."
    if output and has_events and not events:
        lines.append("The store has events too. To write those, add --events FILE.")
    print_summary("\n".join(lines), *filter(None, paths.values()))


@events_app.command()
def prune(
    days: Annotated[float, typer.Option(help="Keep so many days, up to the newest event.")],
    event: Annotated[
        list[str] | None,
        typer.Option(help="Only this kind.", show_default="all but purchases, dislikes and goals"),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Delete old events. Undated ones stay."""
    with open_store(db) as starcast:
        count = starcast.prune_events(days, event or (), dry_run)
    out.print(f"{'This would delete' if dry_run else 'Deleted'} {count:,} events.")


def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.")], db: Db = DEFAULT_DB
) -> None:
    """Copy a SQLite store to one file, while it is in use."""
    from starcast_core.maintenance.backup import back_up
    from starcast_core.store import Store

    with Store(db or DEFAULT_DB, migrate=False) as store:  # A backup comes before an upgrade.
        back_up(store, file)
    out.print(f"Backed {store} up to {file} ({file.stat().st_size / 1e6:,.1f} MB).")


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `backup` wrote.")], db: Db = DEFAULT_DB
) -> None:
    """Replace a SQLite store with a backup. It may be in use, damaged or missing."""
    from starcast import shortcuts

    replaced, erased_again = shortcuts.restore(file, db or DEFAULT_DB)
    out.print(f"Restored {file}.")
    if erased_again is None:
        out.print(
            "There was no store to learn of later erasures from: erase again any user who was "
            "erased after the backup. Restart any server that was running."
        )
    elif erased_again:
        out.print(f"Users who were erased after the backup stay erased: {erased_again:,}.")
    if replaced:
        out.print(f"What was there is kept as {replaced}. Delete it once all is well.")
