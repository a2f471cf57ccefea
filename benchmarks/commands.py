"""Timing a command, and its peak memory."""

import subprocess
import time
from typing import NamedTuple

from harness.servers import STARCAST


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def cost(*command):
    """By GNU time, since a child of ours would count our own memory in its peak."""
    started = time.perf_counter()
    timed = ["/usr/bin/time", "--format=%M", *map(str, command)]
    done = subprocess.run(timed, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Cost(time.perf_counter() - started, int(done.stderr.split()[-1]) * 1024 / 1e9)


def starcast(*words):
    return cost(*STARCAST, *words)
