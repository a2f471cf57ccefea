"""Tuning and running the peers, with every result kept on disk so that a run can resume."""

import json
import os
import subprocess
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from starcast_core.options import TrainOptions
from starcast_training.dataset.shards import Entries, Shard
from starcast_training.dataset.splits import split_validation

LARGE = 250_000
"""From this many ratings, a myFM fit takes minutes, and its rank is not searched."""


def grid(**choices):
    return [dict(zip(choices, row, strict=True)) for row in product(*choices.values())]


def candidates(peer, count):
    """The program behind a peer, and the settings to try on validation data."""
    if peer.startswith("myfm"):
        ranks, sweeps = ([32], 200) if count > LARGE else ([5, 10, 20], 300)
        kind = {"probit": ["probit" in peer], "timed": ["time" in peer]}
        return "myfm", grid(rank=ranks, sweeps=[sweeps], **kind)
    return peer, {
        "libmf": grid(rank=[16, 64], passes=[12, 30], l2=[0.05, 0.08, 0.12, 0.2, 0.4], rate=[0.1]),
        "cmfrec": grid(rank=[48], l2=[0.05, 0.1, 0.2, 0.5], bias_l2=[0.01, 0.1], implicit=[0.5, 4]),
        "surprise": grid(rank=[50, 150], passes=[20, 50], l2=[0.02, 0.04, 0.08, 0.16]),
    }[peer]


def save_split(path, ratings, held_out):
    """Write training and held-out rows in the form that `peer_fits` reads."""
    train = Entries.join(list(ratings.map_users(Shard.entries)))
    catalogue, shape = ratings.catalogue, (ratings.n_users + 1, ratings.n_movies + 1)
    flags = catalogue.genre_flags(catalogue.genre_names)[:, :-1]
    genres = np.pad(flags, ((0, 1), (0, 0))).astype(np.int8)
    np.savez(
        path,
        shape=shape,
        scale=(ratings.scale.low, ratings.scale.high),
        genres=genres,
        users=train.rows,
        movies=train.columns,
        values=train.values,
        times=train.times,
        test_users=held_out.users % shape[0],
        test_movies=held_out.movies % shape[1],
        test_values=held_out.values,
        test_times=held_out.times,
    )


@dataclass(frozen=True)
class Peers:
    python: Path
    cache: Path

    def tune(self, peer, name, ratings):
        """The program and the settings that do best on a validation split of training ratings."""
        program, choices = candidates(peer, ratings.count)
        if len(choices) == 1:
            return program, choices[0]
        inner = split_validation(ratings, TrainOptions())[:2]
        fits = [self.run(program, choice, f"{name}-inner", 0, *inner) for choice in choices]
        return program, min(fits, key=lambda fit: fit["rmse"])["settings"]

    def run(self, program, settings, name, seed, ratings, held_out, fresh=False):
        """One fit, in a process of its own. `name` tells the split apart in the cache."""
        words = [program, name, str(seed), *(f"{key}={value}" for key, value in settings.items())]
        out = self.cache / ("_".join(words) + ".json")
        if fresh or not out.exists():
            split = self.cache / f"{name}_{seed}.npz"
            if not split.exists():
                save_split(split, ratings, held_out)
            script = Path(__file__).with_name("peer_fits.py")
            subprocess.run(
                [self.python, script, split, program, json.dumps(settings), str(seed), out],
                env=os.environ
                | {"OPENBLAS_NUM_THREADS": "1", "TQDM_DISABLE": "1", "PYTHONWARNINGS": "ignore"},
                stdout=subprocess.DEVNULL,
                check=True,
            )
        return json.loads(out.read_text()) | {"settings": settings}
