"""Running the service under uvicorn: a parent that holds the port, and workers that it restarts."""

import gc
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from typing import TYPE_CHECKING

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from starcast_core.errors import InputError, UnavailableError
from starcast_core.store import Store
from starcast_service import logs
from starcast_service.settings import Settings, is_loopback

if TYPE_CHECKING:
    from fastapi import FastAPI

GRACE = 25
"""Seconds that requests in flight get after SIGTERM: less than Kubernetes allows by default."""

_SWITCH_INTERVAL = 0.0002
"""How long a background thread may keep the event loop waiting for the interpreter."""

_YOUNG_OBJECTS = 20_000
"""Between garbage collections. With Python's own figure, bulk writes set off long, full ones."""


def check_address(host: str, port: int) -> None:
    """Raise InputError if we cannot listen there, or it would not be safe with no keys."""
    settings = Settings()
    if not (is_loopback(host) or settings.has_keys or settings.published_on_loopback):
        raise InputError(
            f"To listen on {host}, set STARCAST_API_KEYS. In a container whose port is published "
            "only on loopback, STARCAST_PUBLISHED_ON_LOOPBACK=true will do."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise InputError(f"Cannot listen on {host}:{port}: {cause}. Try --port.") from None


def serve(database_url: str, host: str, port: int, workers: int) -> None:
    """Migrate the store, and serve it until a signal ends us."""
    check_address(host, port)
    Store(database_url).close()
    with tempfile.TemporaryDirectory(prefix="starcast-metrics-") as folder:
        os.environ.update(STARCAST_DATABASE_URL=database_url, STARCAST_METRICS_DIR=folder)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # It would take one for each host core.
        config = uvicorn.Config(
            f"{__name__}:create_worker",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            log_config=logs.CONFIG,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=75,  # Longer than a proxy's, so that it is the proxy that hangs up.
            timeout_graceful_shutdown=GRACE,
        )
        supervisor = _Supervisor(config)
        supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        raise UnavailableError("A worker could not start. The log above has the cause.")


class _Supervisor(Multiprocess):
    """Restarts a worker that dies, even if it is the only one."""

    def __init__(self, config: uvicorn.Config) -> None:
        hangups = [signal.SIGHUP] if hasattr(signal, "SIGHUP") else []
        before = {number: signal.getsignal(number) for number in hangups}
        super().__init__(config, [config.bind_socket()])
        for number, handler in before.items():  # Closing the terminal ends us, but for nohup.
            signal.signal(number, handler)

    def terminate_all(self) -> None:
        for listener in self.sockets:  # Or callers would queue here, and not try another replica.
            listener.close()
        super().terminate_all()


def create_worker() -> FastAPI:
    """The app, in a process that does nothing else and does not outlive its parent."""
    from starcast_service.app import create_app

    threading.Thread(target=_stop_with_parent, name="starcast-orphan", daemon=True).start()
    app = create_app()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    return app


def _stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        shutil.rmtree(os.environ["STARCAST_METRICS_DIR"], ignore_errors=True)
        signal.raise_signal(signal.SIGTERM)
