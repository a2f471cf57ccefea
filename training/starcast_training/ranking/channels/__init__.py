"""The channels of every ranker. To add one, write a module like these, and list it here.

Its `fit(corpus)` returns a `Channel` for each way of reading a history with what it has fitted.
Which it returns may depend on the corpus's `is_ordered` and `preset`, and on nothing else.
"""

from collections.abc import Callable

from starcast_core.ranking.channels import Channel
from starcast_training.ranking.channels import (
    audience,
    borrowed,
    content,
    factors,
    lift,
    own,
    popular,
    sequence,
    taste,
    together,
    transitions,
    walks,
)
from starcast_training.ranking.corpus import Corpus

CHANNELS: list[Callable[[Corpus], list[Channel]]] = [
    taste.fit,
    sequence.fit,
    lift.fit,
    factors.fit,
    transitions.fit,
    together.fit,
    walks.fit,
    content.fit,
    borrowed.fit,
    popular.fit,
    own.fit,
    audience.fit,
]
