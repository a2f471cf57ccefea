"""Simulated users with planted tastes, who use a service over HTTP as a site's would."""

import numpy as np
import pyarrow as pa

START = 1_700_000_000
TASTES, MOVIES = 8, 400
"""User `u{n}` and movie `m{n}` have the taste `n % TASTES`."""

FOND, INDIFFERENT = 0.2, 0.02
"""The chance of a click on a listed movie of one's own taste, and on any other."""


def past_views(users, *, with_tastes):
    """Fifteen for each user: most of their own taste or, as from a broken feed, of any."""
    random = np.random.default_rng(0)
    owners = np.arange(users).repeat(15)
    movies = random.integers(0, MOVIES, len(owners))
    if with_tastes:
        own = movies - movies % TASTES + owners % TASTES
        movies = np.where(random.random(len(owners)) < 0.8, own, movies)
    return pa.table(
        {
            "user_id": [f"u{n}" for n in owners],
            "movie_id": [f"m{n}" for n in movies],
            "timestamp": START + random.integers(0, 10**7, len(owners)),
        }
    )


def visit(client, user, number):
    """User `u{user}` gets a list, and clicks on some of it. Return the list, and those events."""
    served = client.get(f"/users/u{user}/recommendations").raise_for_status().json()
    random = np.random.default_rng([user, number])
    clicks = [
        {
            "user_id": served["user_id"],
            "movie_id": item["movie_id"],
            "event": "click",
            "timestamp": START + 10**7 + number,
            "list_id": served["list_id"],
        }
        for item in served["items"]
        if random.random()
        < (FOND if int(item["movie_id"][1:]) % TASTES == user % TASTES else INDIFFERENT)
    ]
    if clicks:
        client.post("/events", json={"events": clicks}).raise_for_status()
    return served, clicks
