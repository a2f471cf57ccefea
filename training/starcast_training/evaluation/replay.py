"""The future as it would be served: each held-out rating is predicted, and then learned.

Learning a rating is folding it in, as the service does, with the user's events up to then. Folding
in starts afresh from a user's whole history, so any sample of ratings can be replayed alone.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.data.history import EventHistory, History
from starcast_core.data.times import NO_TIME
from starcast_core.rating.model import RATING, Model
from starcast_core.rating.scorer import Evidence, Raters
from starcast_training.dataset.loading import Dataset
from starcast_training.dataset.ratings import Split
from starcast_training.dataset.timelines import histories_of

MAX_REPLAYED = 20_000
"""Of more held-out ratings, a random sample is replayed."""

_AT_ONCE = 500


def replay(
    dataset: Dataset, split: Split, models: Mapping[str, Model], seed: int
) -> dict[str, Floats]:
    """Each model's errors on the replayed ratings of a split by time."""
    users, movies, values, times, _ = split.held_out
    chosen = np.sort(np.random.default_rng(seed).permutation(len(values))[:MAX_REPLAYED])
    errors: dict[str, Floats] = {name: np.empty(len(chosen)) for name in models}
    evidence = _evidence(dataset, split, chosen)
    for start in range(0, len(chosen), _AT_ONCE):
        block = chosen[start : start + _AT_ONCE]
        rows, known = users[block], [next(evidence) for _ in block]
        timelines = [(new.history, events) for _, new, events in known]
        folded: dict[int, Floats] = {}  # By identity, since a model may share its base's factors.
        for name, model in models.items():
            scorer = model.scorer
            if (key := id(scorer.user_factors)) not in folded:
                both = zip(rows.tolist(), known, strict=True)
                folded[key] = np.array([scorer.fold_in(row, *own[:2]) for row, own in both])
            raters = Raters(rows, folded[key], timelines, np.arange(len(block)))
            predicted = model.answers(raters, movies[block], times[block])[:, RATING]
            errors[name][start : start + _AT_ONCE] = predicted - values[block]
    return errors


def _evidence(
    dataset: Dataset, split: Split, chosen: Ints
) -> Iterator[tuple[Evidence, Evidence, EventHistory]]:
    """For each of these held-out ratings: what the fit knew of its user, what is known just before
    it, and the events in that. Movies have the fit's rows."""
    histories, all_events = histories_of(dataset.ratings)
    kept_counts = np.append(split.kept.user_counts, 0)
    cutoff = split.kept.events.selection.until if split.kept.events else NO_TIME
    users, _, _, times, groups = split.held_out
    for at in chosen.tolist():
        (movies, ratings, rated_at), events = histories[groups[at]], all_events[groups[at]]
        past = slice(int(np.argmax(movies == split.held_movies[at])))
        history = History(split.movie_rows[movies[past]], ratings[past], rated_at[past])
        past = slice(int(events.times.searchsorted(times[at])))
        events = EventHistory(
            split.movie_rows[events.movies[past]], events.kinds[past], events.times[past]
        )
        attributes = dataset.user_attributes[groups[at]]
        fitted = History._make(own[: kept_counts[users[at]]] for own in history)
        old = Evidence(fitted, events.movies[events.times <= cutoff], attributes)
        yield old, Evidence(history, events.movies, attributes), events
