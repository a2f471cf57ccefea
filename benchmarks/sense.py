"""Whether lists make plain sense, which offline scores do not tell: dislikes, tastes, the tail.

Visitors are seeded, so two runs judge the same ones. Films are named by their MovieLens ids.
"""

import argparse
import math
import re
import shutil
import tempfile
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import starcast
from benchmarks.commands import starcast as command
from benchmarks.sets import show

SETS, WITH_USERS = ["ml-latest-small", "demo"], "ml-1m-half"
VISITS = "same", "new"
STAR_WARS, STALKER = "260", "1232"
CHILDREN = "1", "364", "588", "595", "6377"
ANIME = "5618", "3000", "5971", "1274", "741", "31658", "5690", "7099", "6350", "26662"
BOLLYWOOD = "73881", "6776", "57183"
NUMBERED = re.compile(
    r"(.+?)[,:]? (?:part |vol\. |episode )?([1-9]|i{1,3}|iv|vi{0,3}|ix)(?:$|[ :,])"
)
TRIALS = 36


def series_of(title):
    """A title without its articles, brackets and number, and whether that number is over one."""
    plain = re.sub(r" \(.*|^the |, the\b", "", title.lower())
    numbered = NUMBERED.match(plain)
    return (numbered[1], numbered[2] not in ("1", "i")) if numbered else (plain, False)


class Site:
    """A trained store, its ratings and its movies, and its lists for one kind of visit."""

    def __init__(self, store, ratings, movies, visit):
        self.store, self.ratings, self.movies, self.visit = store, ratings, movies, visit
        self.means = ratings.groupby("user_id").rating.mean()
        self.known = movies[movies["count"] >= 30]

    def items_for(self, ratings):
        return self.store.recommend_for(ratings, visit=self.visit, explain=True)["items"]

    def list_for(self, films, stars=5):
        return ids(self.items_for(dict.fromkeys(films, stars)))

    def of_genre(self, genre):
        """Its movies with at least three ratings, the most rated first."""
        is_of_genre = self.movies.genres.map(lambda own: genre in own)
        return self.movies.index[is_of_genre & (self.movies["count"] >= 3)]

    @cached_property
    def genres(self):
        names = sorted(set(self.movies.genres.explode().dropna()))
        return [genre for genre in names if len(self.of_genre(genre)) >= 40]

    @cached_property
    def originals(self):
        """For each numbered sequel, the earliest movie of its series."""
        movies = self.movies.dropna(subset="year").sort_values("year", kind="stable")
        firsts, originals = {}, {}
        for movie, title in movies.title.items():
            series, is_numbered = series_of(title)
            if firsts.setdefault(series, movie) != movie and is_numbered:
                originals[movie] = firsts[series]
        return originals

    @cached_property
    def lists(self):
        return {
            user: self.store.recommend(user, visit=self.visit, explain=True)["items"]
            for user in self.means.index
        }


def tables_of(store):
    """Its ratings in order of time, and its movies by id, the most rated first."""
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "ratings.csv"), Path(folder, "movies.csv")
        store.export(*paths)
        ratings, movies = (
            pd.read_csv(path, dtype={"user_id": str, "movie_id": str}) for path in paths
        )
    movies = movies.set_index("movie_id").sort_index()
    movies["genres"] = movies.genres.fillna("").str.findall(r"[^|]+")
    movies["count"] = ratings.movie_id.value_counts().reindex(movies.index, fill_value=0)
    ratings = ratings.sort_values(["timestamp", "movie_id"])
    return ratings, movies.sort_values("count", ascending=False, kind="stable")


def ids(items):
    return [item["movie_id"] for item in items]


def draws(films, size, trials=TRIALS):
    random = np.random.default_rng(0)
    return [random.choice(films, size, replace=False).tolist() for _ in range(trials)]


def share(flags):
    return f"{np.mean(flags):.1%}" if len(flags) else "none"


def dislikes(site):
    """What a list from low ratings shares with the five-star list, and with its top three."""
    by_genre = [own for genre in site.genres for own in draws(site.of_genre(genre)[:40], 5, 2)]
    cases = {
        "Five children's films at 2": ([CHILDREN], 2),
        "Star Wars at 1.5": ([[STAR_WARS]], 1.5),
        "One film at 1.5, mean": (draws(site.known.index, 1), 1.5),
        "Five of a genre at 2, mean": (by_genre, 2),
    }
    for name, (visitors, stars) in cases.items():
        pairs = [(set(site.list_for(own, stars)), site.list_for(own)) for own in visitors]
        shared = np.mean([[len(low & set(high[:n])) for n in (10, 3)] for low, high in pairs], 0)
        yield f"{name}: shared of 10, of top 3", "<= 3, 0", "{:.2g}, {:.2g}".format(*shared)

    flags = []
    for hated in site.known.index.intersection(list(site.originals.values()))[:TRIALS]:
        genres = set(site.movies.genres[hated])
        (liked,) = draws(site.known.index[site.known.genres.map(genres.isdisjoint)], 10, 1)
        listed = ids(site.items_for(dict.fromkeys(liked, 4.5) | {hated: 1}))
        flags.append(hated in map(site.originals.get, listed))
    yield "One hated among ten liked: lists with its sequel", "0%", share(flags)


