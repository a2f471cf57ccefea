"""The fitted model behind every list."""

from dataclasses import dataclass, field

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.data.events import RATING_CODE
from starcast_core.data.history import EventHistory, History
from starcast_core.data.times import Visit
from starcast_core.ranking.content import NO_CONTENT, Content, ContentIndex
from starcast_core.ranking.feedback import DEFAULT_KINDS, DEFAULT_WORTHS, Feedback, Kinds
from starcast_core.ranking.links import Links

MAX_REASONS = 3
"""How many of a user's movies an explanation names."""

_CONTENT_WINDOW = 64
"""How many of a user's latest movies say what content they like."""

_CONTENT_SHRINKAGE = 1.0
"""Added to the count that a mean similarity is divided by, so one rating says less than ten."""

_CONTENT_WEIGHT = 0.3
"""In `similar`: what a content similarity of 1 adds, when a movie's strongest link is 1."""

_POPULARITY_WEIGHT = 0.1
"""In `similar`: what popularity can add to a content similarity. It orders equal movies."""


@dataclass(frozen=True, eq=False)
class Channel:
    """One item-to-item model, and how strongly each movie of a user's feedback feeds it."""

    links: Links
    level_weights: Floats
    """By a rating's level: see `Ranker.level_bounds`."""
    recency_weights: Floats
    """One for each of the latest movies, oldest first. Any earlier ones are ignored."""
    weight: float
    """About the length that the channel's scores have as a vector, whatever the history."""
    norm_floor: float
    """Added to the squared length that scores are divided by, so that faint links stay faint."""

    def inputs(self, feedback: Feedback, level_bounds: Floats) -> tuple[Ints, Floats]:
        """The latest movies of feedback that is not empty, and what to multiply their links by."""
        length = min(len(feedback.movies), len(self.recency_weights))
        movies, recency = feedback.movies[-length:], self.recency_weights[-length:]
        amounts = feedback.amounts(level_bounds, self.level_weights, length)
        squared_norms = self.links.squared_norms.take(movies)
        if feedback.kinds is not None:  # Or a hundred slight views would drown one purchase.
            squared_norms *= np.where(feedback.kinds[-length:] == RATING_CODE, 1, amounts**2)
        amounts *= recency
        amounts *= self.weight / (float(recency.dot(squared_norms)) + self.norm_floor) ** 0.5
        return movies, amounts


@dataclass(frozen=True, eq=False)
class Blend:
    """The scores for one kind of visit: `prior`, of shape (movies,), plus two channels'.

    `taste` reads a long history, and `sequence` only its last few movies.
    """

    prior: Floats
    taste: Channel
    sequence: Channel
    worths: Floats = field(default_factory=DEFAULT_WORTHS.copy)
    """Of each kind of event, by its code."""
    revisits: float = 0.0
    """What a user's own interest in a movie adds to its score, if they do not have it yet."""
    repeats: float = 0.0
    """The same if they do. It shows only in a list that may hold what they have."""

    def channels(self) -> tuple[Channel, ...]:
        """Those that have any weight."""
        return (self.taste, self.sequence) if self.sequence.weight else (self.taste,)


