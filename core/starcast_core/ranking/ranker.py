"""The fitted model behind every list."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.data.catalogue import Catalogue, Movie
from starcast_core.data.history import History
from starcast_core.data.times import Visit
from starcast_core.ranking.content import ContentVectors
from starcast_core.ranking.links import Links

MAX_REASONS = 3
"""How many of a user's ratings an explanation names."""

_CONTENT_WINDOW = 64
"""How many of a user's latest ratings say which genres and eras they like."""

_CONTENT_SHRINKAGE = 1.0
"""Added to the count that a mean similarity is divided by, so one rating says less than ten."""

_CONTENT_WEIGHT = 0.3
"""In `similar`: what equal genres and era add, when a movie's strongest link is 1."""

_POPULARITY_WEIGHT = 0.1
"""In `similar`: what popularity can add to a content similarity. It orders equal movies."""


@dataclass(frozen=True, eq=False)
class Channel:
    """One item-to-item model, and how strongly each rating of a history feeds it."""

    links: Links
    level_weights: Floats
    """By a rating's level: see `Ranker.level_bounds`."""
    recency_weights: Floats
    """One for each of the latest ratings, oldest first. Any earlier ratings are ignored."""
    weight: float
    """About the length that the channel's scores have as a vector, whatever the history."""
    norm_floor: float
    """Added to the squared length that scores are divided by, so that faint links stay faint."""

    def inputs(self, movies: Ints, levels: Ints) -> tuple[Ints, Floats]:
        """The latest movies of a history, and the amount to multiply each one's links by.

        `movies` and their ratings' `levels` end with the latest, and are not empty.
        """
        length = min(len(movies), len(self.recency_weights))
        movies, recency = movies[-length:], self.recency_weights[-length:]
        squared_norm = float(recency.dot(self.links.squared_norms.take(movies)))
        amounts = self.level_weights.take(levels[-length:])
        amounts *= recency
        amounts *= self.weight / (squared_norm + self.norm_floor) ** 0.5
        return movies, amounts


@dataclass(frozen=True, eq=False)
class Blend:
    """The scores for one kind of visit: `prior`, of shape (movies,), plus two channels'.

    `taste` reads a long history, and `sequence` only its last few ratings.
    """

    prior: Floats
    taste: Channel
    sequence: Channel

    def channels(self) -> tuple[Channel, ...]:
        """Those that have any weight."""
        return (self.taste, self.sequence) if self.sequence.weight else (self.taste,)


