"""The choice between the return and a Bellman error as what DF and RDF improve."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from rdf_agents.agents.learning import LearningAgent
from rdf_agents.agents.settings import Settings
from rdf_agents.planners import ValueIteration
from rdf_agents.returns import ExactReturns
from rdf_agents.returns.bellman import ModelBellmanError, PolicyBellmanError, ValuedPlan
from rdf_agents.training import Trainer

ERRORS = {"bellman": PolicyBellmanError, "model-bellman": ModelBellmanError}


@dataclass
class ObjectiveSettings(Settings):
    objective: str = "return"


class ValuedIteration(ValueIteration):
    """Value iteration whose plans keep the model's values, in units of return."""

    def plan(self, thetas: Tensor, weights: np.ndarray, temperatures: np.ndarray | None = None) -> ValuedPlan:
        plan, rewards = super().plan(thetas, weights, temperatures), self.task.rewards(weights)
        if temperatures is None:
            values, q_values = plan.table.amax(-1), plan.table
        else:
            units = self.model.tensor(temperatures[:, None])
            values = plan.table.logsumexp(-1) * units
            finite = plan.table.where(self.model.tensor(self.task.action_mask), 0)
            q_values = (finite + self.model.tensor(self._entropy)) * units[..., None]
        live = self.model.tensor(~self.task.terminal)
        return ValuedPlan(plan, values.where(live, 0), q_values - self.model.tensor(rewards))


class ObjectiveAgent(LearningAgent):
    """:param objective: ``"return"``; ``"bellman"``, the policy's Bellman error of the paper's equation 2 and
    appendix A; or ``"model-bellman"``, the model's Bellman error of Theorem 1. With an error, RDF's
    constraint is still on the return, and ``tradeoff`` holds minus the error wherever that is the goal.
    """

    def __init__(
        self, model: Any, env: Any, planner: Any = None, *, objective: str = "return", **settings: Any
    ) -> None:
        if objective not in ("return", *ERRORS):
            raise ValueError(f"objective is {objective!r}; pass 'return', 'bellman' or 'model-bellman'.")
        super().__init__(model, env, planner, **settings)
        self.settings = ObjectiveSettings(**vars(self.settings), objective=objective)

    def _new_trainer(self) -> Trainer:
        assert isinstance(self.settings, ObjectiveSettings)
        trainer, objective = super()._new_trainer(), self.settings.objective
        if objective == "return" or not self.decision_focused:
            return trainer
        returns = trainer.returns
        if not (
            type(trainer.planner) is ValueIteration and isinstance(returns, ExactReturns) and returns.markov
        ):
            raise ValueError(
                f"objective={objective!r} needs planner='vi', and an environment of finitely many states "
                "with none hidden. Logs and rollouts give no Bellman error; pass objective='return'."
            )
        trainer.planner = ValuedIteration(trainer.planner.model)
        trainer.returns = ERRORS[objective](returns, constrained=self.robust)
        return trainer
