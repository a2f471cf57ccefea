"""Starcast beside myFM, LIBMF, cmfrec and Surprise: the same splits, averaged over three seeds.

myFM's fits take two hours in all, so they are kept in --cache, and timed in processor seconds (it
has one thread). Everything else is fitted afresh.
"""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import sets
from benchmarks.accuracy.peers import Peers
from starcast_core.options import TrainOptions
from starcast_training.compute.cluster import one_blas_thread
from starcast_training.dataset.splits import split_validation
from starcast_training.models.bayesian import BAYESIAN, plan_for, run_chain
from starcast_training.models.recipe import rmse
from starcast_training.models.stacked import STACKED

SEEDS = 0, 1, 2
PEERS = "myfm", "myfm_probit", "libmf", "cmfrec", "surprise"
TIMED = "ml-100k", "ml-latest-small"


def ours(train, test, seed, preset, timed=False, **changes):
    """RMSE and seconds. The time includes sorting a copy of the ratings by movie."""
    started = time.perf_counter()
    scorer = run_chain(replace(train), plan_for(train, preset)._replace(**changes), seed, timed)
    seconds = time.perf_counter() - started
    return rmse(scorer, train.scale, test), seconds


def stacked(train, test, seed, preset):
    """RMSE and seconds of `bayesian`, and then of `stacked`, whose time takes in all its tuning."""
    started, options = time.perf_counter(), TrainOptions(seed=seed, preset=preset)
    inner, train = split_validation(train, options)[:2], replace(train)
    tuned = [recipe.tune(*inner, options) for recipe in (BAYESIAN, STACKED)]
    tuned_at, base = time.perf_counter(), tuned[0].fit(train)
    fitted_at, scorer = time.perf_counter(), tuned[1].fit(train)
    seconds = fitted_at - tuned_at, time.perf_counter() - started
    return zip((rmse(own, train.scale, test) for own in (base, scorer)), seconds, strict=True)


def compare(folder, peers, preset):
    name, results, traces = folder.name, {}, {}
    timed = name in TIMED
    for seed in SEEDS:
        train, test = sets.split(folder, seed)
        for peer in (*PEERS, *["myfm_time", "myfm_time_probit"] * timed) if peers else ():
            program, settings = peers.tune(peer, name, sets.split(folder, 0)[0])
            slow = program == "myfm"
            fit = peers.run(program, settings, name, seed, train, test, fresh=not slow)
            results.setdefault(peer, []).append((fit["rmse"], fit["cpu" if slow else "wall"]))
            traces.setdefault(peer, fit["trace"] if slow else [(fit["wall"], fit["rmse"])])
        results.setdefault("bayesian fast", []).append(ours(train, test, seed, "fast"))
        for model, own in zip(
            ("bayesian", "stacked"), stacked(train, test, seed, preset), strict=True
        ):
            results.setdefault(f"{model} {preset}", []).append(own)
        if timed:
            results.setdefault("bayesian_time", []).append(ours(train, test, seed, "default", True))
    means = {system: np.mean(fits, axis=0) for system, fits in results.items()}
    rows = [
        (system, f"{error:.4f}", f"{seconds:.2f}") for system, (error, seconds) in means.items()
    ]
    sets.show((name, "RMSE", "Seconds"), rows)
    return means, traces


def race(folder, peers, traces, plot):
    """On the first split: how soon shorter chains reach myFM's last RMSE, and LIBMF's quickest."""
    train, test = sets.split(folder, 0)
    curve = [ours(train, test, 0, "fast")]
    for sweeps in 12, 16, 20, 25, 30, 40, 60, 120:
        curve.append(ours(train, test, 0, "default", sweeps=sweeps, burn_in=min(10, sweeps // 3)))
    rows = []
    for peer in "myfm", "myfm_probit":
        theirs, target = traces[peer][-1]
        soonest = min((seconds for error, seconds in curve if error <= target), default=np.inf)
        rows.append(
            (peer, f"{target:.4f}", f"{theirs:.1f}", f"{soonest:.2f}", f"{theirs / soonest:.0f}")
        )
    quick = {"rank": 64, "passes": 12, "l2": 0.05, "rate": 0.1}
    fits = [peers.run("libmf", quick, folder.name, 0, train, test, fresh=True) for _ in range(5)]
    fast = [ours(train, test, 0, "fast") for _ in range(5)]
    theirs, own = np.median([fit["wall"] for fit in fits]), np.median(fast, axis=0)
    against = f"libmf, 12 passes (fast: {own[0]:.4f})", f"{fits[0]['rmse']:.4f}"
    rows.append((*against, f"{theirs:.2f}", f"{own[1]:.2f}", f"{theirs / own[1]:.1f}"))
    sets.show(("To reach", "RMSE", "Their seconds", "Ours", "Times sooner"), rows)
    if plot:
        lines = {"Starcast": [(seconds, error) for error, seconds in curve]}
        draw(lines | {peer: traces[peer] for peer in PEERS}, folder.name, plot)


def draw(lines, title, path):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7, 3.8), layout="constrained")
    for name, points in lines.items():
        axes.semilogx(*zip(*points, strict=True), "o-" if len(points) < 20 else "-", label=name)
    axes.set(title=title, xlabel="Seconds to fit", ylabel="Held-out RMSE", ylim=(None, 0.86))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = sets.parser(__doc__)
    parser.add_argument("--cache", type=Path, default=Path("peer-fits"))
    parser.add_argument("--plot", type=Path, help="a picture to write; it needs matplotlib")
    parser.add_argument("--preset", choices=["default", "best"], default="default")
    given = parser.parse_args()
    given.cache.mkdir(exist_ok=True)
    others = given.peers and Peers(given.peers, given.cache)
    with one_blas_thread():
        ours(*sets.split(given.data / given.sets[0], 0), 0, "fast", timed=True)  # To compile.
        for each in given.sets:
            _, seen = compare(given.data / each, others, given.preset)
            if each == "ml-1m" and others:
                race(given.data / each, others, seen, given.plot)
