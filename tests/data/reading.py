"""What the reader's tests share."""

from starcast import Starcast
from starcast_core.options import ReadOptions
from starcast_core.store.movies import read_movies
from starcast_training.ingest.reading.ratings import read_ratings
from tests.world import rows_of


def read(source, scale=None, **options):
    """The source's ratings, as tuples in order of user and movie."""
    return rows_of(read_ratings(source, ReadOptions(**options), scale).table())


def imported(source, **options):
    """The summary of an import into a new store, and that store's movies by id."""
    with Starcast() as starcast:
        summary = starcast.import_ratings(source, **options)
        with starcast.store.reading() as connection:
            return summary, {movie.movie_id: movie for movie in read_movies(connection)}


def ratings_of(movie_ids, name="movie_id"):
    """A table in which each of three users rates all of these movies."""
    ids = list(movie_ids)
    users = [user for user in ("ann", "bob", "cy") for _ in ids]
    return {"user_id": users, name: ids * 3, "rating": [2 + n % 4 for n in range(len(users))]}
