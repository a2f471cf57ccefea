"""Simulated nightly imports, sound and damaged, for trying the activation check on."""

import pandas as pd
import pyarrow as pa

from starcast_training.schema import SCHEMA

PAIR = ["user_id", "movie_id"]


def nights(whole, random):
    """Each night's name, whether it is sound, and the store's ratings before and after it."""

    def some(column, share):
        ids = whole[column].unique()
        return whole[whole[column].isin(random.choice(ids, int(share * len(ids)), False))]

    def shuffled(column, share=1.0):
        rows = whole.sample(frac=share, random_state=random)
        return rows.assign(**{column: random.permutation(rows[column].to_numpy())})

    def renamed(column):
        ids = whole[column].unique()
        names = dict(zip(ids, random.permutation(ids), strict=True))
        return whole.assign(**{column: whole[column].map(names)})

    def imported(rows):
        return pd.concat([whole, rows]).drop_duplicates(PAIR, keep="last")

    by_time = whole.sample(frac=1, random_state=random).sort_values("timestamp", kind="stable")
    activity = whole.groupby("user_id").rating.transform("size")
    popularity = whole.groupby("movie_id").rating.transform("size")
    for share in 0.1, 0.5, 0.9, 0.99:
        yield f"the earliest {share:.0%}, then all", True, by_time[: int(share * len(whole))], whole
    yield "a tenth of the users, then all", True, some("user_id", 0.1), whole
    yield "half of the movies, then all", True, some("movie_id", 0.5), whole
    yield "heavy users, then all", True, whole[activity > activity.median()], whole
    yield "light users, then all", True, whole[activity < activity.quantile(0.2)], whole
    yield "popular movies, then all", True, whole[popularity > popularity.median()], whole
    yield "high ratings, then all", True, whole[whole.rating > whole.rating.mean()], whole
    yield "low ratings, then all", True, whole[whole.rating < whole.rating.mean()], whole
    yield "shuffled ratings, then mended", True, shuffled("rating"), whole
    yield "shuffled users, then mended", True, imported(shuffled("user_id")), whole
    for column in "rating", *PAIR:
        yield f"{column} shuffled", False, whole, imported(shuffled(column))
    for column in PAIR:
        yield f"{column} renumbered", False, whole, imported(renamed(column))
    yield "a third of the ratings shuffled", False, whole, imported(shuffled("rating", 1 / 3))
    yield "every rating the same", False, whole, whole.assign(rating=whole.rating.max())


def table_of(frame):
    return pa.Table.from_pandas(frame, SCHEMA, preserve_index=False)
