"""What a worker holds, and the thread that keeps it in step with the store."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from starcast_core.errors import StarcastError
from starcast_core.serving.follower import Follower
from starcast_core.store import Store
from starcast_service.metrics import Metrics
from starcast_service.online import OnlineReports
from starcast_service.settings import Settings
from starcast_service.writer import Writer

POLL = 0.2
RETRY = 1.0
"""Seconds between looks at the store, and after one that failed."""

_logger = logging.getLogger("starcast")


class Service:
    """One worker's store, and all that works on it. Endpoints are given this."""

    def __init__(self, settings: Settings) -> None:
        self.store = Store(settings.database_url, migrate=False)
        self.follower = Follower(self.store, warms_up=True)
        self.metrics = Metrics(settings.metrics_dir, self.follower)
        self.writer = Writer(self.follower, self.metrics, settings.max_pending_writes)
        self.online = OnlineReports(self.follower)
        self._migrated = False

    @contextmanager
    def following(self) -> Iterator[None]:
        """Load the active run, and keep up with the store in a thread until the block ends."""
        stop = threading.Event()

        def follow() -> None:
            pause = POLL
            while not stop.wait(pause):
                pause = POLL if self._step() else RETRY

        self._step()
        thread = threading.Thread(target=follow, name="starcast-follower", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join(2)
            self.follower.counter.close()
            self.store.close()

    def _step(self) -> bool:
        """Look at the store once. If that fails, set `follower.problem` and return False."""
        self.metrics.save()
        try:
            if not self._migrated:
                self.store.migrate()
                self._migrated = True
            self.follower.refresh()
            return True
        except StarcastError as error:
            self.follower.set_problem(str(error))
        except Exception as error:  # Whatever it is, the loaded run must go on being served.
            problem = f"Cannot follow the store ({type(error).__name__}). See the log."
            if problem != self.follower.problem:
                _logger.exception(problem)
            self.follower.problem = problem
        return False