def agreement(site):
    gaps = [site.means[user] - item["rating"] for user, own in site.lists.items() for item in own]
    yield "Predicted over half a star below the user's mean", "< 1%", share(np.array(gaps) > 0.5)


def tastes(site):
    def kept(genre, films):
        return sum(genre in own for own in site.movies.genres[site.list_for(films)])

    cases = {
        "A genre's ten most rated": lambda films: [films[:10]],
        "Ten of a genre at random, mean": lambda films: draws(films, 10, 5),
    }
    for name, visitors in cases.items():
        counts = {
            genre: np.mean([kept(genre, own) for own in visitors(site.of_genre(genre))])
            for genre in site.genres
        }
        worst, short = min(counts, key=counts.get), sum(own < 6 for own in counts.values())
        yield f"{name}: kept, at worst", ">= 6", f"{counts[worst]:.2g} {worst}"
        yield "  genres under 6", "0", f"{short} of {len(counts)}"
    # No genre says anime, but MovieLens gives most of them their Japanese title in brackets.
    listed = site.movies.loc[site.list_for(ANIME)]
    animated = listed[listed.genres.map(lambda own: "Animation" in own)]
    foreign = sum("(" in title for title in animated.title)
    yield "Ten anime: animated, and with a foreign title", ">= 6", f"{len(animated)}, {foreign}"


def variety(site):
    titles = {movie for own in site.lists.values() for movie in ids(own)}
    yield "Distinct titles over all users", ">= 600", len(titles)


def tail(site):
    counts = site.movies["count"]
    bollywood = counts.index.intersection(BOLLYWOOD)  # The demo has two of them.
    obscure = counts.index[counts.between(1, 5)]
    cases = {
        "Three Bollywood films": [site.items_for(dict.fromkeys(bollywood, 5))],
        "Three little-rated films": [
            site.items_for(dict.fromkeys(own, 5)) for own in draws(obscure, 3)
        ],
        "Similar to Stalker": [site.store.similar(STALKER)],
        "Similar to a little-rated film": [site.store.similar(*own) for own in draws(obscure, 1)],
    }
    for name, lists in cases.items():
        listed = [movie for own in lists for movie in ids(own)]
        figures = (share(counts[listed].between(1, most)) for most in (2, 5))
        yield f"{name}: with 1-2 ratings, 1-5", "few", ", ".join(figures)
    genres = set(site.movies.genres[STALKER])
    unlike = [genres.isdisjoint(item["genres"]) for item in cases["Similar to Stalker"][0]]
    yield "Similar to Stalker: titles with none of its genres", "few", share(unlike)
    misplaced = sum(
        above["score"] == below["score"] and above["rating"] < below["rating"]
        for own in cases["Three little-rated films"]
        for above, below in pairwise(own)
    )
    yield "Ties against the predicted rating", "0", misplaced


def reasons(site):
    entries = [(user, item["because"]) for user, own in site.lists.items() for item in own]
    stars, means, parts = np.transpose(
        [
            (reason["rating"], site.means[user], reason["contribution"] / own[0]["contribution"])
            for user, own in entries
            for reason in own
        ]
    )
    yield "Reasons rated 2.5 or less", "0%", share(stars <= 2.5)
    yield "  over half a star below the user's mean", "0%", share(stars < means - 0.5)
    yield "  under a tenth as strong as the first", "0%", share(parts < 0.1)
    yield "Entries with a reason", "most", share([bool(own) for _, own in entries])


def sequels(site):
    seen, above, without = site.ratings.groupby("user_id").movie_id.agg(set), [], []
    for user, items in site.lists.items():
        listed = ids(items)
        skipped = {
            site.originals[movie]
            for at, movie in enumerate(listed)
            if movie in site.originals and site.originals[movie] not in {*seen[user], *listed[:at]}
        }
        above.append(bool(skipped.intersection(listed)))
        without.append(bool(skipped))
    yield "Users with a sequel above its unseen original", "rare", share(above)
    yield "  above it or without it", "rare", share(without)


