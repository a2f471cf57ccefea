"""Whole trials in memory, looked at again and again, to see how often the verdict is wrong."""

from typing import NamedTuple

import numpy as np

from starcast_core.online import sequential


class Site(NamedTuple):
    """Its `users` first come evenly over a trial, and then return as often as each is wont to.

    Between two looks, a user earns `rate` events on average, times a keenness of their own whose
    logarithm has the spread `keenness`. So many `robots` have a thousand times the rate.
    """

    users: int
    rate: float
    share: float
    keenness: float = 1.0
    robots: int = 0
    looks: int = 30


def estimates(site, lift, seed):
    """Yield the `Estimate` at each look, in a trial whose run earns `lift` more."""
    random = np.random.default_rng(seed)
    is_tried = random.random(site.users) < site.share
    rates = site.rate * random.lognormal(-(site.keenness**2) / 2, site.keenness, site.users)
    rates[random.choice(site.users, site.robots)] = 1000 * site.rate
    rates[is_tried] *= 1 + lift
    counts = np.zeros(site.users, np.int64)
    for look in range(1, site.looks + 1):
        come = site.users * look // site.looks
        counts[:come] += random.poisson(rates[:come])
        sides = counts[:come][~is_tried[:come]], counts[:come][is_tried[:come]]
        yield sequential.compare(*map(outcomes_of, sides))


def outcomes_of(counts):
    """From each user's number of events."""
    users = np.bincount(counts)
    found = users[1:].nonzero()[0] + 1
    return sequential.Outcomes(len(counts), found, users[found])


def first_verdict(site, lift, seed):
    """1 or -1 if the tried run is ever called better or worse, else 0; and at which look."""
    for look, (active, tried, margin) in enumerate(estimates(site, lift, seed), 1):
        if abs(tried - active) > margin:
            return int(np.sign(tried - active)), look
    return 0, site.looks
