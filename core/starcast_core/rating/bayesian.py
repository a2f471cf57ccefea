"""The posterior means of a Gibbs-sampled factorization, as they are served."""

from dataclasses import dataclass, field

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints, Rows
from starcast_core.data.times import NO_TIME
from starcast_core.data.user_arrays import UserArray
from starcast_core.features.encoders import Encoder
from starcast_core.rating.linear import Linear
from starcast_core.rating.scorer import Evidence, Forecast, Raters

USER_NOISE_PRIOR = 30
"""A user's noise variance starts from the average, with the weight of this many ratings."""

NOISE, UNCERTAINTY = -2, -1
"""The last two columns of `user_factors`. Those of `movie_factors` are zero."""

_EMBEDDING_SHRINKAGE = 5
"""With this many ratings, an embedding counts half: a few ratings say little of a direction."""

_NOISE_ROUNDS = 2
"""A user's factors and noise depend on each other, so each is estimated this often, in turn."""

_MAX_NOISE_DROP = 20
"""Folding in keeps a user's noise above the average divided by this, and so positive."""


def prior_features(embeddings: Floats, counts: Array, typical_count: float) -> Floats:
    """The features from which a prior predicts the factors of users, or of movies.

    `embeddings` has the shape (rows, width), and `counts` says how many pairs each row is in. The
    result has the shape (rows, 2 + width): a constant, the log count, and the embedding's
    direction.
    """
    lengths = np.maximum(np.linalg.norm(embeddings, axis=1), 1e-12)
    features = np.ones((len(counts), 2 + embeddings.shape[1]), np.float32)
    features[:, 1] = np.log(np.maximum(counts, 1) / typical_count)
    features[:, 2:] = embeddings * (counts / (counts + _EMBEDDING_SHRINKAGE) / lengths)[:, None]
    return features


@dataclass(frozen=True, eq=False)
class AttributeEffect:
    """One attribute adds `its features @ factors - mean` to the prior mean of a user who has it.

    Shapes: (the encoder's width, rank + 1) and (rank + 1,).
    """

    encoder: Encoder
    factors: Floats
    mean: Floats


@dataclass(frozen=True, eq=False)
class Bayesian(Linear):
    """A linear scorer that also knows how far each rating may be from its prediction.

    A row of `user_factors` is the factors, the bias, the *noise* and the *uncertainty*. Noise is
    the variance that would remain if the factors were known, and uncertainty is what not knowing
    them adds. A rating's variance is `user's noise * movie's noise + both uncertainties`.

    Before any rating's value is seen, a user who rated or had events on the movies `R` has the
    prior mean `features @ feature_weights + sum(implicit_factors[R]) / sqrt(len(R))`, as in SVD++.
    Each of their attributes adds to that.
    """

    movie_noise: Floats
    """A multiple of the user's noise. Shape: (movies + 1,)."""
    movie_uncertainty: Floats
    """Shape: (movies + 1,)."""
    movie_embeddings: Floats
    """From an SVD of who rated what. A user's is the sum over `R`. Shape: (movies + 1, width)."""
    typical_count: float
    """The geometric mean of the length of users' `R`."""
    feature_weights: Floats
    """For `prior_features`. Shape: (2 + width, rank + 1)."""
    implicit_factors: Floats
    """Shape: (movies + 1, rank + 1)."""
    prior_precision: Floats
    """Of a user's factors and bias. Shape: (rank + 1, rank + 1)."""
    factor_moments: Floats
    """The mean, over ratings, of the outer product of the movie's factors. The same shape."""
    attribute_effects: dict[str, AttributeEffect] = field(default_factory=dict, kw_only=True)

    @property
    def average_noise(self) -> float:
        return float(self.user_factors.item(UNKNOWN, NOISE))

    def forecast(self, raters: Raters, movies: Rows, times: Ints | int) -> Forecast:
        """Its `error_scales` are the standard deviation of each pair's rating."""
        columns = raters.factors.T
        noise = columns[NOISE] * self.movie_noise[movies]
        deviations = np.sqrt(noise + columns[UNCERTAINTY] + self.movie_uncertainty[movies])
        return Forecast(self.score(raters, movies, times), deviations)

    def fit_user(self, evidence: Evidence) -> Floats:
        """The posterior mean of the user's factors, then their noise and uncertainty."""
        history, prior = evidence.history, self._prior_mean(evidence)
        movies, count = history.movies, len(history.movies)
        regressors = self.movie_factors[movies, :NOISE].astype(np.float64)
        residuals = history.ratings - self.baseline[movies] - regressors @ prior
        movie_noise, movie_uncertainty = self.movie_noise[movies], self.movie_uncertainty[movies]
        noise = average_noise = self.average_noise
        for _ in range(_NOISE_ROUNDS):
            weights = 1 / (noise * movie_noise + movie_uncertainty)
            weighted = regressors.T * weights
            gram = weighted @ regressors
            covariance = np.linalg.inv(gram + self.prior_precision)
            shift = covariance @ (weighted @ residuals)
            squares = float(
                weights @ (residuals - regressors @ shift) ** 2 + np.vdot(gram, covariance)
            )
            noise = (USER_NOISE_PRIOR * average_noise + noise * squares) / (
                USER_NOISE_PRIOR + count
            )
        uncertainty = float(np.vdot(self.factor_moments, covariance))
        return np.concatenate([prior + shift, (noise, uncertainty)], dtype=np.float32)

    def guess_user(self, evidence: Evidence) -> Floats:
        unknown = self.user_factors[UNKNOWN]
        return np.concatenate([self._prior_mean(evidence), unknown[NOISE:]], dtype=np.float32)

    def attribute_names(self) -> list[str]:
        return list(self.attribute_effects)

    def fold_in(self, user: int, old: Evidence, new: Evidence) -> Floats:
        factors = super().fold_in(user, old, new).copy()
        least = self.average_noise / _MAX_NOISE_DROP, 0
        factors[NOISE:] = np.maximum(factors[NOISE:], least)
        return factors

    def _prior_mean(self, evidence: Evidence) -> Floats:
        movies = evidence.history.movies
        if len(evidence.event_movies):
            movies = np.union1d(movies, evidence.event_movies[evidence.event_movies != UNKNOWN])
        mean: Floats = self.user_factors[UNKNOWN, :NOISE]
        if len(movies):
            embedding = self.movie_embeddings[movies].sum(axis=0, keepdims=True)
            features = prior_features(embedding, np.array([len(movies)]), self.typical_count)[0]
            implicit = self.implicit_factors[movies].sum(axis=0) / len(movies) ** 0.5
            mean = features @ self.feature_weights + implicit
        for name, effect in self.attribute_effects.items():
            if name in evidence.attributes:
                _, columns, values = effect.encoder.encode([evidence.attributes[name]])
                mean = mean + (values @ effect.factors[columns] - effect.mean) * bool(len(columns))
        return mean


