"""Importing and exporting, as the Python API and the command ask for them."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starcast import outputs
from starcast.arguments import AnyPath, Source, validated
from starcast_core.data.scale import Scale
from starcast_core.errors import InputError
from starcast_core.options import ImportOptions
from starcast_core.progress import Progress, quietly
from starcast_core.store import Store

if TYPE_CHECKING:
    from starcast_training.ingest.summary import ImportSummary


def import_(
    store: Store,
    source: Source | None,
    *,
    is_of_events: bool = False,
    movies: Source | None = None,
    users: Source | None = None,
    scale: tuple[float, float] | None = None,
    overwrite: bool = False,
    overwrite_edits: bool = False,
    replace_sample: bool = False,
    bad_rows: AnyPath | None = None,
    dry_run: bool = False,
    progress: Progress = quietly,
    **reading: Any,
) -> ImportSummary:
    """Import any of a source, movies and users. `reading` takes the fields of `ImportOptions`.

    The bad rows of movies and of users go beside those of the source, if `bad_rows` names a file.
    """
    from starcast_training.ingest.importing import Import, run_import

    paths = outputs.for_bad_rows(Path(bad_rows)) if bad_rows else {}
    asked = Import(
        source,
        validated(ImportOptions, **reading),
        {
            name: outputs.for_result(store, own, source, movies, users)
            for name, own in paths.items()
        },
        is_of_events=is_of_events,
        movies=movies,
        users=users,
        scale=Scale(*map(float, scale)) if scale else None,
        overwrite=overwrite,
        overwrite_edits=overwrite_edits,
        replace_sample=replace_sample,
        dry_run=dry_run,
    )
    return run_import(store, asked, progress)


def export(store: Store, paths: Mapping[str, AnyPath | None]) -> dict[str, int]:
    """Write those of "ratings", "events", "movies" and "users" that have a path. Count the rows."""
    from starcast_training.ingest import exporting
    from starcast_training.ingest.writing import write_table

    targets = {name: outputs.for_export(store, Path(own)) for name, own in paths.items() if own}
    if not targets:
        raise InputError("Name a file for the ratings, the events, the movies or the users.")
    outputs.require_distinct(targets)
    return {
        name: write_table(path, exporting.TABLES[name](store)) for name, path in targets.items()
    }
