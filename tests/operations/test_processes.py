"""The service's own processes, and the machines that it finds itself on."""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from harness.servers import ROOT, eventually, serve
from starcast import Starcast, StarcastError
from starcast_training.compute.cluster import Threads
from tests.world import without_ids

KERNELS = "starcast_training/compute/kernels"


def is_free(port):
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True


@pytest.mark.parametrize(("how", "workers"), [("TERM", 1), ("HUP", 1), ("KILL", 2)])
def test_a_parent_that_ends_leaves_nothing_behind(trained_sqlite, tmp_path, how, workers):
    (scratch := tmp_path / "scratch").mkdir()
    with serve(trained_sqlite, f"--workers={workers}", env={"TMPDIR": str(scratch)}) as server:
        children = server.workers()
        assert len(children) == workers and list(scratch.iterdir())
        server.process.send_signal(signal.Signals[f"SIG{how}"])
        eventually(lambda: is_free(server.port) and not list(scratch.iterdir()))

        def has_ended(child):
            with suppress(psutil.NoSuchProcess):
                return child.status() == psutil.STATUS_ZOMBIE
            return True

        eventually(lambda: all(map(has_ended, children)))


def test_one_worker_outlasts_a_copy_over_its_cache(trained_sqlite, tmp_path):
    with serve(trained_sqlite) as server:
        before = without_ids(server.client.get("/users/u0/recommendations").json())
        assert len(before["items"]) == 10
        (cached,) = tmp_path.glob("*-cache/*.run")
        assert not cached.stat().st_mode & 0o222
        cached.chmod(0o600)  # Root's `cp` would not need this.
        (worker,) = server.workers()
        cached.write_bytes(b"")
        worker.kill()  # As the next answer would, unless the file has been mended by then.
        eventually(
            lambda: without_ids(server.client.get("/users/u0/recommendations").json()) == before
        )
        assert server.process.poll() is None


def test_a_run_is_served_without_os_pread(trained_sqlite, monkeypatch):
    monkeypatch.delattr(os, "pread")  # As on Windows.
    with Starcast(trained_sqlite) as starcast:
        assert starcast.predict("u0", "m0")["user_known"] and starcast.erase("u0")


def test_an_old_sqlite_is_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StarcastError, match=r"needs SQLite 3\.35"):
        Starcast(tmp_path / "new.db")
    assert list(tmp_path.iterdir()) == []


def test_threads_keep_to_a_containers_quota(monkeypatch):
    quota = "joblib.externals.loky.backend.context._cpu_count_cgroup"
    monkeypatch.setattr(quota, lambda _: 1)
    assert Threads().count == 1


@pytest.fixture
def kernels(tmp_path):
    """Runs a kernel from a copy of the package, and gives its answer."""
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "training" / KERNELS, tmp_path / KERNELS, ignore=ignore)
    (tmp_path / "starcast_training" / "__init__.py").touch()
    shutil.copytree(ROOT / "core/starcast_core", tmp_path / "starcast_core", ignore=ignore)
    program = (
        "import numpy as np; from starcast_training.compute.kernels.rows import *;"
        "ones = padded(np.ones((1, 3))); print(products(np.arange(2), np.arange(1), ones, ones)[0])"
    )

    def run(**env):
        env = {**os.environ, "NUMBA_CACHE_DIR": "", **env}
        return float(
            subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=env)
        )

    return run


def test_an_edit_of_the_vectors_is_compiled_into_the_kernels(kernels, tmp_path):
    assert kernels() == 3 and list(tmp_path.rglob("*.nbi"))
    vectors = tmp_path / "starcast_core/kernels/vectors.py"
    vectors.write_text(vectors.read_text().replace('operator.mul, "fmul"', 'operator.mul, "fadd"'))
    assert kernels() == 6


def test_kernels_run_with_no_writable_folder(kernels, tmp_path):
    (blocked := tmp_path / KERNELS / "__pycache__").touch()  # Stops root too.
    assert kernels(XDG_CACHE_HOME=str(blocked), HOME=str(blocked)) == 3
