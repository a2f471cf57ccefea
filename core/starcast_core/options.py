"""Options of training, trials and reading, declared once for the command, Python and runs."""

import io
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

DEFAULT_DB = "sqlite:///starcast.db"
DEFAULT_KEEP = 5
"""Runs that are kept, for rolling back."""
DEFAULT_N = 10
"""Movies in a list."""
DEFAULT_M = 500
"""The `m` of the weighted ratings in the analysis."""
DEFAULT_SHARE = 0.1
"""Of the users, who get a run that is on trial."""
TEST_SHARE = 0.1
"""Of the ratings, that are held out to measure the models."""

Preset = Literal["fast", "default", "best"]
SplitMethod = Literal["random", "time"]
Activation = Literal["checked", "always", "never"]


def _one_or_several(value: Any) -> Any:
    """Lets an option that holds several values be given one, or None."""
    return [value] if isinstance(value, str | int | float) else value or ()


def _as_kinds(value: Any) -> Any:
    """One kind of event or several, as a list in lower case."""
    kinds = [value] if isinstance(value, str) else value or ()
    return [kind.strip().lower() if isinstance(kind, str) else kind for kind in kinds]


class FitOptions(BaseModel):
    """What `train` and `evaluate` share."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, validate_by_name=True, serialize_by_alias=True
    )

    models: tuple[str, ...] | None = Field(
        None, min_length=1, description="The models to fit, if not the preset's."
    )
    preset: Preset = Field("default", description="How much time to spend on accuracy.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed gives the same run.")
    min_ratings: int = Field(
        0, ge=0, description="Fit svd on only users and movies with more training ratings."
    )
    rank: int | None = Field(
        None, ge=1, le=256, description="Fix the number of factors, in each model that has any."
    )
    lambda_: float | None = Field(
        None, ge=0, le=1e6, alias="lambda", description="Fix the penalty of each _reg model."
    )
    sweeps: int | None = Field(
        None, ge=1, le=10_000, description="Fix the passes of svd_reg and the Bayesian models."
    )
    goal: tuple[str, ...] = Field(
        (),
        description="A kind of event that lists should lead to, or `liked` for liked ratings. By "
        "default both those and `purchase`; with neither, every kind.",
    )
    days: float | None = Field(
        None, gt=0, le=1e6, description="Learn from only so many days of events, up to the newest."
    )

    _goal_as_kinds = field_validator("goal", mode="before")(_as_kinds)

    def fixed(self) -> dict[str, float]:
        """The settings that are not left to be chosen, by the names that reports give them."""
        return self.model_dump(include={"rank", "lambda_", "sweeps"}, exclude_none=True)


class TrainOptions(FitOptions):
    split: SplitMethod = Field("random", description="Hold out 10% at random, or the latest 10%.")


class TrialOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    share: float = Field(
        DEFAULT_SHARE, gt=0, lt=1, description="The share of users who get it, between 0 and 1."
    )
    goal: tuple[Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,64}$")], ...] = Field(
        (),
        description="A kind of event that decides the trial, or `liked` for liked ratings. By "
        "default, all that show an interest.",
    )

    _goal_as_kinds = field_validator("goal", mode="before")(_as_kinds)

    @field_validator("goal")
    @classmethod
    def _is_wanted(cls, kinds: tuple[str, ...]) -> tuple[str, ...]:
        if {"impression", "dislike"} & set(kinds):
            raise ValueError("A goal is something to want more of, so not impression or dislike")
        return kinds


MAX_K = 1000


class EvaluateOptions(FitOptions):
    split: Literal["random", "user", "time"] = Field(
        "random", description="Hold out ratings at random, a share of each user's, or the latest."
    )
    folds: int = Field(1, ge=1, le=100, description="Fit so many times, holding out other ratings.")
    test_size: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The share that each fold holds out: 0.1, or one of the folds.",
    )
    k: tuple[Annotated[int, Field(ge=1, le=MAX_K)], ...] = Field(
        (), description="Measure lists too, by NDCG and recall at these lengths."
    )

    _k_as_several = field_validator("k", mode="before")(_one_or_several)

    @model_validator(mode="after")
    def _leaves_some(self) -> Self:
        if self.folds * self.share > 1 + 1e-9 - 2e-9 * (self.split == "time"):
            raise ValueError(
                f"{self.folds} folds of {self.share:g} each would hold out too much. Choose fewer "
                "folds or a smaller test size"
            )
        return self

    @property
    def share(self) -> float:
        """Of the ratings, that one fold holds out."""
        if self.folds == 1 or self.split == "time":
            return self.test_size or min(TEST_SHARE, 0.5 / self.folds)
        return self.test_size or 1 / self.folds

    def for_training(self) -> TrainOptions:
        """Those with which each fold is tuned. Its validation ratings are by time, or random."""
        shared = self.model_dump(include=set(FitOptions.model_fields))
        return TrainOptions(split="time" if self.split == "time" else "random", **shared)


_COLUMN = "Its name, or its position from 1."
_OPTIONAL_COLUMN = "Its name, its position from 1, or 'none'."
_Delimiter = Annotated[str, Field(pattern=r'^([^"\r\n]{1,4}|space)$')]


class ReadOptions(BaseModel):
    """Options that settle a file which could be read in more than one way."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    user_column: str | None = Field(None, description=_COLUMN)
    movie_column: str | None = Field(None, description=_COLUMN)
    rating_column: str | None = Field(None, description=_COLUMN)
    time_column: str | None = Field(None, description=_OPTIONAL_COLUMN)
    user_id: str | None = Field(
        None, min_length=1, description="The user of every row, in one person's file."
    )
    unrated: tuple[str, ...] = Field(
        (), description="A value that means 'not rated', such as 0. Those rows are left out."
    )
    date_order: Literal["dmy", "mdy"] | None = Field(
        None, description="Whether 03/04/2024 puts the day or the month first."
    )
    date_format: str | None = Field(
        None, description="How dates are spelled, in strptime's codes: '%d.%m.%Y %H:%M'."
    )
    time_unit: Literal["s", "ms", "excel"] | None = Field(
        None, description="What numeric timestamps count, if their size does not tell."
    )
    encoding: str | None = Field(
        None, description="Of any text file that is not UTF-8 or UTF-16, such as cp1251."
    )
    delimiter: _Delimiter | None = Field(
        None, description="What separates fields: such as ';', or the word tab or space."
    )
    sheet: str | None = Field(None, description="The sheet to read, in a workbook with several.")
    query: str | None = Field(None, description="SQL to run, if the source is a database's URL.")

    _unrated_as_several = field_validator("unrated", mode="before")(_one_or_several)

    @field_validator("date_format")
    @classmethod
    def _has_a_year(cls, pattern: str | None) -> str | None:
        if pattern is not None and "%y" not in pattern.lower():
            raise ValueError("It needs a year, %Y or %y, as in '%d.%m.%Y'")
        return pattern

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), name or "utf-8")
        except LookupError:
            raise ValueError("No such encoding. Some are utf-8, latin-1 and cp1251") from None
        return name


