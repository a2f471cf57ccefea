"""How good a run's lists are."""

from typing import Literal

from pydantic import BaseModel, Field

from starcast_core.data.events import LIKED
from starcast_core.data.times import Visit
from starcast_core.text_table import tabulate


class ListMetrics(BaseModel):
    model: Literal["ranker", "popular", "predicted_rating"]
    label: str
    ndcg: float = Field(description="NDCG@10, averaged over users.")
    recall: float = Field(description="The share of a user's held-out goals in the top 10.")
    coverage: float = Field(description="The share of the catalogue that is in someone's top 10.")


class HoldOutReport(BaseModel):
    hold_out: Literal["last_5", "next_visit", "random_5", "test_file"]
    label: str
    visit: Visit = Field(description="The kind of visit that it measures.")
    users: int = Field(description="How many users' lists were measured.")
    validation_users: int = Field(description="How many users' lists were learned from.")
    settings: dict[str, float] = Field(
        description="Each channel's weight in the blend, and that of the `network`."
    )
    worths: dict[str, float] = Field(
        {}, description="What each kind of event says of taste, where a liked rating says 1."
    )
    models: list[ListMetrics] = Field(description="Empty if no user could be measured.")


class RankingReport(BaseModel):
    run: int = 0
    protocol: str
    hold_outs: list[HoldOutReport]
    goal: list[str] = Field([LIKED], description="What lists lead to: kinds, or liked ratings.")
    events: dict[str, int] = Field({}, description="How many of each kind were learned from.")
    fields: dict[str, float] = Field(
        {}, description="The weight of each field, in two movies' content similarity."
    )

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
        text = table if rows else "No user has enough history to measure lists on."
        return f"{text}\n\n{self._events()}" if self.events else text

    def _events(self) -> str:
        """The table of kinds, and the goal."""
        rows = [
            [kind, f"{count:,}", *(_worth(own, kind) for own in self.hold_outs)]
            for kind, count in self.events.items()
        ]
        header = ["Event", "Count", *(f"Worth ({own.label.lower()})" for own in self.hold_outs)]
        return f"{tabulate(header, rows)}\n\nLists lead to: {', '.join(self.goal)}. See --goal."

    __repr__ = __str__


def _worth(hold_out: HoldOutReport, kind: str) -> str:
    return f"{hold_out.worths[kind]:.2f}" if kind in hold_out.worths else "-"
