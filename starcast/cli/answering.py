"""`predict`, `recommend` and `report`: answers from the active run, written to a file."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from starcast.cli.shared import Db, Output, flags_from, opened, progress_bar, told
from starcast_core.errors import InputError
from starcast_core.options import DEFAULT_DB, DEFAULT_M, ReadOptions


@flags_from(ReadOptions, panel="Reading the file", without=("rating_column",))
def predict(
    pairs: Annotated[str, typer.Argument(help="A table of user, movie and perhaps timestamp.")],
    output: Output,
    options: ReadOptions,
    model: Annotated[str | None, typer.Option(help="By default, the one being served.")] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Predict a rating and its 90% interval for each pair, in order."""
    from starcast import outputs
    from starcast_training import batch
    from starcast_training.reading.ratings import read_pairs
    from starcast_training.writing import write_table

    if output.is_file() and output.resolve() == Path(pairs).resolve():
        raise InputError("The output would replace the pairs. Choose another file.")
    with opened(db) as starcast:
        tables = batch.predictions(starcast.engine, read_pairs(pairs, options), model)
        count = write_table(outputs.for_result(starcast.store, output), tables)
    told(f"Wrote {count:,} predictions to {output}.", output)


def recommend(
    output: Output,
    n: Annotated[int, typer.Option("-n", "--n", help="Movies in each list.")] = 10,
    visit: Annotated[
        Literal["same", "new"] | None,
        typer.Option(help="By default `same` for users who rated in the last 6 hours."),
    ] = None,
    genre: Annotated[
        list[str] | None, typer.Option(help="Only this genre. May be repeated.")
    ] = None,
    year_from: Annotated[int | None, typer.Option(help="Only movies from this year on.")] = None,
    year_to: Annotated[int | None, typer.Option(help="Only movies up to this year.")] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Write every user's list: the same that the service gives."""
    from starcast import outputs
    from starcast_core.serving.requests import ListRequest
    from starcast_training import batch
    from starcast_training.writing import write_table

    genres = tuple(genre or ())
    wanted = ListRequest(n=n, visit=visit, genre=genres, year_from=year_from, year_to=year_to)
    with opened(db) as starcast, progress_bar() as progress:
        tables = batch.lists(starcast.engine, wanted, progress)
        count = write_table(outputs.for_result(starcast.store, output), tables)
    told(f"Wrote {count:,} recommendations to {output}.", output)


def report(
    output: Annotated[Path, typer.Option("--output", "-o", help="An .html file.")],
    m: Annotated[float, typer.Option("--m", min=0, help="The m of weighted ratings.")] = DEFAULT_M,
    db: Db = DEFAULT_DB,
) -> None:
    """Write the analysis of the data and the models as one HTML file."""
    with opened(db) as starcast:
        starcast.report(output, m)
    told(f"Wrote {output}.", output)
