"""The real rating sets, read from a folder that the user provides."""

import argparse
from functools import cache
from pathlib import Path

from starcast_core.options import ReadOptions, TrainOptions
from starcast_core.text_table import tabulate
from starcast_training.dataset.loading import load_table
from starcast_training.dataset.splits import split_given, split_test
from starcast_training.ingest.reading.movies import read_movies
from starcast_training.ingest.reading.ratings import read_ratings

NAMES = ("ml-100k", "ml-latest-small", "movietweetings-100K", "ml-1m-half", "ml-1m")


def parser(description):
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help=f"a folder with any of: {', '.join(NAMES)}")
    made.add_argument("--peers", type=Path, help="the Python of the peers' environment")
    made.add_argument("--sets", nargs="+", default=NAMES)
    return made


@cache
def read(folder):
    ratings = read_ratings(folder, ReadOptions())
    return ratings.table(), read_movies(folder)[0], ratings.scale


def load(folder, cluster=None):
    return load_table(*read(folder), cluster)


def split(folder, seed, cluster=None):
    """Training and held-out ratings: 90/10 by the seed, but for ML-100K the `u1` of the papers."""
    if (folder / "u1.test").exists():
        test = read_ratings(folder / "u1.test", ReadOptions()).table()
        return split_given(load(folder, cluster), test)[:2]
    return split_test(load(folder, cluster).ratings, TrainOptions(seed=seed))[:2]


def show(header, rows):
    print(tabulate(header, [[str(cell) for cell in row] for row in rows]), end="\n\n", flush=True)
