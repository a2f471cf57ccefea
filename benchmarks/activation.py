"""What the activation check makes of sound and of damaged nights, on real ratings.

A tenth of each set is kept out of every night, to show what the night does to the real error.
"""

import time

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks import sets
from starcast_training.cluster import one_blas_thread
from starcast_training.loading import SCHEMA, load_table
from starcast_training.models.bayesian import plan_for, sample
from starcast_training.models.recipe import rmse
from starcast_training.soundness import find_fault
from starcast_training.splits import split_given

PAIR = ["user_id", "movie_id"]


def nights(whole, random):
    """Each night's name, whether it is sound, and the store's ratings before and after it."""

    def some(column, share):
        ids = whole[column].unique()
        return whole[whole[column].isin(random.choice(ids, int(share * len(ids)), False))]

    def shuffled(column, share=1.0):
        rows = whole.sample(frac=share, random_state=random)
        return rows.assign(**{column: random.permutation(rows[column].to_numpy())})

    def renamed(column):
        ids = whole[column].unique()
        names = dict(zip(ids, random.permutation(ids), strict=True))
        return whole.assign(**{column: whole[column].map(names)})

    def imported(rows):
        return pd.concat([whole, rows]).drop_duplicates(PAIR, keep="last")

    by_time = whole.sample(frac=1, random_state=random).sort_values("timestamp", kind="stable")
    activity = whole.groupby("user_id").rating.transform("size")
    popularity = whole.groupby("movie_id").rating.transform("size")
    for share in 0.1, 0.5, 0.9, 0.99:
        yield f"the earliest {share:.0%}, then all", True, by_time[: int(share * len(whole))], whole
    yield "a tenth of the users, then all", True, some("user_id", 0.1), whole
    yield "half of the movies, then all", True, some("movie_id", 0.5), whole
    yield "heavy users, then all", True, whole[activity > activity.median()], whole
    yield "light users, then all", True, whole[activity < activity.quantile(0.2)], whole
    yield "popular movies, then all", True, whole[popularity > popularity.median()], whole
    yield "high ratings, then all", True, whole[whole.rating > whole.rating.mean()], whole
    yield "low ratings, then all", True, whole[whole.rating < whole.rating.mean()], whole
    yield "shuffled ratings, then mended", True, shuffled("rating"), whole
    yield "shuffled users, then mended", True, imported(shuffled("user_id")), whole
    for column in "rating", *PAIR:
        yield f"{column} shuffled", False, whole, imported(shuffled(column))
    for column in PAIR:
        yield f"{column} renumbered", False, whole, imported(renamed(column))
    yield "a third of the ratings shuffled", False, whole, imported(shuffled("rating", 1 / 3))
    yield "every rating the same", False, whole, whole.assign(rating=whole.rating.max())


def table_of(frame):
    return pa.Table.from_pandas(frame, SCHEMA, preserve_index=False)


def real_error(frame, test, scale):
    kept, held_out, *_ = split_given(load_table(table_of(frame), [], scale), test)
    return rmse(sample(kept, plan_for(kept, "fast"), seed=0, timed=False), scale, held_out)


def judge(folder, seeds):
    """For each night: how often it was held back, and the change in RMSE with the first seed."""
    table, _, scale = sets.read(folder)
    frame, results, slowest = table.to_pandas().fillna(0), {}, 0
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        test = frame.sample(frac=0.1, random_state=random)
        for name, is_sound, before, after in nights(frame.drop(test.index), random):
            tables, started = (table_of(before), table_of(after)), time.perf_counter()
            is_held = find_fault(*tables, scale) is not None
            slowest = max(slowest, time.perf_counter() - started)
            if not seed:
                old, new = (real_error(own, table_of(test), scale) for own in (before, after))
                results[name] = ["sound" if is_sound else "bad", 0, new / old - 1]
            results[name][1] += is_held
    rows = [(n, kind, held, f"{change:+.1%}") for n, (kind, held, change) in results.items()]
    sets.show((folder.name, "Night", f"Held back, of {seeds}", "Real RMSE"), rows)
    print(f"The slowest check took {slowest:.1f} s.\n")


if __name__ == "__main__":
    given = sets.parser(__doc__).parse_args()
    with one_blas_thread():
        for name in given.sets:
            judge(given.data / name, seeds=3)
