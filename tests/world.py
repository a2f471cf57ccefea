"""A small world: two camps of users, each fond of its own half of the movies."""

import numpy as np
import pyarrow as pa

from starcast import Starcast
from starcast_core.data.catalogue import Movie
from starcast_core.data.scale import Scale
from starcast_training.dataset.loading import load_table
from starcast_training.ranking.fitting import Fitter
from starcast_training.ranking.goals import choose_goal, first_worths
from starcast_training.schema import EVENT_SCHEMA, SCHEMA

USERS, MOVIES = 160, 80
SCALE = Scale(1, 5)
START = 1_400_000_000


def movies():
    """The even ones are Sci-Fi, and the odd ones Romance."""
    titles = {0: "Matrix, The", 1: "Amélie", 2: "Matrix Reloaded, The"}
    return [
        Movie(
            f"m{n}",
            titles.get(n, f"Film {n}"),
            1980 + n // 2,
            ("Romance" if n % 2 else "Sci-Fi", *["Comedy"] * (n % 3 == 0)),
        )
        for n in range(MOVIES)
    ]


def movies_table():
    return pa.Table.from_pylist([vars_of(movie) for movie in movies()])


def vars_of(movie):
    return {"id": movie.movie_id, "title": movie.title, "year": movie.year, "genres": movie.genres}


def ratings(seed=0):
    """Even users like even movies, and rate more of them. Each comes on two visits."""
    random, rows = np.random.default_rng(seed), []
    quality = random.normal(0, 0.4, MOVIES)
    for user in range(USERS):
        own = np.arange(MOVIES) % 2 == user % 2
        chances = np.where(own, 3.0, 1.0)
        count, bias = random.integers(15, 40), random.normal(0, 0.3)
        for at, movie in enumerate(random.choice(MOVIES, count, False, chances / chances.sum())):
            value = 3 + bias + quality[movie] + (1 if own[movie] else -1) + random.normal(0, 0.4)
            time = START + user * 400_000 + at * 60 + (at > count - 6) * 200_000
            rows.append((f"u{user}", f"m{movie}", float(np.clip(round(value), 1, 5)), time))
    return table_of(rows)


def events(seed=0, users=USERS):
    """Users view their own camp's movies, and buy some. A `ping` is of any movie at all."""
    random, rows = np.random.default_rng(seed), []
    for user in range(users):
        own = random.permutation(np.arange(user % 2, MOVIES, 2))[:16]
        kinds = [(movie, "view") for movie in own[:10]] + [(m, "purchase") for m in own[7:]]
        kinds += [(movie, "ping") for movie in random.choice(MOVIES, 10)]
        for at, (movie, kind) in enumerate(kinds[n] for n in random.permutation(len(kinds))):
            rows.append((f"u{user}", f"m{movie}", kind, START + user * 1000 + at * 30_000))
    return events_of(rows)


def events_of(rows):
    """From tuples of user, movie, kind and perhaps timestamp and value."""
    named = [dict(zip(EVENT_SCHEMA.names, row, strict=False)) for row in rows]
    return pa.Table.from_pylist(named, EVENT_SCHEMA)


def movie_attributes():
    """The `studio`, the `blurb` and the `embedding` tell the camps apart. The `price` does not."""
    random, camps = np.random.default_rng(0), np.arange(MOVIES) % 2
    topics = "space robots lasers", "love letters roses"
    return {
        "movie_id": [f"m{n}" for n in range(MOVIES)],
        "studio": [("Nova", "Rose")[camp] for camp in camps],
        "blurb": [f"A long and winding story of {topics[camp]}" for camp in camps],
        "embedding": (random.normal(0, 0.2, (MOVIES, 4)) + camps[:, None]).round(2).tolist(),
        "price": random.uniform(1, 20, MOVIES).round(2).tolist(),
    }


def user_attributes():
    return {
        "user_id": [f"u{n}" for n in range(USERS)],
        "club": [("stars", "hearts")[n % 2] for n in range(USERS)],
        "email": [f"secret{n}@example.org" for n in range(USERS)],
    }


def train_shop(url):
    """A store whose movies have attributes and no genres, and whose users have only events."""
    with Starcast(url) as starcast:
        starcast.import_events(events(), movies=movie_attributes())
        starcast.train(preset="fast")
    return url


def listed(answer):
    """The movies' ids in a list."""
    return [item["movie_id"] for item in answer["items"]]


def without_ids(answer):
    """The answer less each `list_id`, which no two lists share."""
    if isinstance(answer, dict):
        return {key: without_ids(own) for key, own in answer.items() if key != "list_id"}
    return [without_ids(own) for own in answer] if isinstance(answer, list) else answer


def camp_share(answer, camp):
    """The share of a list's movies that are of this camp: 0 for the even ones, 1 for the odd."""
    return np.mean([int(id_[1:]) % 2 == camp for id_ in listed(answer)])


def table_of(rows):
    """From tuples of user, movie, rating and perhaps timestamp."""
    return pa.Table.from_pylist(
        [dict(zip(SCHEMA.names, row, strict=False)) for row in rows], SCHEMA
    )


def rows_of(table):
    return [tuple(row.values()) for row in table.to_pylist()]


def dataset(table=None, cluster=None):
    return load_table(ratings() if table is None else table, movies(), SCALE, cluster)


def corpus(timelines):
    goal = choose_goal(timelines, ())
    return Fitter(timelines, goal, "fast").corpus(timelines, first_worths(timelines, goal))


def dense(ratings):
    """NaN where there is no rating."""
    matrix = np.full((ratings.n_users, ratings.n_movies), np.nan)
    for shard in ratings.by_user:
        matrix[shard.rows(), shard.columns] = shard.values
    return matrix
