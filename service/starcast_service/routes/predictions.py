"""Predicted ratings."""

import asyncio
from typing import Annotated, Any, NotRequired, TypedDict

import msgspec
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from starlette.exceptions import HTTPException

from starcast_core.errors import InputError, causes_of
from starcast_core.serving.answers import Prediction
from starcast_core.serving.requests import Pair
from starcast_service.dependencies import TheService
from starcast_service.replies import encode
from starcast_service.routers import direct_router

MAX_PAIRS = 100_000
MAX_BATCH_BODY = 16 * 2**20
_SLICE = 200
"""Pairs answered between turns of the event loop: about half a millisecond's work."""

_EXAMPLE: dict[str, Any] = {"user_id": "1", "movie_id": "260"}
_check_pairs = TypeAdapter(list[Pair]).validator.validate_json

router = direct_router("Predictions")
ModelName = Annotated[str | None, Field(description="By default, the run's `serving` model.")]


@with_config(ConfigDict(extra="forbid", json_schema_extra={"examples": [_EXAMPLE]}))
class PredictRequest(Pair):
    model: NotRequired[ModelName]


class _UncheckedBatch(msgspec.Struct, forbid_unknown_fields=True):
    pairs: list[msgspec.Raw]
    model: str | None = None


class BatchRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"pairs": [_EXAMPLE]}]}
    )

    pairs: list[Pair] = Field(max_length=MAX_PAIRS)
    model: ModelName = None

    @staticmethod
    def from_bytes(body: bytes) -> _UncheckedBatch:
        """Split the body into pairs, still as JSON. Checking all at once would hold others up."""
        too_many = HTTPException(413, f"A batch holds at most {MAX_PAIRS:,} pairs.")
        if len(body) > 2**20 and body.count(b",") > 10 * MAX_PAIRS:  # Refuse before any parsing.
            raise too_many
        try:
            batch = msgspec.json.decode(body, type=_UncheckedBatch)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"The body is not {{pairs, model?}}: {error!s:.200}") from None
        if len(batch.pairs) > MAX_PAIRS:
            raise too_many
        return batch


class Predictions(TypedDict):
    predictions: list[Prediction]


@router.post("/predict")
async def predict(service: TheService, body: PredictRequest) -> Prediction:
    """What would this user rate this movie? An unknown id gets the best answer there is."""
    answer = service.follower.sides.predict(body, body.get("model"))
    service.metrics.add(
        lookups=1,
        predictions=1,
        unknown_users=not answer["user_known"],
        unknown_movies=not answer["movie_known"],
    )
    return answer


@router.post("/predict/batch", response_model=Predictions, max_body_size=MAX_BATCH_BODY)
async def predict_batch(service: TheService, body: BatchRequest) -> bytes:
    """Many pairs at once, answered in order, all by one run or, in a trial, by the same two."""
    sides, slices = service.follower.sides, []
    unchecked: list[Any] = body.pairs
    sides.active.model(body.model)  # Even an empty batch is told of a wrong one.
    for start in range(0, len(unchecked), _SLICE):
        try:
            pairs = _check_pairs(encode(unchecked[start : start + _SLICE]))
        except ValidationError as error:
            raise InputError(causes_of(error, "pairs", start)) from None
        answers = sides.predict_pairs(pairs, body.model)
        slices.append(msgspec.Raw(encode(answers)[1:-1]))
        service.metrics.add(
            lookups=len(answers),
            predictions=len(answers),
            unknown_users=sum([not answer["user_known"] for answer in answers]),
            unknown_movies=sum([not answer["movie_known"] for answer in answers]),
        )
        await asyncio.sleep(0)
    return encode({"predictions": slices})
