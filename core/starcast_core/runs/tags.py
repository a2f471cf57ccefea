"""The types that a run may hold, each under the tag that stored manifests know it by.

A tag outlives its class's name and module, so those may change freely. A field's name is stored
too: to change one, or a tag, add a format in `upgrades.py`.
"""

from starcast_core.data.attribute_columns import Column
from starcast_core.data.attribute_rows import Attributes
from starcast_core.data.catalogue import Catalogue
from starcast_core.data.history import EventHistories, Histories
from starcast_core.data.ids import Texts, Vocabulary
from starcast_core.data.impressions import ImpressionHistories
from starcast_core.data.scale import Scale
from starcast_core.data.title_index import TitleIndex
from starcast_core.features.encoders import Directions, Ranks, TfIdf
from starcast_core.network import Network
from starcast_core.ranking.activity import Activity
from starcast_core.ranking.channels import Channels
from starcast_core.ranking.content import Content, ContentIndex
from starcast_core.ranking.kinds import Kinds
from starcast_core.ranking.links import Links
from starcast_core.ranking.ranker import Movies, Ranker, Trends
from starcast_core.rating.bayesian import AttributeEffect, Bayesian, BayesianTime, TimeEffect
from starcast_core.rating.linear import Linear, Ridge
from starcast_core.rating.model import Model
from starcast_core.rating.stacked import Neighbours, Stacked
from starcast_core.runs.run import Run

TYPES: dict[str, type] = {
    "run": Run,
    "catalogue": Catalogue,
    "histories": Histories,
    "event_histories": EventHistories,
    "impression_histories": ImpressionHistories,
    "attributes": Attributes,
    "column": Column,
    "activity": Activity,
    "scale": Scale,
    "texts": Texts,
    "title_index": TitleIndex,
    "vocabulary": Vocabulary,
    "model": Model,
    "linear": Linear,
    "ridge": Ridge,
    "bayesian": Bayesian,
    "bayesian_time": BayesianTime,
    "stacked": Stacked,
    "neighbours": Neighbours,
    "time_effect": TimeEffect,
    "attribute_effect": AttributeEffect,
    "ranker": Ranker,
    "channels": Channels,
    "network": Network,
    "movies": Movies,
    "trends": Trends,
    "links": Links,
    "kinds": Kinds,
    "content": Content,
    "content_index": ContentIndex,
    "tf_idf": TfIdf,
    "ranks": Ranks,
    "directions": Directions,
}

TAGS = {kind: tag for tag, kind in TYPES.items()}
