"""How good a run's lists are."""

from typing import Literal

from pydantic import BaseModel, Field

from starcast_core.data.times import Visit
from starcast_core.text_table import tabulate


class ListMetrics(BaseModel):
    model: Literal["ranker", "popular", "predicted_rating"]
    label: str
    ndcg: float = Field(description="NDCG@10, averaged over users.")
    recall: float = Field(description="The share of a user's liked held-out movies in the top 10.")
    coverage: float = Field(description="The share of the catalogue that is in someone's top 10.")


class HoldOutReport(BaseModel):
    hold_out: Literal["last_5", "next_visit", "random_5"]
    label: str
    visit: Visit = Field(description="The kind of visit that it measures.")
    users: int = Field(description="How many users' lists were measured.")
    validation_users: int = Field(description="How many users' lists chose the settings.")
    settings: dict[str, float]
    models: list[ListMetrics] = Field(description="Empty if no user could be measured.")


class RankingReport(BaseModel):
    run: int = 0
    protocol: str
    hold_outs: list[HoldOutReport]

    def __str__(self) -> str:
        rows = [
            [
                f"{hold_out.label} ({hold_out.users:,} users)" * (row is hold_out.models[0]),
                row.label,
                *(f"{row.ndcg:.4f}", f"{row.recall:.4f}", f"{row.coverage:.1%}"),
            ]
            for hold_out in self.hold_outs
            for row in hold_out.models
        ]
        table = tabulate(["Held out", "List", "NDCG@10", "Recall@10", "Coverage"], rows)
        return table if rows else "No user has enough ratings to measure lists on."

    __repr__ = __str__
