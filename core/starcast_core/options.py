"""The options of training and of reading, declared once for the command, Python and saved runs."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

DEFAULT_DB = "sqlite:///starcast.db"
DEFAULT_KEEP = 5
"""Runs that are kept, for rolling back."""
DEFAULT_N = 10
"""Movies in a list."""
DEFAULT_M = 500
"""The `m` of the weighted ratings in the analysis."""

Preset = Literal["fast", "default", "best"]
SplitMethod = Literal["random", "time"]
Activation = Literal["checked", "always", "never"]


class TrainOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    split: SplitMethod = Field("random", description="Hold out 10% at random, or the latest 10%.")
    models: tuple[str, ...] | None = Field(
        None, min_length=1, description="The models to fit, if not the preset's."
    )
    preset: Preset = Field("default", description="How much time to spend on accuracy.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed gives the same run.")
    min_ratings: int = Field(
        0, ge=0, description="Fit svd on only users and movies with more training ratings."
    )


class ReadOptions(BaseModel):
    """Options that settle a file which could be read in more than one way."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    user_column: str | None = Field(None, description="Its name, or its position from 1.")
    movie_column: str | None = Field(None, description="Its name, or its position from 1.")
    rating_column: str | None = Field(None, description="Its name, or its position from 1.")
    time_column: str | None = Field(None, description="Its name, its position from 1, or 'none'.")
    date_order: Literal["dmy", "mdy"] | None = Field(
        None, description="Whether 03/04/2024 puts the day or the month first."
    )
    time_unit: Literal["s", "ms", "excel"] | None = Field(
        None, description="What numeric timestamps count, if their size does not tell."
    )
    sheet: str | None = Field(None, description="The sheet to read, in a workbook with several.")
    query: str | None = Field(None, description="SQL to run, if the source is a database's URL.")
