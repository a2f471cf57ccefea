"""`runs list`, `activate`, `try`, `online` and `prune`."""

import json
from typing import Annotated

import typer

from starcast.cli.flags import flags_from, given_flags
from starcast.cli.shared import Db, Keep, open_store, out
from starcast_core.options import DEFAULT_DB, DEFAULT_KEEP, TrialOptions

app = typer.Typer(no_args_is_help=True, help="List, try, roll back and clean up trained runs.")


@app.command("list")
def list_(db: Db = DEFAULT_DB) -> None:
    """Show the kept runs, newest first."""
    from starcast.cli.tables import show_runs

    with open_store(db) as starcast:
        show_runs(starcast)


@app.command()
def activate(run: int, db: Db = DEFAULT_DB) -> None:
    """Serve this run to all, and end any trial. Live ratings and erasures still apply."""
    from starcast.cli.earnings import show_trial

    with open_store(db) as starcast:
        if ended := starcast.activate(run):
            show_trial(ended)
    out.print(f"Run {run} is active.")


@app.command("try")
@flags_from(TrialOptions)
def try_(
    context: typer.Context,
    options: TrialOptions,
    run: Annotated[int | None, typer.Argument(help="A run that is not the active one.")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End the trial.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Serve a run to a share of the users, beside the active one, to see which earns more."""
    from starcast.cli.earnings import show_trial

    says_what_to_try = given_flags(context) & {"run", "share", "goal"}
    if (stop and says_what_to_try) or (not stop and run is None):
        raise typer.BadParameter("Give either a run to try, or --stop alone.")
    with open_store(db) as starcast:
        if run is not None:
            starcast.try_run(run, **dict(options))
            out.print(
                f"Run {run} is on trial, for {100 * options.share:g}% of the users. Send each "
                "list's list_id back with its events and ratings.\n"
                "See the verdict with `starcast runs online`. Then `starcast runs activate "
                f"{run}`, or `starcast runs try --stop`."
            )
        elif ended := starcast.stop_trial():
            show_trial(ended)
            out.print(f"Run {ended['active_run']} serves all users again.")
        else:
            out.print("No trial is on.")


@app.command()
def online(
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the body of /metrics/online.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Show what each run's lists earn with real users, and the verdict of a trial."""
    from starcast.cli.earnings import show_online

    with open_store(db) as starcast:
        report = starcast.online()
    if as_json:
        typer.echo(json.dumps(report))
    else:
        show_online(report)


@app.command()
def prune(keep: Keep = DEFAULT_KEEP, db: Db = DEFAULT_DB) -> None:
    """Delete old runs. The active one stays, and one on trial."""
    with open_store(db) as starcast:
        gone = starcast.prune(keep)
    out.print(f"Deleted runs: {', '.join(map(str, gone)) or 'none'}.")
