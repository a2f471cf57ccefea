"""Verdicts hold under repeated looks, and users are counted and divided fairly."""

import numpy as np
import pytest

from harness.trials import Site, estimates, first_verdict, outcomes_of
from starcast_core.data import user_sketch
from starcast_core.data.changes import erasure_key
from starcast_core.data.user_sketch import UserSketch
from starcast_core.online import sequential
from starcast_core.store.trials import Trial


@pytest.mark.parametrize(
    "site",
    [
        Site(6000, 0.1, 0.5),
        Site(6000, 0.1, 0.1),
        Site(400, 1, 0.5, keenness=0),
        Site(6000, 0.002, 0.02),
        Site(6000, 0.1, 0.1, robots=5),
    ],
    ids=["even", "a tenth", "few and busy", "rare events", "robots"],
)
def test_equal_runs_are_told_apart_in_at_most_5_percent_of_trials(site):
    assert sum(first_verdict(site, 0, seed)[0] != 0 for seed in range(200)) <= 10


@pytest.mark.parametrize("lift", [0.1, -0.1])
def test_a_planted_lift_is_found_and_lies_in_every_interval(lift):
    site = Site(60_000, 0.1, 0.5, keenness=0.7, looks=20)
    assert sum(first_verdict(site, lift, seed)[0] == np.sign(lift) for seed in range(20)) >= 19
    for look, (active, tried, margin) in enumerate(estimates(site, lift, 0), 1):
        assert abs(tried - active - lift * site.rate * (look + 1) / 2) < margin


def test_one_robot_neither_decides_nor_drowns_a_trial():
    random = np.random.default_rng(0)
    active, tried = random.poisson(1, 5000), random.poisson(1.2, 5000)
    active[0] = 100_000
    found = sequential.compare(outcomes_of(active), outcomes_of(tried))
    assert found.tried - found.active > found.margin


def test_an_estimated_number_of_users_widens_the_interval():
    exact = outcomes_of(np.random.default_rng(0).poisson(1, 1_000_000))
    rough = exact._replace(relative_variance=0.003**2)
    assert sequential.compare(rough, rough).margin > 2 * sequential.compare(exact, exact).margin


def test_too_little_gives_no_interval():
    for counts in [], [0] * 100, [1] * 100, [1, 0] * 5:
        side = outcomes_of(np.array(counts, int))
        assert sequential.compare(side, side).margin == np.inf


def test_a_sound_split_is_not_doubted_and_a_fifth_of_a_side_is_missed():
    def is_ever_uneven(seed, true_share):
        tried = np.random.default_rng(seed).binomial(100, true_share, 200).cumsum().tolist()
        return any(sequential.is_uneven(100 * at - n, n, 0.1) for at, n in enumerate(tried, 1))

    assert sum(is_ever_uneven(seed, 0.1) for seed in range(300)) <= 1
    assert all(is_ever_uneven(seed, 0.08) for seed in range(20))


def test_users_are_divided_anew_for_each_run_and_stay_as_the_share_grows():
    def tried(run, share):
        trial = Trial(1, run, 1, share, [], 0)
        return {n for n in range(20_000) if trial.run_for(str(n)) == run}

    assert 1850 < len(tried(2, 0.1)) < 2150 and tried(2, 0.1) < tried(2, 0.2)
    assert 150 < len(tried(2, 0.1) & tried(3, 0.1)) < 250


def test_a_sketch_is_exact_when_small_and_close_when_large(monkeypatch):
    def of(numbers):
        return UserSketch.of(map(str, numbers))

    both = UserSketch.union([of(range(600)), of(range(400, 1000)), of([])])
    assert both.count() == 1000 and both.relative_variance() == 0
    assert both.without(map(erasure_key, ["7", "nobody"])).count() == 999
    monkeypatch.setattr(user_sketch, "MAX_HASHES", 4096)
    large = UserSketch.union([of(range(60_000)), both, of(range(40_000, 100_000))])
    assert np.array_equal(large.hashes, of(range(100_000)).hashes) and len(large.hashes) == 4096
    assert abs(large.count() / 100_000 - 1) < 3 * large.relative_variance() ** 0.5 < 0.05
