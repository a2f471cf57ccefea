"""The MovieLens analysis that many courses set, from a frame to the table of errors.

    python examples/course_analysis.py [FOLDER]

FOLDER has a `ratings.csv` and a `movies.csv`, as MovieLens does. By default it is the sample that
comes with Starcast.
"""

import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import starcast


class SlopeOne:
    """A model of our own: weighted Slope One (Lemire and Maclachlan, 2005).

    Each movie that the user rated votes for that rating, plus how much higher others put the
    wanted movie than that one. A vote counts once for each of those others.
    """

    def fit(self, ratings: pd.DataFrame) -> None:
        users, self.users = ratings["user_id"].factorize()
        movies, self.movies = ratings["movie_id"].factorize()
        self.stars = sparse.csr_array((ratings["rating"], (users, movies)))
        self.rated = sparse.csr_array((np.ones(len(ratings)), (users, movies)))
        self.shared = self.rated.T @ self.rated
        self.gaps = self.stars.T @ self.rated - self.rated.T @ self.stars
        self.shared, self.gaps = self.shared.tocsr(), self.gaps.tocsr()
        self.means, self.mean = (
            ratings.groupby("user_id")["rating"].mean(),
            ratings["rating"].mean(),
        )

    def predict(self, pairs: pd.DataFrame) -> Any:
        users = self.users.get_indexer(pairs["user_id"])  # -1 for one that the fit never saw.
        movies = self.movies.get_indexer(pairs["movie_id"])
        stars, rated, shared = self.stars[users], self.rated[users], self.shared[movies]
        votes = (self.gaps[movies] * rated + shared * stars).sum(axis=1)
        counts = (shared * rated).sum(axis=1) * (users >= 0) * (movies >= 0)
        usual = pairs["user_id"].map(self.means).fillna(self.mean)
        return np.where(counts > 0, votes / np.maximum(counts, 1), usual)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else str(files("starcast_training") / "sample"))
    ratings, movies = (
        pd.read_csv(next(folder.glob(f"{name}.csv*")), dtype=str)  # As text: 007 stays 007.
        for name in ("ratings", "movies")
    )
    with starcast.Starcast() as store:
        store.import_ratings(ratings, movies=movies)

        print("1. The ladder of models, and ours, on a held-out fifth\n")
        result = store.evaluate(test_size=0.2, own_models={"slope_one": SlopeOne()})
        print(result)

        print("\n2. Where they go wrong: mean error by the stars that were given\n")
        held_out = result.predictions
        errors = held_out[["movie_user_reg", "slope_one", "stacked"]].sub(
            held_out["actual"], axis=0
        )
        print(errors.groupby(held_out["actual"]).mean().round(2))

        print("\n3. What regularizing does, over five folds\n")
        for penalty in 0, 3, 30:
            table = store.evaluate(folds=5, models=["movie_user_reg"], lambda_=penalty).ratings
            print(f"lambda {penalty:2}: RMSE {table['rmse'].item():.4f}")

        print("\n4. The best movies by their bias, and the two ends of the first factor\n")
        store.train(models=["movie_user_reg", "svd"], preset="fast")
        print(store.factors("movie_user_reg").movies.nlargest(5, "bias"))
        first = store.factors("svd").movies[["title", "factor_1"]].sort_values("factor_1")
        print(pd.concat([first.head(3), first.tail(3)]))
