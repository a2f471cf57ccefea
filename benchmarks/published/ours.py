"""Starcast on one split, through its commands and its Python API."""

import resource
import tempfile
from pathlib import Path

import pandas as pd

import starcast
from benchmarks.commands import starcast as command


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(protocol, split, attributes, visit):
    """The figure, and the processor seconds and the cost of `train`."""
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "a.db")

        def file_of(name, source):
            if not isinstance(source, pd.DataFrame):
                return source
            source.to_csv(path := Path(folder, f"{name}.csv"), index=False)
            return path

        words = ["--time-column=position"] if "position" in split.rows else []
        words += [f"--{name}={file_of(name, source)}" for name, source in attributes.items()]
        command("import", file_of("events", split.rows), "--events", *words, "--db", db)
        before = children_seconds()
        cost = command("train", "--db", db)
        seconds = children_seconds() - before
        with starcast.Starcast(db) as store:
            listed = store.recommend_all(
                protocol.n, repeats=protocol.repeats, include=split.among, visit=visit
            )
    lists = listed.to_pandas().sort_values("rank").groupby("user_id").movie_id.agg(list)
    return protocol.judge(lists.to_dict(), split), seconds, cost
