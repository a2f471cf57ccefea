"""Long-tailed synthetic ratings. They tell what things cost, never how accurate a model is.

python -m benchmarks.synthetic FOLDER --ratings 1000000 --users 7000 --movies 10677
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from starcast_core.data.catalogue import Movie

GENRES = (
    *("Drama", "Comedy", "Thriller", "Romance", "Action", "Crime", "Adventure", "Horror"),
    *("Sci-Fi", "Fantasy", "Children", "War", "Mystery", "Documentary", "Musical", "Western"),
)
WORDS = (
    *("Night", "River", "Last", "Golden", "Winter", "House", "Secret", "City", "Shadow", "Long"),
    *("Road", "Silent", "Iron", "Summer", "Island", "Broken", "Star", "Garden", "Little", "Storm"),
)
RANK = 6
BLOCK = 2_000_000


def generate(
    n_ratings: int, n_users: int, n_movies: int, seed: int = 0
) -> tuple[pa.Table, list[Movie]]:
    """Exactly that many ratings from 0.5 to 5, no pair twice, and a catalogue."""
    table = pa.concat_tables(blocks(n_ratings, n_users, n_movies, seed))
    return table, catalogue(n_movies, seed)


def catalogue(n_movies: int, seed: int = 0) -> list[Movie]:
    random = np.random.default_rng([seed, 1])
    years = np.maximum(2020 - random.exponential(18, n_movies), 1915).astype(int).tolist()
    words = random.integers(len(WORDS), size=(n_movies, 3)).tolist()
    tags = (len(GENRES) * random.random((n_movies, 3)) ** 2).astype(int).tolist()
    return [
        Movie(
            str(row + 1),
            f"{' '.join(WORDS[word] for word in words[row])} {row + 1} ({years[row]})",
            years[row],
            tuple(dict.fromkeys(GENRES[tag] for tag in tags[row][: 1 + row % 3])),
        )
        for row in range(n_movies)
    ]


def blocks(n_ratings: int, n_users: int, n_movies: int, seed: int = 0) -> Iterator[pa.Table]:
    """The ratings, user by user, a few million at a time."""
    random = np.random.default_rng([seed, 0])
    counts = _activity(random, n_ratings, n_users, n_movies)
    popularity = (np.arange(n_movies) + min(n_movies / 100, 150) + 1) ** -1.25
    cumulative = np.cumsum(popularity / popularity.sum())
    names = random.permutation(n_movies) + 1
    movie_bias = random.normal(0, 0.45, n_movies)
    factors = random.normal(0, 0.45, (n_movies, RANK)).astype(np.float32)
    for users in np.array_split(np.arange(n_users), min(n_users, n_ratings // BLOCK + 1)):
        rows, movies = _cells(random, counts[users], cumulative)
        tastes = random.normal(0, 0.4, (len(users), RANK)).astype(np.float32)
        values = 3.5 + movie_bias[movies] + random.normal(0, 0.4, len(users))[rows]
        values += np.vecdot(tastes[rows], factors[movies]) + random.normal(0, 0.75, len(rows))
        visit = np.minimum(random.geometric(0.45, len(rows)) - 1, 30)
        times = random.integers(850_000_000, 1_500_000_000, len(users))[rows]
        times += visit * 2_000_000 + random.integers(3600, size=len(rows))
        yield pa.table(
            {
                "user_id": pa.array(users[rows] + 1).cast(pa.string()),
                "movie_id": pa.array(names[movies]).cast(pa.string()),
                "rating": np.clip(np.rint(2 * values) / 2, 0.5, 5),
                "timestamp": times,
            }
        )


def _activity(random: np.random.Generator, total: int, n_users: int, n_movies: int) -> np.ndarray:
    """Log-normal counts of at least one, which add up to the total."""
    most = max(n_movies // 2, -(-total // n_users))
    if not n_users <= total <= n_users * n_movies:
        raise ValueError("Each user needs a rating, and can rate each movie only once.")
    weights, counts = random.lognormal(0, 1.15, n_users), np.ones(n_users, np.int64)
    while missing := total - counts.sum():
        open_ = weights * (counts < most)
        counts = np.minimum(counts + random.multinomial(missing, open_ / open_.sum()), most)
    return counts


def _cells(
    random: np.random.Generator, counts: np.ndarray, cumulative: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw movies by popularity. Repeats are drawn again, each time further into the tail."""
    width, cells, power = len(cumulative), np.empty(0, np.int64), 1.0
    while (missing := counts - np.bincount(cells // width, minlength=len(counts))).any():
        rows = np.repeat(np.arange(len(counts)), missing)
        if power < 0.1:
            movies = random.integers(width, size=len(rows))
        else:
            movies = np.searchsorted(cumulative[:-1], random.random(len(rows)) ** power)
        cells = np.sort(np.append(cells, np.sort(rows * width + movies)), kind="stable")
        cells = cells[np.append(True, np.diff(cells) > 0)]
        power *= 0.7
    return np.divmod(cells, width)


def write(
    folder: Path, n_ratings: int, n_users: int, n_movies: int, seed: int = 0, form: str = "csv"
) -> tuple[Path, Path]:
    """Write the ratings, as csv or parquet, and `movies.csv`. Return the two paths."""
    folder.mkdir(parents=True, exist_ok=True)
    ratings, movies = folder / f"ratings.{form}", folder / "movies.csv"
    tables = blocks(n_ratings, n_users, n_movies, seed)
    first = next(tables)
    plain = csv.WriteOptions(quoting_style="none", quoting_header="none")
    with (
        csv.CSVWriter(ratings, first.schema, write_options=plain)
        if form == "csv"
        else parquet.ParquetWriter(ratings, first.schema)
    ) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    lines = [f"{m.movie_id},{m.title},{'|'.join(m.genres)}\n" for m in catalogue(n_movies, seed)]
    movies.write_text("movieId,title,genres\n" + "".join(lines))
    return ratings, movies


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in ("ratings", 1_000_000), ("users", 7000), ("movies", 10_677), ("seed", 0):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    given = parser.parse_args()
    print(*write(given.folder, given.ratings, given.users, given.movies, given.seed, given.format))
