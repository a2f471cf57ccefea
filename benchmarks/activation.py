"""What the activation check makes of sound and of damaged nights, on real ratings.

A tenth of each set is kept out of every night, to show what the night does to the real error.
"""

import time

import numpy as np

from benchmarks import sets
from harness.nights import nights, table_of
from starcast_training.compute.cluster import one_blas_thread
from starcast_training.dataset.loading import load_table
from starcast_training.dataset.splits import split_given
from starcast_training.evaluation.soundness import find_fault
from starcast_training.models.bayesian import plan_for, run_chain
from starcast_training.models.recipe import rmse


def real_error(frame, test, scale):
    kept, held_out, *_ = split_given(load_table(table_of(frame), [], scale), test)
    return rmse(run_chain(kept, plan_for(kept, "fast"), seed=0, timed=False), scale, held_out)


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
