import pytest

from harness.servers import RayNodes
from starcast import Starcast
from tests import world

pytest.importorskip("ray")
OPTIONS = {
    "preset": "fast",
    "models": ["movie_user_genre_reg", "svd", "svd_reg", "bayesian", "stacked"],
}


def results(starcast, **more):
    rmse = starcast.train(**OPTIONS, **more)
    table = [row.model_dump(exclude={"fit_seconds"}) for row in rmse.models]
    assert len(table) == len(OPTIONS["models"]) and len(starcast.recommend_all())
    return table, starcast.ranking().hold_outs, starcast.recommend_all().to_pydict()


def test_two_nodes_give_one_machines_run_even_if_one_is_killed(postgres, postgres_template):
    with Starcast(postgres.new_database(postgres_template)) as starcast, RayNodes() as nodes:
        starcast.import_events(world.events(users=200), movies=world.movie_attributes())
        killed = []

        def sabotage(step, done=0, total=None):
            if step.startswith("Evaluating") and done == 2:
                killed.append(nodes.kill_second())

        assert results(starcast, ray=nodes.address, progress=sabotage) == results(starcast)
        assert len(killed) == 1
