"""Real processes on loopback, for benchmarks and tests."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest import mock

import httpx
import psutil

from harness.postgres import free_port

# Ray reads these as it is imported. The second keeps it from looking for an outside address.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")

ROOT = Path(__file__).parent.parent
STARCAST = (sys.executable, "-m", "starcast")


def eventually(condition, seconds=30):
    """Wait until `condition()` is true, and return it."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if result := condition():
                return result
        time.sleep(0.02)
    raise TimeoutError(f"Still not true after {seconds} s.")


class Server:
    """A command with `{port}` in it, in a process group of its own, and a client for it."""

    def __init__(self, *command, env=None, probe="/health/ready", wait=60, **options):
        self.port = options.pop("port", None) or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [str(word).replace("{port}", str(self.port)) for word in command],
            env=os.environ | (env or {}),
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
            **options,
        )
        try:
            eventually(lambda: self.process.poll() is not None or self._answers(probe), wait)
        except TimeoutError:
            self.kill()
        if self.process.poll() is not None:
            raise RuntimeError(f"The server did not start:\n{self.log()}")

    def _answers(self, probe):
        return self.client.get(probe).is_success

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        self.kill()
        self.client.close()
        self._log.close()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if "--multiprocessing-fork" in child.cmdline()]

    def log(self):
        self._log.seek(0)
        return self._log.read()


def serve(db, *flags, **options):
    return Server(*STARCAST, "serve", "--db", db, "--port", "{port}", *flags, **options)


class RayNodes:
    """A head and one more node, each with one processor, which talk only over loopback."""

    def __enter__(self):
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "object_store_memory": 2**31, "node_ip_address": "127.0.0.1"}
        # Ray's API server asks cloud metadata addresses where it runs, even with usage
        # statistics and the dashboard off. Training has no need of it.
        with mock.patch("ray._private.node.Node.start_api_server"):
            self.cluster = Cluster(initialize_head=True, head_node_args=node)
        self.second = self.cluster.add_node(**node)
        self.address = self.cluster.address
        return self

    def kill_second(self):
        self.cluster.remove_node(self.second, allow_graceful=False)

    def __exit__(self, *_):
        self.cluster.shutdown()