@dataclass(frozen=True, eq=False)
class TimeEffect:
    """A bias for each *owner* (a user, a movie, or everyone) in each period that has a rating.

    A period is `timestamp // seconds`. Owner `n` has the ascending `periods`, and their `biases`,
    at `starts[n] : starts[n + 1]`.
    """

    seconds: int
    starts: Ints
    periods: Ints
    biases: Floats

    def at(self, owners: Rows, times: Ints | int) -> Floats:
        """Each owner's bias at each time, or 0 if they have none then. The arguments broadcast.

        Each owner's periods are searched apart, since an erased user's are zeros, out of order.
        """
        owners, periods = np.broadcast_arrays(owners, np.asarray(times) // self.seconds)
        low, end = self.starts[owners], self.starts[owners + 1]
        high = end
        while (searching := low < high).any():
            middle = (low + high) // 2
            before = searching & (self.periods[middle] < periods)
            low, high = np.where(before, middle + 1, low), np.where(before, high, middle)
        return np.where((low < end) & (self.periods[low] == periods), self.biases[low], 0)


@dataclass(frozen=True, eq=False)
class BayesianTime(Bayesian):
    """`Bayesian`, plus four biases that depend on when the rating is given."""

    user_day: TimeEffect
    user_session: TimeEffect
    """By periods of ten minutes."""
    movie_season: TimeEffect
    day: TimeEffect
    mean_time_effect: Floats
    """Over each user's own ratings. It is added if no time is given. Shape: (users + 1,)."""

    def score(self, raters: Raters, movies: Rows, times: Ints | int) -> Floats:
        users = raters.rows
        of_user = self.user_day.at(users, times) + self.user_session.at(users, times)
        dated = of_user + self.movie_season.at(movies, times) + self.day.at(0, times)
        effect = np.where(times == NO_TIME, self.mean_time_effect[users], dated)
        ratings: Floats = super().score(raters, movies, times) + effect
        return ratings

    def user_arrays(self) -> list[UserArray]:
        effects = [
            UserArray(values, effect.starts)
            for effect in (self.user_day, self.user_session)
            for values in (effect.periods, effect.biases)
        ]
        return [*super().user_arrays(), *effects, UserArray(self.mean_time_effect)]
