"""`serve`, and the two commands that get a store ready for it: `demo` and `bootstrap`."""

from typing import Annotated

import typer

from starcast.cli.shared import Db, open_store, out, progress_bar
from starcast_core.options import DEFAULT_DB

DEMO_DB = "sqlite:///starcast-demo.db"
_SAMPLE_SWEEPS = 100
"""A third of the default: whoever tries the sample is waiting for it. `train` fits it in full."""

Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]


def serve(
    host: Annotated[
        str, typer.Option(help="Beyond loopback, set STARCAST_API_KEYS.")
    ] = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes, which share one run.")] = 1,
    db: Db = DEFAULT_DB,
) -> None:
    """Serve the active run over HTTP, and follow the store."""
    from starcast_service import server

    server.serve(db, host, port, workers)


def bootstrap(db: Db = DEFAULT_DB) -> None:
    """Load the sample into a new store, and train if there is data and no active run."""
    from starcast.cli.tables import show_run
    from starcast_core.store.state import has_ratings_or_events, is_unused, read_state

    with open_store(db) as starcast:
        with starcast.store.reading() as connection:
            state, is_new = read_state(connection), is_unused(connection)
            is_fed = has_ratings_or_events(connection)
        if not is_new and state.active_run is None and not is_fed:
            return out.print(
                "The store has no ratings yet, nor events. Post some, then run `starcast train`."
            )
        with progress_bar() as progress:
            if is_new:
                from starcast_training.ingest.importing import SAMPLE

                starcast.import_ratings(SAMPLE, progress=progress)
            if state.active_run is None:
                sweeps = _SAMPLE_SWEEPS if is_new or state.is_sample else None
                starcast.train(progress=progress, sweeps=sweeps)
        return show_run(starcast)


def demo(port: Port = 8000) -> None:
    """Train on a bundled sample of MovieLens, in a store of its own, and serve."""
    from starcast_service import server

    server.check_address("127.0.0.1", port)
    bootstrap(DEMO_DB)
    url, header = f"http://127.0.0.1:{port}", "-H 'Content-Type: application/json'"
    out.print(
        f"""
The sample is MovieLens data from GroupLens Research: not for commercial use without their leave.
Open {url} for the dashboard, or try:

  curl {url}/predict {header} -d '{{"user_id": 1, "movie_id": 260}}'
  curl '{url}/users/1/recommendations?n=3&explain=true'
  curl {url}/metrics/rmse
"""
    )
    server.serve(DEMO_DB, "127.0.0.1", port, workers=1)
