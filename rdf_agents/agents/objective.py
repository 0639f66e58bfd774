"""The choice between the return and a Bellman error as what DF and RDF improve."""

import numpy as np
from torch import Tensor

from rdf_agents.agents.learning import LearningAgent
from rdf_agents.planners import ValueIteration
from rdf_agents.returns import ExactReturns
from rdf_agents.returns.bellman import ModelBellmanError, PolicyBellmanError, ValuedPlan
from rdf_agents.training import Trainer

ERRORS = {"bellman": PolicyBellmanError, "model-bellman": ModelBellmanError}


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
    def _new_trainer(self) -> Trainer:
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
