"""Giving each user the answers of their own run: the active one or, in a trial, the tried one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from starcast_core.data.list_ids import NO_TRIAL, new_list_id
from starcast_core.online.counter import ListCounter
from starcast_core.serving.answers import Page, Prediction, Recommendations
from starcast_core.serving.engine import Engine
from starcast_core.serving.requests import ListOptions, ListRequest, Pair, Visitor, VisitorRequest
from starcast_core.store.trials import Trial


@dataclass(frozen=True, slots=True)
class Sides:
    """The engines that answer at one moment. With no `trial`, both are the same one.

    Its methods are the engine's, and count each list. A visitor has no id to keep them on one
    side, so they get the active run, and are no part of the trial.
    """

    active: Engine
    tried: Engine
    trial: Trial | None
    counter: ListCounter

    @property
    def trial_id(self) -> int:
        return self.trial.id if self.trial else NO_TRIAL

    def engine_of(self, user_id: str, model: str | None = None) -> Engine:
        """The user's engine. A `model` that the tried run lacks comes from the active one."""
        is_tried = self.trial and self.trial.run_for(user_id) == self.tried.run_id
        if is_tried and (model is None or model in self.tried.run.models):
            return self.tried
        return self.active

    def divide(self, user_ids: Sequence[str], model: str | None = None) -> dict[Engine, list[int]]:
        """The positions of each engine's users. There is one engine at least."""
        if not (self.trial and user_ids):
            return {self.active: list(range(len(user_ids)))}
        positions = defaultdict(list)
        for at, user_id in enumerate(user_ids):
            positions[self.engine_of(user_id, model)].append(at)
        return positions

    def predict(self, pair: Pair, model: str | None = None) -> Prediction:
        return self.engine_of(pair["user_id"], model).predict(pair, model)

    def predict_pairs(self, pairs: Sequence[Pair], model: str | None = None) -> list[Prediction]:
        if not self.trial:
            return self.active.predict_pairs(pairs, model)
        answers: list[Any] = [None] * len(pairs)
        for engine, positions in self.divide([pair["user_id"] for pair in pairs], model).items():
            own = engine.predict_pairs([pairs[at] for at in positions], model)
            for at, answer in zip(positions, own, strict=True):
                answers[at] = answer
        return answers

    def recommend(self, user_id: str, request: ListOptions) -> Recommendations:
        engine, trial = self.engine_of(user_id), self.trial_id
        answer = engine.recommend(user_id, request, trial)
        self.counter.count(engine.run_id, trial, user_id)
        return answer

    def page(self, user_id: str, rows: Sequence[ListRequest]) -> Page:
        engine, trial = self.engine_of(user_id), self.trial_id
        answer = engine.page(user_id, rows, trial)
        self.counter.count(engine.run_id, trial, user_id, len(rows))
        return answer

    def recommend_to_visitor(self, request: VisitorRequest) -> Recommendations:
        answer = self.active.recommend_to_visitor(request)
        self.counter.count(self.active.run_id, NO_TRIAL, None)
        return answer

    def page_for_visitor(self, visitor: Visitor, rows: Sequence[ListRequest]) -> Page:
        answer = self.active.page(visitor, rows)
        self.counter.count(self.active.run_id, NO_TRIAL, None, len(rows))
        return answer

    def count_list(self, engine: Engine, user_id: str) -> str:
        """Count a list that the user's engine has made by other means. Return an id for it."""
        self.counter.count(engine.run_id, self.trial_id, user_id)
        return new_list_id(engine.run_id, self.trial_id)
