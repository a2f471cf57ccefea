"""Training on a local Ray cluster of two nodes, beside two threads: the table, time and traffic."""

import argparse
import pickle
import tempfile
import time

from benchmarks import synthetic
from harness.servers import RayNodes
from starcast import Starcast
from starcast_core.data.scale import Scale
from starcast_training.compute.cluster import Threads
from starcast_training.dataset.loading import load_table
from starcast_training.models.bayesian import Sampler, plan_for


class Counting(Threads):
    """Counts what a cluster would move: a call's arguments once a node, and its results."""

    out = back = 0

    def map(self, function, parts, *args):
        self.out += len(pickle.dumps(args, 5))
        for result in super().map(function, parts, *args):
            self.back += len(pickle.dumps(result, 5))
            yield result


def traffic(table):
    ratings = load_table(table, [], Scale(0.5, 5), cluster := Counting(1)).ratings
    plan = plan_for(ratings, "default")
    sampler = Sampler(ratings, plan, 0)
    cluster.out = cluster.back = 0
    for number in range(plan.thin):
        sampler.sweep(plan.burn_in + number)
    out, back = (total / plan.thin for total in (cluster.out, cluster.back))
    each = (ratings.n_users + ratings.n_movies) * (plan.rank + 2)
    print(
        f"A sweep sends {out / 1e6:.1f} MB to each node, and gets {back / 1e6:.1f} MB back in all:"
    )
    print(f"{out / each:.1f} and {back / each:.1f} bytes a row and factor, at rank {plan.rank}.")


def timed(starcast, **options):
    started = time.perf_counter()
    report = starcast.train(**options)
    return time.perf_counter() - started, report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ratings", type=int, default=1_000_000)
    count = parser.parse_args().ratings
    rows, _ = synthetic.generate(count, count // 143, 10_677)
    traffic(rows)
    with tempfile.TemporaryDirectory() as folder, Starcast(f"{folder}/a.db") as store:
        store.import_ratings(rows)
        alone, one = timed(store)
        with RayNodes() as nodes:
            spread, other = timed(store, ray=nodes.address)
    same = [row.rmse for row in one.models] == [row.rmse for row in other.models]
    print(f"Threads {alone:.0f} s, Ray {spread:.0f} s: {spread / alone:.1f} times. Alike: {same}.")
    print("The evaluated bayesian fit (s):", *(own["bayesian"].fit_seconds for own in (one, other)))
