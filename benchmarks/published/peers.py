"""Running the peers, each in a process with one thread, and reading their results from disk."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ORDERED = "ml-1m-ordered", "amazon-beauty", "amazon-sports"
SETS_OF = {
    "ease": (*ORDERED, "gowalla"),
    "als": (*ORDERED, "gowalla"),
    "sasrec": ORDERED,
    "hstu": ORDERED,
}
ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")},
    # Else glibc maps each large tensor afresh, and the peer is charged for the page faults.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**31),
    "PYTHONPATH": str(Path(__file__).parents[2]),
    "PYTHONWARNINGS": "ignore",
}


@dataclass(frozen=True)
class Peers:
    python: Path | None
    cache: Path
    minutes: float

    def result(self, data, name, peer):
        """The best so far, or None. With a `python`, the peer first uses what time it has left."""
        path = self.cache / f"{name}_{peer}.json"
        result = read(path)
        is_done = "figure" in result and (
            result["converged"] or result["spent"] >= 60 * self.minutes
        )
        if self.python and not is_done:
            self.cache.mkdir(parents=True, exist_ok=True)
            module = "benchmarks.published.peer_fits"
            subprocess.run(
                [self.python, "-m", module, data, name, peer, path, str(self.minutes)],
                env=os.environ | ENVIRONMENT,
                check=True,
            )
            result = read(path)
        return result if "figure" in result else None


def read(path):
    return json.loads(path.read_text()) if path.exists() else {}
