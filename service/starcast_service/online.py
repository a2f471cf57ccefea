"""What runs earn, read from the store no more often than the store can afford."""

import threading
import time

from starcast_core.online import trials
from starcast_core.online.report import OnlineReport
from starcast_core.serving.follower import Follower

_REUSE, _MAX_REUSE = 10, 5.0
"""A report is reused for so many times as long as it took to make, and so many seconds at most."""


class OnlineReports:
    """However many callers ask, only one at a time reads the store."""

    def __init__(self, follower: Follower) -> None:
        self._follower, self._reading = follower, threading.Lock()
        self._report: OnlineReport | None = None
        self._expires = 0.0

    def latest(self) -> OnlineReport:
        """The report. It may take seconds in a large trial, so call it in a thread."""
        with self._reading:
            if self._report is None or time.monotonic() >= self._expires:
                started = time.monotonic()
                self._report = trials.report(self._follower.reachable_store())
                ended = time.monotonic()
                self._expires = ended + min(_REUSE * (ended - started), _MAX_REUSE)
            return self._report
