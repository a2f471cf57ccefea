"""What import, train, report and serving cost at each size, on synthetic ratings in SQLite."""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks import synthetic
from benchmarks.commands import starcast
from benchmarks.load import EMPTY, TOP_10, wrk
from benchmarks.serving import peer
from harness.servers import serve

SHAPES = {
    "1M": (1_000_000, 7000, 10_677, "default"),
    "wide": (1_000_000, 20_000, 200_000, "default"),
    "million": (3_000_000, 50_000, 1_000_000, "fast"),
    "10M": (10_000_000, 70_000, 10_677, "default"),
    "32M": (32_000_000, 200_000, 85_000, "default"),
    "100M": (100_000_000, 480_000, 17_770, "fast"),
}


def measure(folder, python, count, users, movies, preset):
    ratings, catalogue = synthetic.write(folder, count, users, movies)
    db = "--db", folder / "starcast.db"
    yield "import", starcast("import", ratings, "--movies", catalogue, *db)
    ratings.unlink()
    yield f"train --preset {preset}", starcast("train", "--preset", preset, *db)
    yield "report", starcast("report", "-o", folder / "report.html", *db)
    started = time.perf_counter()
    with serve(db[1]) as server:
        yield "ready", f"{time.perf_counter() - started:.1f} s"
        with peer(python, synthetic.write(folder, 100, 10, 100)[0]) as other:
            empty = wrk(other.url, EMPTY).rate
        rate = wrk(server.url, TOP_10, range(1, users + 1)).rate
        yield "top 10", f"{rate:,.0f} a second, {rate / empty:.2f} of an empty route"
        memory = server.workers()[0].memory_info()
        run = sum(file.stat().st_size for file in folder.glob("*-cache/*.run"))
        yield "a worker's own memory", f"{(memory.rss - memory.shared) / 1e6:.0f} MB"
        yield "the shared run", f"{run / 1e6:.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="the peers' Python")
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=SHAPES)
    given = parser.parse_args()
    for shape in given.shapes:
        with tempfile.TemporaryDirectory() as scratch:
            for step, result in measure(Path(scratch), given.peers, *SHAPES[shape]):
                print(f"{shape:5} {step:24} {result}", flush=True)
