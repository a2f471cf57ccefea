"""What `evaluate` returns."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from starcast_core.rating.report import figure
from starcast_core.text_table import tabulate

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Four pandas frames, any of which may be empty. Printed, it shows the first two."""

    description: str
    """How the data was split."""
    tables: Mapping[str, pa.Table]
    """The frames as Arrow tables, by the same names."""

    @cached_property
    def ratings(self) -> DataFrame:
        """By model: `rmse`, and its `difference` from the best, from `low` to `high` at 95%."""
        return self.tables["ratings"].to_pandas().set_index("model")

    @cached_property
    def lists(self) -> DataFrame:
        """By model, for each `k`: `ndcg` with its `difference` from the best, and `recall`."""
        return self.tables["lists"].to_pandas().set_index("model")

    @cached_property
    def predictions(self) -> DataFrame:
        """Each held-out rating, as `actual`, and a column of predictions for each model."""
        return self.tables["predictions"].to_pandas()

    @cached_property
    def reliability(self) -> DataFrame:
        """By model, for each tenth of `chance_liked`: its mean, and the share that was liked."""
        return self.tables["reliability"].to_pandas().set_index("model")

    def __repr__(self) -> str:
        parts = self._ratings_text(), self._lists_text(), textwrap.fill(self.description, 96)
        return "\n\n".join(filter(None, parts))

    def _ratings_text(self) -> str:
        found = self.tables["ratings"].to_pylist()
        replayed = any(row["rmse_replay"] is not None for row in found)
        rows = [
            [
                *(row["model"], figure(row["rmse"]), *_difference(row)),
                *[figure(row["rmse_replay"])] * replayed,
                *(figure(row["mae"]), f"{row['fit_seconds']:.2f}"),
                textwrap.shorten(row["settings"], 32, placeholder=" ..."),
            ]
            for row in found
        ]
        header = "Model", "RMSE", *_DIFFERENCE, *["Replay"] * replayed, "MAE", "Fit (s)", "Settings"
        return tabulate(header, rows) if rows else ""

    def _lists_text(self) -> str:
        rows = [
            [
                *(row["model"], str(row["k"]), figure(row["ndcg"]), *_difference(row)),
                *(figure(row["recall"]), f"{row['coverage']:.1%}"),
            ]
            for row in self.tables["lists"].to_pylist()
        ]
        header = "List", "k", "NDCG", *_DIFFERENCE, "Recall", "Coverage"
        return tabulate(header, rows) if rows else ""


_DIFFERENCE = "From the best", "95% interval"


def _difference(row: Mapping[str, Any]) -> tuple[str, str]:
    if row["low"] == row["high"] == 0:
        return "-", ""
    return f"{row['difference']:+.4f}", f"{row['low']:+.4f} to {row['high']:+.4f}"
