import shutil

import pytest

from starcast import Starcast


def add_candidate(url):
    with Starcast(url) as starcast:
        starcast.train(preset="fast", models=["movie"], activate="never")
    return url


@pytest.fixture(scope="session")
def two_runs_template(sqlite_template, tmp_path_factory):
    return add_candidate(shutil.copy(sqlite_template, tmp_path_factory.mktemp("two-runs")))


@pytest.fixture(scope="session")
def two_runs_on_postgres(postgres, postgres_template):
    return add_candidate(postgres.new_database(postgres_template)).rpartition("/")[2]


@pytest.fixture
def two_runs_sqlite(two_runs_template, tmp_path):
    return f"sqlite:///{shutil.copy(two_runs_template, tmp_path)}"


@pytest.fixture(params=["sqlite", "postgresql"])
def two_runs(request):
    """The URL of a store of each kind. Run 1 is active, and run 2 has only the model `movie`."""
    if request.param == "sqlite":
        return request.getfixturevalue("two_runs_sqlite")
    template = request.getfixturevalue("two_runs_on_postgres")
    return request.getfixturevalue("postgres").new_database(template)


@pytest.fixture
def site(two_runs):
    with Starcast(two_runs) as opened:
        yield opened
