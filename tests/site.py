"""The small world as a whole site has it: a long catalogue with attributes of every type."""

import numpy as np

from starcast import Starcast
from tests import world

AUTHORS, LANGUAGES, TAGS = 40, ["en", "de", "fr"], ["gift", "sale", "eco", "local"]


def attributes_of(number):
    """Of the movie `m{number}`. Each attribute is missing from some movies."""
    random = np.random.default_rng(number)
    values = {
        "price": int(random.integers(1, 40)) / 2,
        "in_stock": bool(random.random() < 0.7),
        "language": LANGUAGES[int(3 * random.random() ** 2)],
        "author": f"Author {int(AUTHORS * random.random() ** 2)}",
        "tags": random.choice(TAGS, random.integers(1, 3), replace=False).tolist(),
        "released": f"2024-05-{random.integers(10, 20)}T{random.integers(10, 24)}:00:00",
    }
    return {name: value for name, value in values.items() if random.random() < 0.9}


def train(url, size):
    """The world's movies come first, and the rest have no ratings."""
    described = [world.vars_of(movie) for movie in world.movies()]
    movies = [
        {
            "movie_id": f"m{n}",
            "title": described[n]["title"] if n < world.MOVIES else f"Item {n}",
            "year": None if n % 11 == 10 else 1980 + n % 40,
            "genres": described[n % world.MOVIES]["genres"],
            "attributes": attributes_of(n),
        }
        for n in range(size)
    ]
    with Starcast(url) as starcast:
        starcast.import_ratings(world.ratings())
        for start in range(0, size, 5000):
            starcast.put_movies(movies[start : start + 5000])
        starcast.train(preset="fast", models=["stacked"])
    return url
