"""One contract for every module in CHANNELS."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from starcast_core.arrays import UNKNOWN
from starcast_core.data.catalogue import Movie
from starcast_core.data.history import NO_EVENTS, History
from starcast_core.options import TrainOptions
from starcast_core.ranking.channels import NEW_VISIT, WINDOW, Channels, Method
from starcast_core.ranking.lister import Lister
from starcast_core.ranking.queries import Queries
from starcast_training.compute.cluster import Threads
from starcast_training.dataset.loading import load_table
from starcast_training.dataset.timelines import Timelines
from starcast_training.evaluation.model_selection import is_finite
from starcast_training.ranking.channels import CHANNELS, content
from starcast_training.ranking.training import train_ranker
from tests import world

every_module = pytest.mark.parametrize(
    "fit", CHANNELS, ids=lambda fit: fit.__module__.split(".")[-1]
)
MOVIES = [*world.movies(), Movie("new", "Film 1", 2001, ("Sci-Fi",))]
ROWS = world.rows_of(world.ratings())
DATA = {
    "dated": ROWS,
    "undated": [row[:3] for row in ROWS],
    "one rating": ROWS[:1],
    "only dislikes": [(*row[:2], 1, row[3]) for row in ROWS[:50]],
}


@cache
def corpus(name, threads=2):
    dataset = load_table(world.table_of(DATA[name]), MOVIES, world.SCALE, Threads(threads))
    return world.corpus(Timelines.of(dataset))


@cache
def ranker():
    return train_ranker(corpus("dated").timelines, TrainOptions(preset="fast"))[0]


@every_module
@pytest.mark.parametrize("data", DATA)
@pytest.mark.filterwarnings("error")
def test_it_is_finite_and_points_only_at_movies(fit, data):
    """The compiled stages check no index."""
    channels = fit(corpus(data))
    for channel in channels:
        sources, targets, weights = channel.links.cells()
        assert is_finite(channel) and len(channel.recency) <= WINDOW
        assert ((targets >= 0) & (targets < len(MOVIES))).all()
        assert (np.diff(np.abs(weights))[np.diff(sources) == 0] <= 1e-6).all()
        if channel.method in (Method.MOVIE_LINKS, Method.COLD_LINKS):
            assert len(channel.links.spans) == len(MOVIES) + 1
        if channel.method == Method.FACTORS:
            assert len(channel.factors.rows) == len(MOVIES)
            assert channel.factors.values.shape[1:] == (
                channel.factors.rows.max() + 1,
                channel.factors.values.shape[2] // 32 * 32,
            )
    if data != "undated":  # One network reads the channels of several fits.
        assert [own.name for own in channels] == [own.name for own in fit(corpus("dated"))]


@every_module
def test_threads_do_not_matter(fit):
    data = "dated" if fit(corpus("dated")) else "undated"
    one, other = (Channels.of(fit(corpus(data, threads))) for threads in (1, 2))
    assert np.array_equal(one.links.weights, other.links.weights)
    assert np.array_equal(one.factors, other.factors)


@every_module
def test_the_compiled_scores_are_the_plain_sums(fit):
    """Up to a factor. With so few movies, all are candidates and no link is left out."""
    channels = [*fit(corpus("dated")), content.fit(corpus("dated"))[0]]
    names, unused = [own.name for own in channels], np.zeros(4, "f")
    joined = Channels.of([own._replace(budget=10**6) for own in channels])
    lister = Lister(replace(ranker(), channel_names=names, channels=joined, network_weights=unused))
    movies, stars = np.array([3, UNKNOWN, 40, 12, 7], "i"), np.array([5, 5, 4, 5, 4], "f")
    asked = Queries.of([(History(movies, stars, np.arange(5)), NO_EVENTS)], [(NEW_VISIT, 1, 0)])
    (rows,), (scores,), _ = lister.candidates(asked, lister.everything())
    assert sorted(rows[rows != UNKNOWN]) == list(range(len(MOVIES))) and np.isfinite(scores).all()
    for at, channel in enumerate(channels):
        matrix = np.zeros((len(MOVIES), len(MOVIES)))
        if channel.method in (Method.MOVIE_LINKS, Method.COLD_LINKS):
            sources, targets, weights = channel.links.cells()
            matrix[sources, targets] = weights
        elif channel.method == Method.FACTORS:
            places, values, scales = channel.factors
            sources, targets = (values * scales[..., None])[:, places] * (places != UNKNOWN)[
                :, None
            ]
            matrix = sources @ targets.T
        else:
            continue
        amounts = np.pad(channel.recency, (0, 4))[:4] * channel.level_weights[[3, 4, 3, 4]]
        expected = (amounts @ matrix[[7, 12, 40, 3]])[rows[: len(MOVIES)]]
        found = scores[: len(MOVIES), at]
        assert found / found.max() == pytest.approx(expected / expected.max(), abs=1e-4)
