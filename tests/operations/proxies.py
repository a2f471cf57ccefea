"""Real proxies on loopback: nginx before the service, and PgBouncer before PostgreSQL."""

import os
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from harness.postgres import PASSWORD, free_port
from harness.servers import ROOT, Server, eventually

FOLDERS = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"


def nginx(program, site, folder, probe="/health/ready"):
    """`site` is what goes in the `http` block, and listens on port 8080."""
    port, paths = free_port(), "".join(f"{name}_temp_path {folder};" for name in FOLDERS)
    (config := folder / f"nginx-{port}.conf").write_text(
        f"daemon off; master_process off; pid {config}.pid; events {{}} "
        f"http {{ access_log off; {paths}\n{site.replace(':8080;', f':{port};')} }}"
    )
    return Server(program("nginx"), "-e", "stderr", "-c", config, port=port, probe=probe)


def our_site(one, other):
    """deploy/nginx.conf, for replicas on these two ports."""
    site = (ROOT / "deploy" / "nginx.conf").read_text()
    return site.replace(":8001 ", f":{one} ").replace(":8002 ", f":{other} ")


@contextmanager
def pgbouncer(program, postgres, url):
    """The URL of the same database through a pooler that hands each transaction any connection."""
    port = free_port()
    pooled = url.replace(f":{postgres.port}/", f":{port}/")

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(pooled):
            return True

    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "users").write_text(f'"starcast" "{PASSWORD}"\n')
        (folder / "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users\npool_mode = transaction\n"
            "server_round_robin = 1\nmin_pool_size = 3\n"
        )
        user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        with subprocess.Popen(
            [program("pgbouncer"), "-q", "pool.ini"], cwd=folder, user=user
        ) as pool:
            try:
                eventually(answers)
                yield pooled
            finally:
                pool.kill()
