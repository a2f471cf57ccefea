"""`import`, `export`, `backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from starcast.cli.flags import flags_from
from starcast.cli.shared import Db, Output, open_store, out, print_summary, progress_bar
from starcast_core.errors import InputError
from starcast_core.options import DEFAULT_DB, ImportOptions


@flags_from(ImportOptions, panel="Reading the files")
def import_(
    options: ImportOptions,
    source: Annotated[
        str | None,
        typer.Argument(
            help="A ratings file, a MovieLens folder or zip, a database's URL (with --query), a "
            "MovieLens name such as ml-10m, or `sample`."
        ),
    ] = None,
    movies: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A table of movies: id, title, genres and year."),
    ] = None,
    scale: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="Set or widen the scale. It needs no SOURCE."),
    ] = None,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Go on even if many stored ratings would be replaced."),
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
    """Add ratings to the store: all of them, or none."""
    from starcast.cli.tables import show_import

    if source is None:
        if scale is None or movies:
            raise InputError("Give a SOURCE of ratings, or only --scale LOW HIGH.")
        with open_store(db) as starcast:
            starcast.set_scale(*scale, replace_sample=replace_sample, dry_run=dry_run)
        low, high = scale
        return out.print(
            f"The scale could be {low:g} to {high:g}. This was a dry run: nothing was stored."
            if dry_run
            else f"The scale is {low:g} to {high:g}. Answers use it from the next `starcast train`."
        )
    if skip_bad_rows and not bad_rows:
        bad_rows = Path(
            f"{'query' if options.query else Path(source).absolute().stem}.bad-rows.csv"
        )
    with open_store(db) as starcast, progress_bar() as progress:
        summary = starcast.import_ratings(
            source,
            movies=movies,
            scale=scale,
            overwrite=overwrite,
            replace_sample=replace_sample,
            bad_rows=bad_rows,
            dry_run=dry_run,
            progress=progress,
            **options.model_dump(),
        )
    return show_import(summary)


def export(
    output: Output,
    movies: Annotated[
        Path | None, typer.Option(help="Write the catalogue too, to this file.")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Write all ratings to a file that `import` reads back."""
    from starcast_core.store.state import read_state

    with open_store(db) as starcast:
        with starcast.store.reading() as connection:
            scale = read_state(connection).require_scale()
        count = starcast.export(output, movies)
    print_summary(f"Wrote {count:,} ratings to {output}. Their scale is {scale}.", output)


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
    from starcast import api

    replaced, erased_again = api.restore(file, db or DEFAULT_DB)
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
