"""Refusing, before it starts, a job that cannot fit in memory."""

import os
from pathlib import Path

import psutil

from starcast_core.errors import InputError

FIXED = 700e6
PER_RATING = 115
PER_MOVIE = 4000
PER_EXAMPLE_RATING, EXAMPLE_RATINGS = 1400, 1_000_000  # So many give the ranker all its examples.
PER_SAMPLED_RATING, SAMPLED_RATINGS = 40, 10_000_000  # `stacked` finds neighbours from so many.
PER_RATING_ON_DRIVER = 12
"""Bytes. All but the last are fitted to the peaks that `benchmarks.scale` measures."""

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available() -> float:
    """Bytes that this process may use: STARCAST_MEMORY_GB, or what machine and container allow."""
    if stated := os.environ.get("STARCAST_MEMORY_GB"):
        try:
            return float(stated) * 1e9
        except ValueError:
            raise InputError(f"STARCAST_MEMORY_GB must be a number, not {stated!r}.") from None
    limits = [Path(name).read_text().strip() for name in _CGROUP_LIMITS if Path(name).exists()]
    free = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return float(min([free, *(int(limit) for limit in limits if limit.isdigit())]))


def require(rows: int, movies: int, *, on_one_machine: bool) -> None:
    """Raise InputError if this process has too little memory for so many ratings and events."""
    each = PER_RATING if on_one_machine else PER_RATING_ON_DRIVER
    samples = PER_EXAMPLE_RATING * min(rows, EXAMPLE_RATINGS)
    samples += PER_SAMPLED_RATING * min(rows, SAMPLED_RATINGS)
    needed, have = FIXED + samples + each * rows + PER_MOVIE * movies, available()
    if needed > have:
        raise InputError(
            f"Training on {rows:,} rows needs about {needed / 1e9:.1f} GB of memory, and "
            f"{have / 1e9:.1f} GB is available. Use a larger machine, or a cluster with --ray "
            "ADDRESS. To try anyway, set STARCAST_MEMORY_GB to a higher figure."
        )
