"""The user's own interest in a movie: people buy what they looked at, and buy things again."""

from starcast_core.ranking.channels import Blends, Channel, Method
from starcast_training.ranking.corpus import Corpus


def fit(corpus: Corpus) -> list[Channel]:
    return [
        Channel("looked_at", Method.LOOKED_AT, Blends(0.5, 0.5, similar=1)),
        Channel("had", Method.HAD, Blends(0.5, 0.5)),
    ]
