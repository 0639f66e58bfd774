"""Planning against the worst dynamics near a finite model."""

from typing import Any

import numpy as np

from rdf_agents import tabular
from rdf_agents.effort import Effort
from rdf_agents.models import FiniteModel
from rdf_agents.models.finite import check_table_size, multiply_out
from rdf_agents.planners.vi import ValueIteration
from rdf_gym.checks import check_number

# Nature's iterations grow with the horizon, so an undiscounted task is planned with this discount.
MAX_GAMMA = 0.999


class RobustValueIteration(ValueIteration):
    """Each state and action has its own ball around the model's row, and nature takes the worst of it.

    :param radius: by default ``1 / sqrt(n)`` in L1 for a pair that was sampled n times, which is the
        order of its error, and 0.1 where the model was fitted to known transitions. The default in KL
        is half the square of that.
    :param ball: ``"l1"`` or ``"kl"``.
    """

    def __init__(self, model: FiniteModel, radius: float | None = None, ball: str = "l1") -> None:
        super().__init__(model)
        check_table_size(model.states, model.actions)
        if ball not in ("l1", "kl"):
            raise ValueError(f"ball is {ball!r}; pass 'l1' or 'kl'.")
        visits = model.task.visits
        usual = 0.1 if visits is None else 1 / np.sqrt(np.maximum(visits, 0.25))
        self.radius = (
            check_number("radius", radius) if radius is not None else usual if ball == "l1" else usual**2 / 2
        )
        self.ball, self.gamma = ball, min(self.gamma, MAX_GAMMA)
        self.effort = self.effort.within(Effort(updates=200, chains=2, batch=6, pool=21, period=10))

    def solve(
        self, transitions: Any, rewards: np.ndarray, temperature: float, init: Any, tol: float
    ) -> tabular.Solution:
        # Importing the robust solvers takes time that other planners should not pay.
        from rdf_agents import robust

        ball = (robust.L1Ball if self.ball == "l1" else robust.KLBall)(multiply_out(transitions), self.radius)
        return robust.solve(
            ball, rewards, self.gamma, temperature, init, tol, next_state=False, **self.limits
        )
