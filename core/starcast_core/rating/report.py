"""How accurate a run's rating models are."""

import textwrap
from typing import Any, Literal

from pydantic import BaseModel, Field

from starcast_core.options import TrainOptions
from starcast_core.text_table import tabulate


class Band(BaseModel):
    """The held-out ratings whose user, or movie, had from `least` to `most` training ratings."""

    least: int
    most: int
    count: int
    rmse: float
    coverage: float


class ChanceBand(BaseModel):
    """The held-out ratings whose `chance_liked` was in one tenth of its range."""

    least: float
    most: float
    count: int
    predicted: float = Field(description="Their mean `chance_liked`.")
    observed: float = Field(description="The share of them in the top quarter of the scale.")


class ModelMetrics(BaseModel):
    """Errors are null when there is no held-out rating to measure them on."""

    model: str
    label: str
    rmse: float | None = Field(None, description="Over all held-out ratings.")
    rmse_warm: float | None = Field(None, description="Where the fit knew user and movie.")
    rmse_covered: float | None = Field(None, description="Where both pass `min_ratings`, if set.")
    rmse_replay: float | None = Field(
        None, description="In a split by time: if each rating is predicted, and then learned."
    )
    ci95: tuple[float, float] | None = Field(None, description="With errors clustered by user.")
    mae: float | None = None
    coverage: float | None = Field(None, description="The share of ratings in their interval.")
    validation_rmse: float | None = Field(description="What chose the model to serve.")
    params: dict[str, Any]
    fit_seconds: float = Field(description="The evaluated fit, from arrays to model.")
    curves: dict[str, list[tuple[float, float]]] = Field(
        description="For each setting that was searched, pairs of value and validation RMSE."
    )
    by_user_activity: list[Band] = []
    by_movie_popularity: list[Band] = []
    reliability: list[ChanceBand] = []


def describe_settings(params: dict[str, Any]) -> str:
    """The settings that matter most, for a table."""
    return ", ".join(f"{name} {params[name]:g}" for name in ("rank", "lambda") if name in params)


def figure(value: float | None) -> str:
    """An error, for a table."""
    return "-" if value is None else f"{value:.4f}"


class Protocol(BaseModel):
    description: str
    split: Literal["random", "time", "file"]
    seed: int
    ratings: int = Field(description="In the store, and in the served fit.")
    train: int = Field(description="In the evaluated fit, validation ratings included.")
    validation: int
    test: int
    test_cold: int = Field(description="Held out, with a user or movie that the fit never saw.")
    test_in_store: int = Field(description="Held out, and so removed from the evaluated fit.")
    replayed: int = Field(0, description="Held out, and in the sample behind `rmse_replay`.")
    refit_on_all: bool = Field(True, description="The served fit took in all stored ratings.")
    options: TrainOptions


class RmseReport(BaseModel):
    run: int
    serving: str | None = Field(description="Null if the run had no ratings, and so has no model.")
    protocol: Protocol
    models: list[ModelMetrics]

    def __getitem__(self, model: str) -> ModelMetrics:
        return {row.model: row for row in self.models}[model]

    def __str__(self) -> str:
        if not self.models:
            return self.protocol.description
        covered, replayed = self.protocol.options.min_ratings > 0, self.protocol.replayed > 0
        rows = [
            [
                row.model + " *" * (row.model == self.serving),
                figure(row.rmse),
                "-".join(map(figure, row.ci95 or [None])),
                *map(figure, [*[row.rmse_replay] * replayed, row.rmse_warm]),
                *map(figure, [*[row.rmse_covered] * covered, row.mae]),
                f"{row.fit_seconds:.2f}",
                describe_settings(row.params),
            ]
            for row in self.models
        ]
        errors = ["RMSE", "95% interval", *["Replay"] * replayed, "Warm", *["Covered"] * covered]
        table = tabulate(["Model (* is served)", *errors, "MAE", "Fit (s)", "Settings"], rows)
        return f"{table}\n\n{textwrap.fill(self.protocol.description, 96)}"

    __repr__ = __str__
