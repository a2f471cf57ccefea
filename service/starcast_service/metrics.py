"""Prometheus metrics that add up over workers.

A worker counts in plain numbers, and saves them in a shared folder several times a second. So a
request takes no lock, as it would in prometheus_client's own multiprocess mode.
"""

import contextlib
import threading
import time
import uuid
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import get_args

import msgspec
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from starcast_core.errors import StarcastError
from starcast_core.runs import registry
from starcast_core.serving.follower import Follower
from starcast_core.store import Store, training

BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 10.0)

_COUNTERS = {
    "lookups": "Predictions and lists asked for.",
    "unknown_users": "Lookups whose user has no rating or event.",
    "predictions": "Pairs predicted.",
    "unknown_movies": "Pairs whose movie has no rating in the run.",
    "events": "Posted events that were stored.",
    "live_ratings": "Posted ratings that were compared with our prediction.",
    "live_squared_error": "The sum of those comparisons' squared errors.",
}
_RATIOS = {
    "unknown_user_share": ("unknown_users", "lookups", 1.0),
    "unknown_movie_share": ("unknown_movies", "predictions", 1.0),
    "live_rmse": ("live_squared_error", "live_ratings", 0.5),
}

Key = tuple[str, str, int]
"""What is counted, on which route, and a status or a bucket."""


class Metrics(Collector):
    """This worker's counts. With a `folder`, they are added to the other workers' there."""

    def __init__(self, folder: str | None, follower: Follower) -> None:
        self._counts: defaultdict[Key, float] = defaultdict(float)
        self._path = Path(folder, f"{uuid.uuid4().hex}.json") if folder else None
        self._follower, self._saved, self._saving = follower, b"", threading.Lock()

    def observe(self, route: str, status: int, seconds: float) -> None:
        """Count one request, and its latency."""
        counts = self._counts
        counts["status", route, status] += 1
        counts["bucket", route, bisect_left(BUCKETS, seconds)] += 1
        counts["seconds", route, 0] += seconds

    def add(self, **amounts: float) -> None:
        """Add to the counters of these names: see _COUNTERS."""
        for name, amount in amounts.items():
            self._counts[name, "", 0] += amount

    def save(self) -> None:
        """Write this worker's counts to its file, if they have changed."""
        with self._saving, contextlib.suppress(OSError):  # A full disk must not stop the service.
            data = msgspec.json.encode(list(self._counts.copy().items()))
            if self._path and data != self._saved:
                self._path.with_suffix(".new").write_bytes(data)
                self._path.with_suffix(".new").replace(self._path)
                self._saved = data

    def render(self) -> bytes:
        """All metrics, in Prometheus's text format."""
        self.save()
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        totals = self._totals()
        requests = CounterMetricFamily("starcast_requests", "Requests.", labels=["route", "status"])
        latency = HistogramMetricFamily("starcast_request_seconds", "Latency.", labels=["route"])
        for (kind, route, status), value in sorted(totals.items()):
            if kind == "status":
                requests.add_metric([route, str(status)], value)
            elif kind == "seconds":
                counts = accumulate(totals["bucket", route, at] for at in range(len(BUCKETS) + 1))
                bounds = [*map(str, BUCKETS), "+Inf"]
                latency.add_metric([route], list(zip(bounds, counts, strict=True)), value)
        yield from (requests, latency)
        for name, text in _COUNTERS.items():
            yield CounterMetricFamily(f"starcast_{name}", text, totals[name, "", 0])
        for name, (top, bottom, power) in _RATIOS.items():
            if count := totals[bottom, "", 0]:
                ratio = (totals[top, "", 0] / count) ** power
                yield GaugeMetricFamily(f"starcast_{name}", "Since the service started.", ratio)
        in_step = self._follower.problem is None
        yield GaugeMetricFamily("starcast_in_step", "1 if following the active run.", in_step)
        if served := self._follower.served:
            info = served.cached.info
            yield GaugeMetricFamily("starcast_run", "The run being served.", info.id)
            age = time.time() - info.created
            yield GaugeMetricFamily("starcast_run_age_seconds", "Since it was saved.", age)
        with contextlib.suppress(StarcastError):  # The rest must be seen while the store is away.
            yield from _of_training(self._follower.reachable_store())

    def _totals(self) -> Counter[Key]:
        """The sum of every worker's counts."""
        totals: Counter[Key] = Counter()
        if self._path is None or not self._path.exists():
            totals.update(self._counts.copy())
        for path in self._path.parent.glob("*.json") if self._path else ():
            totals.update(
                dict(msgspec.json.decode(path.read_bytes(), type=list[tuple[Key, float]]))
            )
        return totals


def _of_training(store: Store) -> Iterator[Metric]:
    """What the store knows of training jobs, wherever they run."""
    with store.reading(live=True) as connection:
        status, is_outdated = training.read_status(connection), registry.is_outdated(connection)
    gauges = [
        ("running", "1 while a job is training.", float(status.is_training)),
        ("needed", "1 if the data has changed since the last run.", float(is_outdated)),
    ]
    if last := status.last:
        gauges += [
            ("last_timestamp_seconds", "When the last job ended.", last.ended),
            ("last_duration_seconds", "How long it took.", last.ended - last.started),
        ]
        results = GaugeMetricFamily(
            "starcast_training_last_result", "1 for how the last job ended.", labels=["result"]
        )
        for result in get_args(training.Result):
            results.add_metric([result.replace(" ", "_")], result == last.result)
        yield results
    for name, text, value in gauges:
        yield GaugeMetricFamily(f"starcast_training_{name}", text, value)