@dataclass(frozen=True, eq=False)
class Ranker:
    """Scores movie `j` as `prior[j] + sum(amount[i] * link[i, j])` over the user's movies `i`.

    Cold movies have no links, and are scored by their content. Some are in the catalogue. Others
    were *added* after training: their rows follow the catalogue's, and callers pass their index.
    """

    same_visit: Blend
    new_visit: Blend
    level_bounds: Floats
    """A rating's *level*, from 0 to 4, is the number of these that lie below it."""
    trending: Floats
    """The scores for a user with no history. Shape: (movies,)."""
    inverse_popularity: Floats
    """`(1 + count of its users) ** -0.25`, and so 1 for a cold movie. Shape: (movies,)."""
    cold_rows: Ints
    content: Content = NO_CONTENT
    kinds: Kinds = DEFAULT_KINDS

    def feedback(self, history: History, events: EventHistory, visit: Visit) -> Feedback:
        """A user's ratings and events, as the other methods take them."""
        return Feedback.of(history, events, self.kinds, self._blend(visit).worths)

    def scores(self, feedback: Feedback, visit: Visit) -> Floats:
        """A new float32 array of the user's score for each movie. Shape: (movies,)."""
        movies = feedback.movies
        if not len(movies) or (movies.item(-1) == UNKNOWN and movies.max() == UNKNOWN):
            return self.trending.copy()
        blend = self._blend(visit)
        scores = blend.prior.copy()
        for channel in blend.channels():
            channel.links.add_to(scores, *channel.inputs(feedback, self.level_bounds))
        if len(self.cold_rows):
            scores[self.cold_rows] = self.cold_scores(self.content.cold, feedback, visit, scores)
        if feedback.interest is not None:
            is_known = movies != UNKNOWN
            scores[movies[is_known]] += self._own_scores(feedback, blend)[is_known]
        return scores

    def cold_scores(
        self, cold: ContentIndex, feedback: Feedback, visit: Visit, scores: Floats
    ) -> Floats:
        """Scores for cold movies, comparable with the user's unfiltered `scores` for the others.

        Each is the best of `scores`, times the mean content similarity between that movie and the
        user's latest ones, weighted by their feedback. Shape: (cold movies,).
        """
        if not len(feedback.movies):
            return np.zeros(len(cold), np.float32)
        profile = self.content.movies.profile(*self._content_inputs(feedback, visit))
        similarities = cold.matches(profile)
        similarities *= cold.cold_weights
        similarities *= _best(scores)
        return similarities

    def explain(
        self, feedback: Feedback, visit: Visit, movies: Ints, added: ContentIndex
    ) -> list[list[tuple[int, float]]]:
        """For each of these distinct movies, the user's that added most to its score, best first.

        Each of the user's is given as its position in the feedback, and what it added.
        """
        if not len(feedback.movies) or not len(movies):
            return [[] for _ in movies]
        contributions = self._contributions(feedback, visit, movies, added)
        each = np.arange(len(movies))
        reasons: list[list[tuple[int, float]]] = [[] for _ in range(len(movies))]
        for _ in range(MAX_REASONS):
            best = contributions.argmax(axis=1)
            found = zip(reasons, best.tolist(), contributions[each, best].tolist(), strict=True)
            for reason, position, contribution in found:
                if contribution > 0:
                    reason.append((position, contribution))
            contributions[each, best] = 0
        return reasons

    def similar(self, movie: int, added: ContentIndex) -> Floats:
        """How similar every movie is to this one, which gets -inf. Shape: (movies + added,).

        It is the link from this movie, discounted for popularity, plus their content similarity.
        """
        size = len(self.trending)
        fitted = np.zeros(size, np.float32)
        if movie < size:
            row = self.content.movies.by_movie.of_source(movie)
            self.new_visit.taste.links.add_to(fitted, np.array([movie]), np.ones(1, np.float32))
            fitted *= self.inverse_popularity
            fitted /= max(fitted.max(), 1e-12)
        else:
            row = added.by_movie.of_source(movie - size)
        popularity = _POPULARITY_WEIGHT * (1 - self.inverse_popularity)
        fitted += _CONTENT_WEIGHT * (self.content.movies.similarities(*row) + popularity)
        scores = np.concatenate([fitted, _CONTENT_WEIGHT * added.similarities(*row)])
        scores[movie] = -np.inf
        return scores

    def _blend(self, visit: Visit) -> Blend:
        return self.same_visit if visit == "same" else self.new_visit

    def _own_scores(self, feedback: Feedback, blend: Blend) -> Floats:
        """What the user's interest in each of their own movies adds to its score."""
        is_had = np.zeros(len(self.trending) + 1, np.bool_)
        is_had[feedback.had] = True
        weights = np.where(is_had[feedback.movies], blend.repeats, blend.revisits)
        own: Floats = (weights * feedback.interest).astype(np.float32)
        return own

    def _content_inputs(self, feedback: Feedback, visit: Visit) -> tuple[Ints, Floats]:
        """The user's latest movies, and the weight of each in the mean of `cold_scores`."""
        level_weights = self._blend(visit).taste.level_weights
        amounts = feedback.amounts(self.level_bounds, level_weights, _CONTENT_WINDOW)
        count = len(amounts) if feedback.kinds is None else float(np.abs(amounts).sum())
        amounts /= count + _CONTENT_SHRINKAGE
        return feedback.movies[-_CONTENT_WINDOW:], amounts

    def _contributions(
        self, feedback: Feedback, visit: Visit, movies: Ints, added: ContentIndex
    ) -> Floats:
        """What each of the user's movies adds to the score of each of these.

        Shape: (movies, the user's movies).
        """
        size, blend = len(self.trending), self._blend(visit)
        contributions = np.zeros((len(movies), len(feedback.movies)), np.float32)
        rows = np.minimum(movies, size)  # Added movies share UNKNOWN's row, which has no links.
        for channel in blend.channels():
            sources, amounts = channel.inputs(feedback, self.level_bounds)
            contributions[:, -len(sources) :] += channel.links.between(sources, rows).T * amounts
        is_cold = (self.inverse_popularity.take(rows, mode="clip") == 1) | (rows == size)
        if is_cold.any():
            sources, amounts = self._content_inputs(feedback, visit)
            amounts *= _best(self.scores(feedback, visit))
            for at in is_cold.nonzero()[0].tolist():
                index, place = added, movies[at] - size
                if place < 0:
                    index, place = self.content.cold, self.cold_rows.searchsorted(movies[at])
                products = self.content.movies.products(sources, *index.by_movie.of_source(place))
                contributions[at, -len(sources) :] = amounts * products * index.cold_weights[place]
        if feedback.interest is not None:
            contributions += (movies[:, None] == feedback.movies) * self._own_scores(
                feedback, blend
            )
        return contributions


def _best(scores: Floats) -> float:
    best: float = scores.item(scores.argmax())
    return max(best, 1e-6)
