"""`evaluate` and `factors`: an analyst's commands, which change nothing in the store."""

from pathlib import Path
from typing import Annotated

import typer

from starcast.cli.flags import flags_from
from starcast.cli.shared import (
    Db,
    Predictions,
    Ray,
    TestFile,
    open_store,
    print_summary,
    progress_bar,
)
from starcast_core.errors import InputError
from starcast_core.options import DEFAULT_DB, DEFAULT_N, EvaluateOptions, ReadOptions


def _file(help: str, *spellings: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(*spellings, metavar="FILE", help=help)
    return option


@flags_from(EvaluateOptions, with_commas=("models", "k"))
@flags_from(ReadOptions, name="reading", panel="Reading the test file")
def evaluate(
    options: EvaluateOptions,
    reading: ReadOptions,
    test: TestFile = None,
    own_model: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE.py:NAME", help="Measure this class or object of yours too."),
    ] = None,
    output: Annotated[Path | None, _file("Write the table of errors.", "--output", "-o")] = None,
    lists: Annotated[Path | None, _file("Write the table of NDCG and recall.")] = None,
    predictions: Predictions = None,
    ray: Ray = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Compare models on held-out data, in one fold or several. No run is saved."""
    from starcast import analysis, outputs
    from starcast_training.ingest.writing import write_table

    with open_store(db) as starcast:
        paths = {"ratings": output, "lists": lists, "predictions": predictions}
        targets = outputs.for_tables(starcast.store, paths, test)
        own_models = dict(map(analysis.load_own_model, own_model or ()))
        if len(own_models) < len(own_model or ()):
            raise InputError("Each model of your own needs a name of its own.")
        if lists and not options.k:
            options = options.model_copy(update={"k": (DEFAULT_N,)})
        with progress_bar() as progress:
            given = {"test": test, "reading": reading, "own_models": own_models, "ray": ray}
            result = starcast.evaluate(progress=progress, **given, **dict(options))
    for name, path in targets.items():
        write_table(path, [result.tables[name]])
    print_summary(str(result), *targets.values())


def factors(
    users: Annotated[Path | None, _file("Write those of users.")] = None,
    movies: Annotated[Path | None, _file("Write those of movies.")] = None,
    model: Annotated[str | None, typer.Option(help="By default, the one being served.")] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Write a rating model's biases and factors, by id."""
    from starcast import outputs
    from starcast_training.analysis.factors import factor_tables
    from starcast_training.ingest.writing import write_table

    with open_store(db) as starcast:
        if not (targets := outputs.for_tables(starcast.store, {"users": users, "movies": movies})):
            raise InputError("Name a file for the --users, for the --movies, or one for each.")
        engine = starcast.engine
        name, tables = factor_tables(engine, model)
        written = [f"{write_table(path, [tables[own]]):,} {own}" for own, path in targets.items()]
        summary = (
            f"Wrote {' and '.join(written)} of {name}. Its biases add to {engine.run.mean:.6g}."
        )
    print_summary(summary, *targets.values())
