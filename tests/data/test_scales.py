"""Codes for "not rated" and counts are told from ratings."""

import numpy as np
import pytest

from starcast import Starcast, StarcastError, fit
from starcast_core.data.scale import Scale
from tests.data.reading import imported

TEN = dict(zip(range(1, 11), (12, 11, 18, 34, 67, 129, 222, 241, 140, 124), strict=True))
FIVE = {1: 60, 2: 110, 3: 260, 4: 350, 5: 220}
RANDOM = np.random.default_rng(0)


def table(values):
    """From a list of ratings, or from how many there are of each."""
    if isinstance(values, dict):
        values = np.repeat(list(values), list(values.values()))
    count = len(values)
    return {"user": np.arange(count) // 7, "movie": np.arange(count) % 7, "rating": values}


@pytest.mark.parametrize(
    ("real", "code", "count"),
    [
        (TEN, 0, 1600),
        (TEN, 0, 60),
        (TEN, -1, 230),
        (TEN, 99, 400),
        (FIVE, 0, 150),
        (FIVE, -1, 40),
        (FIVE, 9, 80),
        (FIVE, -999, 500),
        ({1: 10, 2: 12, 3: 36, 4: 170, 5: 720}, 0, 54),
        ({0.5: 14, 1: 28, 3: 200, 3.5: 130, 5: 130}, 0, 100),
        ({1: 290, 2: 710, 3: 2000, 4: 3400, 5: 3200}, 0, 340),
        ({7: 2, 9: 3}, 0, 3),
    ],
)
def test_a_code_is_refused_until_an_option_says_what_it_is(real, code, count):
    source = table(real | {code: count})
    with pytest.raises(StarcastError, match=rf"are {code}, .* --unrated {code}\..*--scale"):
        imported(source)
    summary, _ = imported(source, unrated=code)
    assert (summary.ratings, summary.unrated) == (sum(real.values()), count)
    assert summary.mean == pytest.approx(np.mean(table(real)["rating"]))
    assert imported(source, scale=(min(code, 0), max(code, 10)))[0].unrated == 0


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        (TEN | {0: 1}, (0, 10)),
        (TEN | {0: 14}, (0, 10)),
        (dict.fromkeys(range(6), 50), (0, 5)),
        (RANDOM.normal(3.2, 1.2, 3000).round().clip(0, 5), (0, 5)),
        ({0: 254, 1: 421, 2: 486}, (0, 2)),
        ({0: 700, 1: 300}, (0, 1)),
        ({-1: 300, 1: 700}, (-1, 1)),
        ({-1: 300, 0: 500, 1: 200}, (-1, 1)),
        ({-2: 50, -1: 100, 0: 500, 1: 200, 2: 150}, (-2, 2)),
        ({1: 550, 2: 50, 3: 30, 4: 70, 5: 300}, (1, 5)),
        ({1: 300, 5: 700}, (1, 5)),
        ({20: 5, 40: 10, 60: 30, 80: 35, 100: 20}, (1, 100)),
        ([0, *RANDOM.normal(65, 18, 3000).round().clip(0, 100)], (0, 100)),
    ],
)
def test_real_ratings_import_as_they_stand(values, scale):
    assert imported(table(values))[0].scale == Scale(*scale)


def test_a_zero_that_is_read_as_a_rating_is_noted():
    assert "--unrated 0" in imported(table(TEN | {0: 5}))[0].files[0].notes[0]
    assert imported(table(TEN))[0].files[0].notes == []


@pytest.mark.parametrize("code", [0, -1, 99])
def test_a_code_outside_the_stores_scale_is_told_of_the_option(code):
    with Starcast() as starcast:
        starcast.set_scale(1, 5)
        for count in 1, 400:
            with pytest.raises(StarcastError, match=f"--unrated {code}"):
                starcast.import_ratings(table(FIVE | {code: count}))
        assert starcast.import_ratings(table(FIVE | {code: 400}), unrated=[code]).added == 1000


def test_a_code_may_be_a_word_or_nothing(file):
    path = file("user,movie,rating\na,x,4\na,y,\na,z,?\nb,x,0.0\n")
    with pytest.raises(StarcastError, match="--unrated ''"):
        imported(path, unrated=0)
    summary, _ = imported(path, unrated=["", "?", "0"])
    assert (summary.ratings, summary.unrated, summary.users, summary.skipped) == (1, 3, 1, 0)
    with pytest.raises(StarcastError, match="only rows that are not rated"):
        imported(path, unrated=["", "?", "0", "4"])


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.geometric(0.15, 200).clip(max=34),
        RANDOM.integers(1, 35, 300),
        RANDOM.geometric(0.04, 2000).clip(max=100),
        RANDOM.geometric(0.45, 500),
        RANDOM.geometric(0.6, 500).clip(max=5),
        RANDOM.poisson(1.2, 500),
        RANDOM.lognormal(1.5, 1, 500).round(1).clip(max=99),
        RANDOM.lognormal(5, 2, 500).round(),
        [3, 1, 27, 12, 2, 8],
    ],
)
def test_counts_are_refused_until_a_scale_is_given(values):
    with pytest.raises(StarcastError, match=r"look like counts.*--scale"):
        imported(table(values))
    assert imported(table(values), scale=(0, max(values)))[0].ratings == len(values)


def test_lists_are_ordered_even_if_no_rating_reaches_the_top_quarter():
    quality = RANDOM.permutation(np.linspace(15, 65, 20))
    pairs = [(user, movie) for user in range(30) for movie in range(20) if (user + movie) % 3]
    users, movies = np.array(pairs).T
    ratings = (quality[movies] + RANDOM.normal(0, 3, len(pairs))).round()
    source = {"user": users, "movie": movies, "rating": ratings}
    with fit(source, scale=(1, 100), models=["movie"], preset="fast", time_column="none") as fitted:
        for user in range(3):
            listed = [quality[int(item["movie_id"])] for item in fitted.recommend(user)["items"]]
            assert listed[0] > quality.mean() > listed[-1]
