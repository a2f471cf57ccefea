"""What an import did or, in a dry run, would do."""

from dataclasses import dataclass, field
from typing import NamedTuple

from starcast_core.data.scale import Scale
from starcast_training.ingest.reading.table import FileSummary


class DescriptionCounts(NamedTuple):
    """Of a table of movies or users: its rows that are new, changed and unchanged, the posted
    fields that were `kept` against it, and users left out because they were `erased`."""

    added: int
    changed: int
    unchanged: int
    kept: int
    erased: int = 0


@dataclass
class ImportSummary:
    """Each of the `ratings`, or else of the `events`, was `added`, `changed` or `unchanged`; or
    `superseded` by a later rating or deletion in the store; or is of a user who was `erased`.

    `future` counts dates that were dropped for lying over a day ahead. `unrated` and `skipped` rows
    are not among the `ratings`, though the first may be the `events`. `kinds` counts those by kind.
    `files` says how each source was understood: ratings or events, then movies, then users.
    """

    dry_run: bool
    files: list[FileSummary] = field(default_factory=list)
    ratings: int = 0
    events: int = 0
    kinds: dict[str, int] = field(default_factory=dict)
    users: int = 0
    movies: int = 0
    scale: Scale | None = None
    mean: float | None = None
    dated: int = 0
    duplicates: int = 0
    unrated: int = 0
    skipped: int = 0
    erased: int = 0
    described: int = 0
    without_metadata: int = 0
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    superseded: int = 0
    future: int = 0
    of_movies: DescriptionCounts | None = None
    of_users: DescriptionCounts | None = None
