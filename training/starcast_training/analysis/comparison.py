"""Tables that pool the folds, and set each model beside the best."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from starcast_core.rating.report import ModelMetrics, describe_settings
from starcast_training.analysis.lists import MeasuredLists
from starcast_training.evaluation.metrics import margin_of_mean

_TEXT, _NUMBER, _WHOLE = pa.string(), pa.float64(), pa.int64()
_DIFFERENCE = dict.fromkeys(("difference", "low", "high"), _NUMBER)
RATINGS = pa.schema(
    {"model": _TEXT, "rmse": _NUMBER}
    | _DIFFERENCE
    | dict.fromkeys(("mae", "rmse_replay", "coverage", "fit_seconds"), _NUMBER)
    | {"settings": _TEXT}
)
LISTS = pa.schema(
    {"model": _TEXT, "k": _WHOLE, "ndcg": _NUMBER}
    | _DIFFERENCE
    | {"recall": _NUMBER, "coverage": _NUMBER, "users": _WHOLE}
)
RELIABILITY = pa.schema(
    {"model": _TEXT, "least": _NUMBER, "most": _NUMBER, "count": _WHOLE}
    | {"predicted": _NUMBER, "observed": _NUMBER}
)


class FoldMetrics(NamedTuple):
    """One fold's figures by model, and how many ratings they rest on."""

    models: dict[str, ModelMetrics]
    n_ratings: int


def compare_ratings(predictions: pa.Table, folds: Sequence[FoldMetrics]) -> pa.Table:
    """A table of RATINGS, from all folds' `HeldOutPredictions.table`.

    An interval is that of the mean difference in squared error, over the sum of the two RMSEs.
    """
    if not folds:
        return RATINGS.empty_table()
    users = predictions["user_id"].combine_chunks().dictionary_encode().indices.to_numpy()
    actual = predictions["actual"].to_numpy()
    errors = {name: predictions[name].to_numpy() - actual for name in folds[0].models}
    rmse = {name: float(np.sqrt(np.mean(own**2))) for name, own in errors.items()}
    best, rows = min(rmse, key=rmse.__getitem__), []
    for name, own in errors.items():
        margin = margin_of_mean(own**2 - errors[best] ** 2, users) / (rmse[name] + rmse[best] or 1)
        each = [fold.models[name] for fold in folds]
        replay = _pooled([row.rmse_replay and row.rmse_replay**2 for row in each], folds)
        settings = dict.fromkeys(describe_settings(row.params) for row in each)
        rows.append(
            {
                "model": name,
                "rmse": rmse[name],
                **_difference(rmse[name] - rmse[best], margin),
                "mae": np.abs(own).mean(),
                "rmse_replay": replay and replay**0.5,
                "coverage": _pooled([row.coverage for row in each], folds),
                "fit_seconds": np.mean([row.fit_seconds for row in each]),
                "settings": "; ".join(settings),
            }
        )
    return pa.Table.from_pylist(rows, RATINGS)


def pool_reliability(folds: Sequence[FoldMetrics]) -> pa.Table:
    """A table of RELIABILITY: each model's bands, over all folds."""
    sums: defaultdict[tuple[str, float, float], Any] = defaultdict(int)
    for fold in folds:
        for name, metrics in fold.models.items():
            for band in metrics.reliability:
                totals = band.count * np.array([1, band.predicted, band.observed])
                sums[name, band.least, band.most] += totals
    names = list(folds[0].models) if folds else []
    rows = [
        dict(zip(RELIABILITY.names, (*key, int(own[0]), *own[1:] / own[0]), strict=True))
        for key, own in sorted(sums.items(), key=lambda item: (names.index(item[0][0]), item[0]))
    ]
    return pa.Table.from_pylist(rows, RELIABILITY)


def compare_lists(folds: Sequence[MeasuredLists], n_movies: int) -> pa.Table:
    """A table of LISTS. A difference is in NDCG, from the best at that length."""
    folds, rows = [fold for fold in folds if len(fold.users)], []
    keys = folds[0].qualities if folds else {}
    users = np.concatenate([np.zeros(0, int), *(fold.users for fold in folds)])
    ndcg = {key: np.concatenate([fold.qualities[key].ndcg for fold in folds]) for key in keys}
    for (name, k), own in ndcg.items():
        best = max((other for (_, length), other in ndcg.items() if length == k), key=np.mean)
        each = [fold.qualities[name, k] for fold in folds]
        rows.append(
            {
                "model": name,
                "k": k,
                "ndcg": own.mean(),
                **_difference((own - best).mean(), margin_of_mean(own - best, users)),
                "recall": np.concatenate([quality.recall for quality in each]).mean(),
                "coverage": np.mean([quality.listed for quality in each]) / n_movies,
                "users": len(np.unique(users)),
            }
        )
    return pa.Table.from_pylist(rows, LISTS)


def _difference(difference: float, margin: float) -> dict[str, float]:
    return {"difference": difference, "low": difference - margin, "high": difference + margin}


def _pooled(values: Sequence[float | None], folds: Sequence[FoldMetrics]) -> float | None:
    """The mean of a value from each fold, by their counts. None if any is."""
    if None in values:
        return None
    return float(np.average(np.array(values), weights=[fold.n_ratings for fold in folds]))
