"""What each format changed in a run's manifest, so that older runs load.

A manifest is upgraded in memory, each time that it is read. What is stored stays as it is, and
this module names no class, so no later change to the code can alter what it does.
"""

from typing import Any, NamedTuple

Node = dict[str, Any]
"""One value of a manifest: see `packing`."""


class Upgrade(NamedTuple):
    """The renamings that turn a manifest of any format since the last upgrade into this one."""

    tags: dict[str, str]
    """The new tag for each old one that changed."""
    fields: dict[str, dict[str, str | list[str]]]
    """By a type's new tag: the new name for each old field that changed.

    A list of names copies the field to each, and so an empty one drops it.
    """


_LINEAR: dict[str, str | list[str]] = {"tastes": "user_factors", "loadings": "movie_factors"}
_BAYESIAN = _LINEAR | {
    "noise": "movie_noise",
    "doubt": "movie_uncertainty",
    "imprints": "movie_embeddings",
    "links": "implicit_factors",
    "moments": "factor_moments",
}

UPGRADES = {
    # Formats 2 and 8 changed only the tables, so their runs are of formats 1 and 7.
    3: Upgrade(
        tags={
            "run.Run": "run",
            "catalogue.Catalogue": "catalogue",
            "history.Histories": "histories",
            "scale.Scale": "scale",
            "ids.Texts": "texts",
            "search.TitleIndex": "title_index",
            "ids.Vocabulary": "vocabulary",
            "model.Model": "model",
            "scorers.factors.Linear": "linear",
            "scorers.factors.Ridge": "ridge",
            "scorers.bayesian.Bayesian": "bayesian",
            "scorers.bayesian.BayesianTime": "bayesian_time",
            "scorers.bayesian.TimeEffect": "time_effect",
            "ranking.ranker.Ranker": "ranker",
            "ranking.ranker.Blend": "blend",
            "ranking.ranker.Channel": "channel",
            "ranking.links.Links": "links",
            "ranking.traits.Traits": "content_vectors",
            "ranking.traits.Newcomers": "content_vectors",
        },
        fields={
            "model": {"offsets": "error_quantiles"},
            "linear": _LINEAR,
            "ridge": _LINEAR,
            "bayesian": _BAYESIAN,
            "bayesian_time": _BAYESIAN | {"sitting": "user_session", "usual": "mean_time_effect"},
            "ranker": {
                "same": "same_visit",
                "new": "new_visit",
                "steps": "level_bounds",
                "obscurity": "inverse_popularity",
                "traits": "content",
                "unrated_rows": "cold_rows",
                "unrated": "cold_content",
            },
            "channel": {
                "stars": "level_weights",
                "recency": "recency_weights",
                "floor": "norm_floor",
            },
            "links": {"energy": "squared_norms"},
            "content_vectors": {"kinds": "vector_rows"},
        },
    ),
    4: Upgrade(
        tags={},
        fields={
            "run": {"movie_counts": ["movie_counts", "movie_users"]},
            # These held only genres and years, from which `conversion.py` makes them anew.
            "ranker": {"content": [], "cold_content": []},
        },
    ),
    5: Upgrade(
        # These become plain dicts, which `conversion.py` reads.
        tags=dict.fromkeys(["ranker", "blend", "channel", "content", "content_index"], ""),
        fields={"run": {"ranker": "stored_ranker"}},
    ),
    6: Upgrade(tags={}, fields={}),
    7: Upgrade(tags={}, fields={}),
}
"""By the format that they lead to, in ascending order."""

FORMAT = max(UPGRADES)
"""The format in which runs are written."""


def upgraded(manifest: Node) -> Node:
    """The root of a manifest of any format up to FORMAT, as FORMAT would have it."""
    written_in = manifest.get("format", 1)
    for leads_to, upgrade in UPGRADES.items():
        if leads_to > written_in:
            manifest = _apply(upgrade, manifest)
    return manifest


def _apply(upgrade: Upgrade, node: Node) -> Node:
    if "fields" not in node:
        return node
    tag = ".".join(node["class"]) if "class" in node else node.get("tag", "")  # Format 1: "class".
    tag = upgrade.tags.get(tag, tag)
    fields: dict[str, Node] = {}
    for name, child in node["fields"].items():
        new = upgrade.fields.get(tag, {}).get(name, name)
        fields |= dict.fromkeys([new] if isinstance(new, str) else new, _apply(upgrade, child))
    return {"tag": tag, "fields": fields} if tag else {"fields": fields}
