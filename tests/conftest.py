import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, settings

from harness.postgres import Postgres, find_programs
from harness.servers import STARCAST
from starcast import Starcast
from starcast_core.store import Store
from starcast_service.app import create_app
from starcast_service.settings import Settings
from starcast_training.compute.cluster import one_blas_thread
from starcast_training.models import RECIPES
from tests import world

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    """Keep the developer's settings and caches out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("STARCAST_")]:
            patch.delenv(name)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


def need(found, name):
    """CI installs every program, so there a missing one is a failure."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


@pytest.fixture(autouse=True)
def one_thread():
    """As in a training job. Tests run side by side, where BLAS's threads only get in the way."""
    with one_blas_thread():
        yield


@pytest.fixture(scope="session")
def program():
    """Finds a program by any of its names."""
    path = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
    return lambda *names: need(
        next(filter(None, (shutil.which(name, path=path) for name in names)), None), names[0]
    )


@pytest.fixture(scope="session")
def postgres():
    need(find_programs(), "PostgreSQL")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def db_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/starcast.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def store(db_url):
    with Store(db_url) as opened:
        yield opened


def train_world(url):
    with Starcast(url) as starcast:
        starcast.import_ratings(world.ratings(), movies=world.movies_table())
        starcast.train(preset="fast", models=[recipe.name for recipe in RECIPES])
    return url


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    return train_world(tmp_path_factory.mktemp("template") / "starcast.db")


@pytest.fixture(scope="session")
def postgres_template(postgres):
    return train_world(postgres.new_database()).rpartition("/")[2]


@pytest.fixture
def trained_sqlite(sqlite_template, tmp_path):
    return f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}"


@pytest.fixture(params=["sqlite", "postgresql"])
def trained(request):
    """The URL of a store of each kind, which has the small world and one run of every model."""
    if request.param == "sqlite":
        return request.getfixturevalue("trained_sqlite")
    template = request.getfixturevalue("postgres_template")
    return request.getfixturevalue("postgres").new_database(template)


@pytest.fixture(scope="session")
def shop_template(tmp_path_factory):
    return world.train_shop(tmp_path_factory.mktemp("shop") / "shop.db")


@pytest.fixture
def shop_url(shop_template, tmp_path):
    """A SQLite store with the world's events and attributes and no ratings, and one run."""
    return f"sqlite:///{shutil.copy(shop_template, tmp_path)}"


@pytest.fixture
def shop(shop_url):
    with Starcast(shop_url) as opened:
        yield opened


@pytest.fixture
def empty(db_url):
    """The Python API on an empty database of each kind."""
    with Starcast(db_url) as opened:
        yield opened


@pytest.fixture
def starcast(trained):
    with Starcast(trained) as opened:
        yield opened


@pytest.fixture
def client_of():
    """Makes a client of an app in this process, from a database's URL and other settings."""
    with ExitStack() as stack:

        def make(url, address="127.0.0.1", **settings):
            app = create_app(Settings(database_url=url, **settings))
            return stack.enter_context(TestClient(app, "http://localhost", client=(address, 1)))

        yield make


@pytest.fixture
def client(client_of, trained_sqlite):
    return client_of(trained_sqlite)


@pytest.fixture
def command(tmp_path):
    """Runs `starcast` in a process of its own, and checks that its exit status is `fails`."""

    def run(*words, fails=False, env=None):
        done = subprocess.run(
            [*STARCAST, *map(str, words)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
        )
        assert done.returncode == fails and "Traceback" not in done.stderr, done.stderr
        return done.stderr if fails else done.stdout

    return run


@pytest.fixture
def file(tmp_path):
    """Writes text or bytes to a file, and returns its path."""

    def write(content, name="ratings.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write
