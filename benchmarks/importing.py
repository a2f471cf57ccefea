"""`starcast import` beside each database's own bulk loader, into the same table."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import synthetic
from benchmarks.commands import cost, starcast
from benchmarks.sets import show
from harness.postgres import Postgres, find_programs
from starcast_core.store import Store
from starcast_training.schema import SCHEMA


def own_loader(url, file):
    Store(url).close()
    if url.startswith("postgresql"):
        copy = f"\\copy starcast_ratings ({', '.join(SCHEMA.names)}) FROM '{file}' CSV HEADER"
        return cost(find_programs() / "psql", url, "-c", copy)
    whole = file.with_name("whole.csv")  # sqlite3's .import wants every column.
    with file.open() as source, whole.open("w") as target:
        target.writelines(f"{line[:-1]},0\n" for line in source)
    return cost("sqlite3", url, f".import --csv --skip 1 {whole} starcast_ratings")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ratings", type=int, default=10_000_000)
    count, rows = parser.parse_args().ratings, []
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as postgres:
        ratings, _ = synthetic.write(Path(folder), count, count // 143, 10_677)
        for name, (one, other) in {
            "SQLite": (f"{folder}/a.db", f"{folder}/b.db"),
            "PostgreSQL": (postgres.new_database(), postgres.new_database()),
        }.items():
            theirs, ours = own_loader(one, ratings), starcast("import", ratings, "--db", other)
            rows.append(
                (name, f"{theirs.seconds:.1f} s", ours, f"{ours.seconds / theirs.seconds:.2f}")
            )
    show(("Database", "Its own loader", "starcast import", "Ratio"), rows)
