import shutil

import pytest

from starcast import Starcast
from tests import site as whole_site


@pytest.fixture(scope="session")
def site_template(tmp_path_factory):
    return whole_site.train(tmp_path_factory.mktemp("site") / "site.db", 600)


@pytest.fixture
def site_url(site_template, tmp_path):
    return f"sqlite:///{shutil.copy(site_template, tmp_path)}"


@pytest.fixture
def site(site_url):
    with Starcast(site_url) as opened:
        yield opened