@dataclass(frozen=True, eq=False)
class Ranker:
    """Scores movie `j` as `prior[j] + sum(amount[i] * link[i, j])` over the user's ratings `i`.

    Cold movies have no links, and are scored by their content. Some are in the catalogue. Others
    were *added* after training: their rows follow the catalogue's, and callers pass their vectors.
    """

    same_visit: Blend
    new_visit: Blend
    level_bounds: Floats
    """A rating's *level*, from 0 to 4, is the number of these that lie below it."""
    trending: Floats
    """The scores for a user with no history. Shape: (movies,)."""
    inverse_popularity: Floats
    """`(1 + count of ratings) ** -0.25`, and so 1 for a cold movie. Shape: (movies,)."""
    content: ContentVectors
    cold_rows: Ints
    cold_content: ContentVectors
    """Of `cold_rows`, in that order."""

    def scores(self, history: History, visit: Visit) -> Floats:
        """A new float32 array of the user's score for each movie. Shape: (movies,)."""
        movies = history.movies
        if not len(movies) or (movies.item(-1) == UNKNOWN and movies.max() == UNKNOWN):
            return self.trending.copy()
        blend = self._blend(visit)
        levels = self._levels(history, len(blend.taste.recency_weights))
        scores = blend.prior.copy()
        for channel in blend.channels():
            channel.links.add_to(scores, *channel.inputs(movies, levels))
        if len(self.cold_rows):
            scores[self.cold_rows] = self.cold_scores(self.cold_content, history, visit, scores)
        return scores

    def content_of_added(self, movies: Sequence[Movie], catalogue: Catalogue) -> ContentVectors:
        """The vectors of movies that were added since this was trained on `catalogue`."""
        return ContentVectors.of(Catalogue.of(movies), catalogue).of_cold(np.arange(len(movies)))

    def cold_scores(
        self, cold: ContentVectors, history: History, visit: Visit, scores: Floats
    ) -> Floats:
        """Scores for cold movies, comparable with the user's unfiltered `scores` for the others.

        Each is the best of `scores`, times the mean content similarity between that movie and the
        user's latest ones, weighted by their ratings. Shape: (cold movies,).
        """
        amounts, vectors = self._content_inputs(history, visit, scores)
        return cold.similarities(amounts.dot(vectors))

    def explain(
        self, history: History, visit: Visit, movies: Ints, added: ContentVectors
    ) -> list[list[tuple[int, float]]]:
        """For each of these distinct movies, the ratings that added most to its score, best first.

        Each rating is given as its position in the history, and what it added.
        """
        if not len(history.movies) or not len(movies):
            return [[] for _ in movies]
        contributions = self._contributions(history, visit, movies, added)
        first = len(history.movies) - contributions.shape[1]
        each = np.arange(len(movies))
        reasons: list[list[tuple[int, float]]] = [[] for _ in range(len(movies))]
        for _ in range(MAX_REASONS):
            best = contributions.argmax(axis=1)
            found = zip(reasons, best.tolist(), contributions[each, best].tolist(), strict=True)
            for reason, position, contribution in found:
                if contribution > 0:
                    reason.append((first + position, contribution))
            contributions[each, best] = 0
        return reasons

    def similar(self, movie: int, added: ContentVectors) -> Floats:
        """How similar every movie is to this one, which gets -inf. Shape: (movies + added,).

        It is the link from this movie, discounted for popularity, plus their content similarity.
        """
        size = len(self.trending)
        fitted = np.zeros(size, np.float32)
        if movie < size:
            vector = self.content.take(np.array(movie))
            self.new_visit.taste.links.add_to(fitted, np.array([movie]), np.ones(1, np.float32))
            fitted *= self.inverse_popularity
            fitted /= max(fitted.max(), 1e-12)
        else:
            vector = added.take(np.array(movie - size))
        popularity = _POPULARITY_WEIGHT * (1 - self.inverse_popularity)
        fitted += _CONTENT_WEIGHT * (self.content.similarities(vector)[:-1] + popularity)
        scores = np.concatenate([fitted, _CONTENT_WEIGHT * added.similarities(vector)])
        scores[movie] = -np.inf
        return scores

    def _blend(self, visit: Visit) -> Blend:
        return self.same_visit if visit == "same" else self.new_visit

    def _levels(self, history: History, window: int) -> Ints:
        """The level of each of the latest `window` ratings."""
        return self.level_bounds.searchsorted(history.ratings[-window:])

    def _content_inputs(
        self, history: History, visit: Visit, scores: Floats
    ) -> tuple[Floats, Floats]:
        """For each of the latest ratings: its weight in `cold_scores`, and its movie's vector."""
        levels = self._levels(history, _CONTENT_WINDOW)
        amounts = self._blend(visit).taste.level_weights.take(levels)
        amounts *= max(scores.item(scores.argmax()), 1e-6) / (len(levels) + _CONTENT_SHRINKAGE)
        return amounts, self.content.take(history.movies[-_CONTENT_WINDOW:])

    def _contributions(
        self, history: History, visit: Visit, movies: Ints, added: ContentVectors
    ) -> Floats:
        """What each of the latest ratings adds to each movie's score. Shape: (movies, ratings)."""
        size, blend = len(self.trending), self._blend(visit)
        levels = self._levels(history, len(blend.taste.recency_weights))
        contributions = np.zeros((len(movies), len(levels)), np.float32)
        rows = np.minimum(movies, size)  # Added movies share UNKNOWN's row, which has no links.
        for channel in blend.channels():
            sources, amounts = channel.inputs(history.movies, levels)
            contributions[:, -len(sources) :] += channel.links.between(sources, rows).T * amounts
        is_cold = (self.inverse_popularity.take(rows, mode="clip") == 1) | (rows == size)
        if is_cold.any():
            amounts, vectors = self._content_inputs(history, visit, self.scores(history, visit))
            for at in is_cold.nonzero()[0].tolist():
                if movies[at] < size:
                    place = self.cold_rows.searchsorted(movies[at])
                    vector = self.cold_content.take(np.array(place))
                else:
                    vector = added.take(movies[at] - size)
                contributions[at, -len(amounts) :] = amounts * vectors.dot(vector)
        return contributions