class ImportOptions(ReadOptions):
    """`ReadOptions`, and their like for events and for the files of movies and of users."""

    event: str | None = Field(
        None,
        min_length=1,
        description="The kind of every event. With --unrated, it keeps those rows as events.",
    )
    event_column: str | None = Field(None, description=_OPTIONAL_COLUMN)
    value_column: str | None = Field(None, description=_OPTIONAL_COLUMN)
    movies_id_column: str | None = Field(None, description=f"In the movies file. {_COLUMN}")
    title_column: str | None = Field(None, description=_OPTIONAL_COLUMN)
    genres_column: str | None = Field(None, description=_OPTIONAL_COLUMN)
    year_column: str | None = Field(None, description=_OPTIONAL_COLUMN)
    movies_delimiter: _Delimiter | None = Field(None, description="Of the movies file.")
    movies_sheet: str | None = Field(None, description="Of the movies file.")
    movies_query: str | None = Field(None, description="SQL to run, if --movies is a database.")
    users_id_column: str | None = Field(None, description=f"In the users file. {_COLUMN}")
    users_delimiter: _Delimiter | None = Field(None, description="Of the users file.")
    users_sheet: str | None = Field(None, description="Of the users file.")
    users_query: str | None = Field(None, description="SQL to run, if --users is a database.")
    column_type: tuple[str, ...] = Field(
        (),
        description="NAME=TYPE sets an attribute's type: number, flag, date, label, labels, text "
        "or vector. NAME=none leaves the column out. A * in NAME matches anything.",
    )

    @field_validator("column_type", mode="before")
    @classmethod
    def _as_assignments(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return [f"{name}={kind}" for name, kind in value.items()]
        return [value] if isinstance(value, str) else value or ()
