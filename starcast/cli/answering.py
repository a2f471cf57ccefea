"""`predict`, `recommend` and `report`: answers from the active run, written to a file."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from starcast.cli.flags import flags_from, given_flags
from starcast.cli.shared import Db, Output, err, open_store, print_summary, progress_bar
from starcast_core.options import DEFAULT_DB, DEFAULT_M, ReadOptions
from starcast_core.serving.requests import ListRequest

if TYPE_CHECKING:
    import pyarrow as pa

ChanceLiked = Annotated[
    bool, typer.Option("--chance-liked", help="Add a column: the chance of a liked rating.")
]


def _columns(tables: Iterable[pa.Table], chance_liked: bool) -> Iterator[pa.Table]:
    """A program may read a file's columns by position, so it gets a new one only if it asks."""
    return (own if chance_liked else own.drop_columns("chance_liked") for own in tables)


@flags_from(ReadOptions, panel="Reading the file", without=("rating_column", "unrated"))
def predict(
    pairs: Annotated[str, typer.Argument(help="A table of user, movie and perhaps timestamp.")],
    output: Output,
    options: ReadOptions,
    model: Annotated[str | None, typer.Option(help="By default, the one being served.")] = None,
    chance_liked: ChanceLiked = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Predict a rating and its 90% interval for each pair, in order."""
    from starcast import outputs
    from starcast_training import batch
    from starcast_training.ingest.reading.pairs import read_pairs
    from starcast_training.ingest.writing import write_table

    with open_store(db) as starcast:
        target = outputs.for_result(starcast.store, output, pairs)
        sides, read = starcast.sides, read_pairs(pairs, options)
        count = write_table(target, _columns(batch.predictions(sides, read, model), chance_liked))
        if caution := batch.caution_for(sides.active, read):
            err.print(f"Note: {caution}")
    print_summary(f"Wrote {count:,} predictions to {output}.", output)


_ONLY_IN_RULES = "offset", "exclude", "include", "where", "boost", "max_per", "reserve", "context"


@flags_from(ListRequest, name="flags", without=_ONLY_IN_RULES)
def recommend(
    context: typer.Context,
    output: Output,
    flags: ListRequest,
    rules: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.json", help="A list request, as HTTP takes it. Flags outrank it."
        ),
    ] = None,
    users: Annotated[
        str | None, typer.Option(metavar="FILE", help="Only these users: a column of ids.")
    ] = None,
    chance_liked: ChanceLiked = False,
    list_ids: Annotated[
        bool, typer.Option("--list-ids", help="Add each list's id, and count it as served.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Write every user's list: the same that the service gives.

    With --fields or --explain, each movie's title is written too.
    """
    from starcast import mail, outputs
    from starcast_training import batch
    from starcast_training.ingest.writing import write_table

    request = mail.request_of(rules, flags.model_dump(include=given_flags(context)))
    user_ids = None if users is None else mail.user_ids_of(users)
    with open_store(db) as starcast, progress_bar() as progress:
        sides, target = starcast.sides, outputs.for_result(starcast.store, output, rules, users)
        lists = batch.lists(sides, request, user_ids, progress, list_ids)
        count = write_table(target, _columns(lists, chance_liked))
        if note := batch.note_on_strangers(sides.active, user_ids or ()):
            err.print(f"Note: {note}")
    print_summary(f"Wrote {count:,} recommendations to {output}.", output)


def report(
    output: Annotated[Path, typer.Option("--output", "-o", help="An .html file.")],
    m: Annotated[float, typer.Option("--m", min=0, help="The m of weighted ratings.")] = DEFAULT_M,
    db: Db = DEFAULT_DB,
) -> None:
    """Write the analysis of the data and the models as one HTML file."""
    with open_store(db) as starcast:
        starcast.report(output, m)
    print_summary(f"Wrote {output}.", output)
