"""One feature matrix serves lists, similar movies and predictions, and ignores what is useless."""

import numpy as np
import pytest

import starcast
from starcast_core.features.encoders import Directions, Ranks, TfIdf
from starcast_core.features.matrix import is_tally
from tests import world
from tests.world import camp_share, listed

FAST = {"preset": "fast", "models": ["bayesian"]}


def dense(cells, height, width):
    matrix = np.zeros((height, width))
    matrix[cells.rows, cells.columns] = cells.values
    return matrix


def noise(name, ids):
    random = np.random.default_rng(1)
    return {
        name: ids,
        "serial": [f"s{n}" for n in range(len(ids))],
        "row": list(range(len(ids))),
        "size": random.lognormal(size=len(ids)),
        "coin": random.random(len(ids)) < 0.5,
        "group": random.choice(list("abcde"), len(ids)),
        "words": [" ".join(random.choice(list("abcdefghijklmnop"), 8)) for _ in ids],
        "vector": random.normal(size=(len(ids), 5)).tolist(),
    }


def test_tf_idf_by_hand():
    encoder, cells = TfIdf.fit(["Red red car", "red bus 7", "A CAR", None, "red"], True, fewest=2)
    matrix = dense(cells, 5, encoder.width)
    red, car = (1 + np.log(2)) * np.log(1 + 4 / 3), np.log(1 + 4 / 2)
    assert encoder.width == 2
    assert matrix @ matrix[0] == pytest.approx(
        [1, red, car, 0, red] / np.array([1, *[np.hypot(red, car)] * 4])
    )


@pytest.mark.parametrize(
    ("fit", "values"),
    [
        (lambda values: TfIdf.fit(values, False, 1), [["a", "b"], ["a", "b", "c"], None, ["d"]]),
        (Ranks.fit, [1, 2, None, 10**9, *range(3, 20)]),
        (Ranks.fit, ["2020-01-01", "2020-01-02T10:00", None, "2024-01-01", *["2022-01-01"] * 9]),
        (Directions.fit, [[9, 1], [9, 1.2], None, [9, -3], [1, 2, 3]]),
    ],
)
def test_near_values_are_alike_and_new_rows_are_encoded_as_fitted_ones(fit, values):
    encoder, cells = fit(values)
    matrix = dense(cells, len(values), encoder.width)
    same, near, missing, far = (matrix @ matrix[0])[:4]
    assert same == pytest.approx(1) and near > 0.6 and missing == 0 and far < 0.1
    assert np.allclose(dense(encoder.encode(values), len(values), encoder.width), matrix)
    assert len(encoder.encode([None, ["unheard of"]]).rows) == 0


def test_tallies():
    names = (
        "average_rating",
        "ratingsCount",
        "vote_count",
        "Sales rank",
        "Sale price",
        "start",
        "price",
    )
    assert [is_tally(name, "number") for name in names] == [True] * 4 + [False] * 3


@pytest.mark.parametrize("name", ["studio", "blurb", "embedding"])
def test_a_new_movie_is_found_by_any_attribute_that_tells(name):
    described = world.movie_attributes()
    table = {key: described[key] for key in ("movie_id", name, "price")}
    with starcast.fit(events=world.events(), movies=table, preset="fast") as shop:
        assert set(shop.ranking().fields) == {name}
        shop.put_movies(
            {"movie_id": f"new{n}", "attributes": {name: described[name][n]}} for n in (0, 1)
        )
        for _ in "added live", "trained as cold":
            for camp in 0, 1:
                assert camp_share({"items": shop.similar(f"new{camp}")}, camp) == 1
                best = shop.recommend(f"u{camp}", 1, include=["new0", "new1"], explain=True)
                assert listed(best) == [f"new{camp}"] and best["items"][0]["because"]
            shop.train(preset="fast")


def test_noise_changes_nothing():
    movie_ids, user_ids = (
        [own.movie_id for own in world.movies()],
        world.user_attributes()["user_id"],
    )
    with starcast.fit(world.ratings(), world.movies_table(), **FAST) as store:
        before = store.ranking().hold_outs, store.recommend_all(), store.similar("m0")
        store.import_movies(noise("movie_id", movie_ids), users=noise("user_id", user_ids))
        store.train(**FAST)
        assert (store.ranking().hold_outs, store.recommend_all(), store.similar("m0")) == before


def test_attributes_give_predictions_for_movies_and_users_with_no_ratings():
    rows = [
        row
        for row in world.rows_of(world.ratings())
        if row[1] not in ("m0", "m1") and row[0] != "u0"
    ]
    given = {
        "movies": world.movie_attributes(),
        "users": world.user_attributes(),
        "models": ["bayesian"],
    }
    with starcast.fit(world.table_of(rows), **given) as store:

        def taste(user, movies=range(2, 80)):
            """How much more they like the even movies than the odd."""
            ratings = [store.predict(user, f"m{n}")["rating"] for n in movies]
            return np.mean(ratings[::2]) - np.mean(ratings[1::2])

        assert taste("u2", [0, 1]) > 1 and taste("u3", [0, 1]) < -1
        assert taste("u0") > 0.5 and abs(taste("stranger")) < 0.4
        store.put_user("stranger", {"club": "hearts"})
        assert taste("stranger") < -0.5
        first = store.recommend_for(attributes={"club": "hearts"}, n=1)["items"][0]
        assert first["rating"] == store.predict("stranger", first["movie_id"])["rating"]
        assert store.engine.run.user_attributes[0] == {"club": "hearts"}  # And no e-mail address.
