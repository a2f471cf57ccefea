"""Each direct route beside the same endpoint on FastAPI's own route, to see that it is needed."""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from fastapi.routing import APIRoute

from benchmarks import synthetic
from benchmarks.load import KEY, PREDICT, TOP_10, wrk
from benchmarks.serving import EVERYONE, MOVIES, RATINGS, USERS
from benchmarks.sets import show
from harness.servers import ROOT, Server
from starcast import Starcast
from starcast_service import routers, server

CALLS = {
    "POST /predict": PREDICT,
    "Top 10": TOP_10,
    "Top 10 for a visitor": (
        "POST",
        "/recommendations",
        '{"ratings": [{"movie_id": "MOVIE", "rating": 5}]}',
    ),
    "One movie": ("GET", "/movies/MOVIE", ""),
    "Search": ("GET", "/movies?q=golden+riv", ""),
    "Similar": ("GET", "/movies/MOVIE/similar", ""),
    "Chart": ("GET", "/charts/top?genre=Drama", ""),
}


def create_worker():
    kind = APIRoute if os.environ["ROUTES"] == "stock" else routers.DirectRoute
    with mock.patch.object(routers, "DirectRoute", kind):
        return server.create_worker()


def serve(db, routes):
    uvicorn = sys.executable, "-m", "uvicorn", "--factory", "--no-access-log", "--no-proxy-headers"
    env = {"ROUTES": routes, "STARCAST_DATABASE_URL": db, "STARCAST_API_KEYS": KEY}
    return Server(*uvicorn, "--port={port}", "benchmarks.routes:create_worker", env=env, cwd=ROOT)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Starcast(db := f"{folder}/a.db") as store:
        ratings, movies = synthetic.write(Path(folder), RATINGS, USERS, MOVIES)
        store.import_ratings(ratings, movies=movies)
        store.train(models=["stacked"])
        rows = []
        with serve(db, "direct") as direct, serve(db, "stock") as stock:
            for name, call in CALLS.items():
                rounds = [
                    [wrk(own.url, call, EVERYONE, MOVIES, 2).rate for own in (direct, stock)]
                    for _ in range(3)
                ]
                rates = (f"{rate:,.0f}" for rate in np.median(rounds, axis=0))
                rows.append((name, *rates, f"{np.median([b / a for a, b in rounds]):.2f}"))
    show(("Median of 3", "Direct, a second", "Stock", "Stock, of direct"), rows)
