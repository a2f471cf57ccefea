"""`train`, once or on a schedule."""

import logging
import re
import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from starcast.cli.flags import flags_from, given_flags
from starcast.cli.shared import Db, Keep, Predictions, Ray, TestFile, err, open_store, progress_bar
from starcast_core.errors import DamagedRunError, HeldBackError
from starcast_core.options import DEFAULT_DB, DEFAULT_KEEP, Activation, ReadOptions, TrainOptions

if TYPE_CHECKING:
    from starcast.training import Job

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = r"([0-9]{1,9}(?:\.[0-9]+)?) *([smhdw]) *"


def seconds_in(duration: str) -> float:
    """The length of a duration such as `6h` or `1h30m`. Raises a usage error if it is none."""
    text = duration.strip().lower()
    parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART})+", text) else []
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if seconds < 0.1:
        raise typer.BadParameter("Give a time with its unit, such as 90s, 30m, 6h or 1d.")
    return seconds


@flags_from(TrainOptions, with_commas=("models",))
@flags_from(ReadOptions, name="reading", panel="Reading the test file")
def train(
    context: typer.Context,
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
    every: Annotated[
        float | None,
        typer.Option(
            parser=seconds_in,
            metavar="TIME",
            help="Keep running, and train whenever the store has changed, at most once in this "
            "time: such as 6h. Options that are not given are those of the active run.",
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the body of /metrics/rmse.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Tune and evaluate the models, refit them on everything, and save and activate the run."""
    if every:
        if predictions or as_json:
            raise typer.BadParameter(
                "It goes with neither --predictions nor --json.", param_hint="--every"
            )
        from starcast.training import Job

        job = Job(options, test, reading, ray, keep, activate)
        return _keep_training(db or DEFAULT_DB, job, given_flags(context), every)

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
    return None


def _keep_training(db: str, job: Job, given: set[str], every: float) -> None:
    """Run a trainer, which logs to standard error, until Ctrl-C or SIGTERM."""
    from starcast.trainer import Trainer

    job.check()
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ")
    logging.getLogger("starcast").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with suppress(KeyboardInterrupt):
        Trainer(db, job, given, every).keep_training()