def live_movies(site):
    """A new user gives five stars to a movie that is newer than the run."""
    changed, gained = [], []
    for genre in "Horror", "Documentary", "Children", "Western", "Romance":
        name = f"{genre}-{site.visit}"
        site.store.put_movie(name, title="Untitled", year=2015, genres=[genre])
        before = ids(site.store.recommend(name, visit=site.visit)["items"])
        site.store.rate(name, name, 5)
        after = ids(site.store.recommend(name, visit=site.visit)["items"])
        site.store.put_movie(name, hidden=True)
        changed.append(len(set(after) - set(before)))
        gained.append(sum(genre in site.store.movie(movie)["genres"] for movie in after))
    figures = f"{np.mean(changed):.2g}, {np.mean(gained):.2g}"
    yield "Rating a live movie: new of 10, of its genre", "> 0", figures


CHECKS = dislikes, agreement, tastes, variety, tail, reasons, sequels, live_movies


def newcomers(store, visit):
    """How many of ten differ between the first lists of newcomers like ML-1M's first two users.

    Those are a schoolgirl and a man over 55.
    """
    lists = []
    for name, like in ("girl", "1"), ("man", "2"):
        store.put_user(name, store.user(like)["attributes"])
        lists.append(set(ids(store.recommend(name, visit=visit)["items"])))
    return len(lists[0] - lists[1])


def read_out(site, count):
    """Print lists of users and visitors, a kind of each in turn, with their reasons."""

    def name(movie):
        return site.movies.title[movie].split(" (")[0][:40]

    def rated(pairs):
        return "; ".join(f"{name(movie)} {stars:g}" for movie, stars in pairs)

    random = np.random.default_rng(VISITS.index(site.visit))
    for turn in range(count):
        if turn % 2:
            films = site.of_genre(random.choice(site.genres))[:100]
            given = dict.fromkeys(random.choice(films, random.integers(1, 5), replace=False), 5)
            given |= {random.choice(site.known.index): 1.5} if random.random() < 0.5 else {}
            print(f"\nA visitor, {site.visit} visit: {rated(given.items())}")
            items = site.items_for(given)
        else:
            user = random.choice(site.means.index)
            own = site.ratings[site.ratings.user_id == user][::-1][["movie_id", "rating"]]
            print(f"\nUser {user}, {site.visit} visit, {len(own)} of mean {site.means[user]:.1f}")
            print(f"  Latest: {rated(own[:6].to_numpy())}")
            print(f"  Favourite: {rated(own.nlargest(6, 'rating').to_numpy())}")
            items = site.store.recommend(user, visit=site.visit, explain=True)["items"]
        for item in items:
            movie, because = (
                item["movie_id"],
                [(r["movie_id"], r["rating"]) for r in item["because"]],
            )
            facts = f"{item['year']}, {site.movies['count'][movie]} ratings, {item['rating']:.1f}"
            print(f"    {name(movie)} ({facts}) < {rated(because[:2])}")


def trained(data, folder, name):
    """The path of that store in the folder, where it is trained if it is not there yet."""
    if (path := folder / f"{name}.db").exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        db = Path(scratch, "a.db")
        if name == "demo":
            command("bootstrap", "--db", db)
        else:
            users = ["--users", data / "ml-1m-ordered/users.dat"] if name == WITH_USERS else []
            command("import", data / name, *users, "--db", db)
            command("train", "--db", db)
        with starcast.Starcast(db) as store:
            store.backup(path)
    return path


@contextmanager
def opened(data, folder, name):
    """A copy of the trained store, since the checks write."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copy(trained(data, folder or Path(scratch), name), Path(scratch, "copy.db"))
        with starcast.Starcast(copy) as store:
            yield store


def each_site(given):
    for name in given.sets:
        with opened(given.data, given.db, name) as store:
            tables = tables_of(store)
            for visit in VISITS:
                yield f"{name}, {visit}", Site(store, *tables, visit)


def measure(given):
    columns = {
        label: [row for check in CHECKS for row in check(site)] for label, site in each_site(given)
    }
    lines = zip(*columns.values(), strict=True)
    rows = [[*line[0][:2], *(figure for *_, figure in line)] for line in lines]
    show(["", "Target", *columns], rows)
    if given.sets == SETS:
        with opened(given.data, given.db, WITH_USERS) as store:
            figures = [newcomers(store, visit) for visit in VISITS]
        row = "A girl's and an older man's first lists: differ, of 10", "> 0", *figures
        show([WITH_USERS, "Target", *VISITS], [row])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with MovieLens")
    parser.add_argument("--db", type=Path, help="a folder of trained stores, to reuse or to fill")
    parser.add_argument(
        "--sets", nargs="+", default=SETS, choices=SETS, help=f"one alone skips {WITH_USERS} too"
    )
    parser.add_argument("--read", type=int, metavar="N", help="print about N lists instead")
    given = parser.parse_args()
    if given.read:
        for _, site in each_site(given):
            read_out(site, math.ceil(given.read / len(VISITS) / len(given.sets)))
    else:
        measure(given)
