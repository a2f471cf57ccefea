"""`train`, and `runs list`, `activate` and `prune`."""

from contextlib import suppress
from typing import Annotated

import typer

from starcast.cli.flags import flags_from
from starcast.cli.shared import Db, Predictions, Ray, TestFile, err, open_store, out, progress_bar
from starcast_core.errors import DamagedRunError, HeldBackError
from starcast_core.options import DEFAULT_DB, DEFAULT_KEEP, Activation, ReadOptions, TrainOptions

app = typer.Typer(no_args_is_help=True, help="List, roll back and clean up trained runs.")
Keep = Annotated[int, typer.Option(min=1, help="How many of the newest runs to keep.")]


@flags_from(TrainOptions, with_commas=("models",))
@flags_from(ReadOptions, name="reading", panel="Reading the test file")
def train(
    options: TrainOptions,
    reading: ReadOptions,
    test: TestFile = None,
    predictions: Predictions = None,
    ray: Ray = None,
    activate: Annotated[
        Activation,
        typer.Option(help="`checked` holds back a clearly worse run, with exit status 3."),
    ] = "checked",
    keep: Keep = DEFAULT_KEEP,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the body of /metrics/rmse.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Tune and evaluate the models, refit them on everything, and save and activate the run."""
    from starcast import outputs
    from starcast.cli.tables import show_run
    from starcast_training.ingest.writing import write_table

    def show(run: int) -> None:
        if as_json:
            typer.echo(starcast.rmse(run).model_dump_json())
        else:
            show_run(starcast, run)

    with open_store(db) as starcast:
        targets = outputs.for_tables(starcast.store, {"predictions": predictions}, test)
        try:
            with progress_bar() as progress:
                rmse = starcast.train(
                    test=test,
                    reading=reading,
                    ray=ray,
                    keep=keep,
                    activate=activate,
                    progress=progress,
                    **dict(options),
                )
        except HeldBackError as error:
            with suppress(DamagedRunError):
                show(error.run)
            raise
        show(rmse.run)
        if targets and starcast.held_out:
            write_table(targets["predictions"], [starcast.held_out.table()])
        elif targets:
            err.print("There are no ratings, so no predictions were written.")


@app.command("list")
def list_(db: Db = DEFAULT_DB) -> None:
    """Show the kept runs, newest first."""
    from starcast.cli.tables import show_runs

    with open_store(db) as starcast:
        show_runs(starcast.runs())


@app.command()
def activate(run: int, db: Db = DEFAULT_DB) -> None:
    """Serve this run. Live ratings and erasures since its training still apply."""
    with open_store(db) as starcast:
        starcast.activate(run)
    out.print(f"Run {run} is active.")


@app.command()
def prune(keep: Keep = DEFAULT_KEEP, db: Db = DEFAULT_DB) -> None:
    """Delete old runs. The active one stays."""
    with open_store(db) as starcast:
        gone = starcast.prune(keep)
    out.print(f"Deleted runs: {', '.join(map(str, gone)) or 'none'}.")
