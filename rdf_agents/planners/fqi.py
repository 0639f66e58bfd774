"""Fitted Q-iteration (Ernst et al., 2005) on the model's transitions."""

from functools import cached_property, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rdf_agents.effort import Effort
from rdf_agents.models import ContinuousModel
from rdf_agents.planners.lookahead import FittedPlan, Guide, LookaheadPlanner, QFunction
from rdf_agents.planners.regressors import Estimator, Lattice, Predictor, Regressor
from rdf_agents.tabular import ConvergenceError
from rdf_agents.task.networks import like
from rdf_gym.checks import check_count

# With more features a lattice has too few nodes on each.
MAX_LATTICE_FEATURES = 6
MAX_STATES = 2_000_000
# The iteration stops once no Q-value moves by this share of the largest reward.
TOLERANCE = 1e-3


class FQI(LookaheadPlanner):
    """Regresses Bellman targets on a fixed set of states, for all actions and preferences at once.

    :param regressor: ``"lattice"``, ``"extra-trees"`` or any scikit-learn regressor. The default is the
        lattice for up to six features, and extra trees beyond.
    :param states: how many states to fit on; by default 10,000 on a lattice and 2,000 otherwise.
    :param iterations: the most rounds; by default 2,000 on a lattice and 50 otherwise.
    :param steps: how far the model is rolled out for a gradient.
    """

    effort = Effort(updates=320, chains=1, batch=6, pool=21, period=10)

    def __init__(
        self,
        model: ContinuousModel,
        regressor: Any = None,
        states: int | None = None,
        iterations: int | None = None,
        steps: int | None = None,
    ) -> None:
        super().__init__(model, steps)
        self.check(regressor=regressor, states=states, iterations=iterations)
        features = len(self.task.observation_names)
        default = "lattice" if features <= MAX_LATTICE_FEATURES else "extra-trees"
        self.kind, self.states, self.iterations = (
            default if regressor is None else regressor,
            states,
            iterations,
        )
        if self.kind == "lattice" and 2**features > MAX_STATES:
            raise ValueError(
                f"A lattice over {features} features is too large; pass regressor='extra-trees'."
            )

    @classmethod
    def check(cls, **options: Any) -> None:
        given = options.get("regressor")
        fits = hasattr(given, "fit") and hasattr(given, "get_params") and not isinstance(given, type)
        if not fits and given not in (None, "lattice", "extra-trees"):
            raise ValueError(
                f"regressor is {given!r}; pass 'lattice', 'extra-trees' or a scikit-learn regressor."
            )
        for name, least in (("states", 2), ("iterations", 1), ("steps", 1)):
            if options.get(name) is not None:
                check_count(name, options[name], least, MAX_STATES)

    @cached_property
    def regressor(self) -> Regressor:
        task, estimator = self.task, self.kind
        if estimator == "lattice":
            return Lattice(task.bounds[0], task.bounds[1], self.states or 10_000, task.clock, task.timed)
        if estimator == "extra-trees":
            from sklearn.ensemble import ExtraTreesRegressor

            estimator = ExtraTreesRegressor(16, min_samples_leaf=2)
        rng, count = np.random.default_rng(self.seed), self.states or 2000
        # Episodes often start on a face of the box, which uniform states never touch.
        states = np.vstack([task.start.draw(count // 50, rng), self.uniform(count - count // 50, rng)])
        return Estimator(estimator, states, self.seed)

    def plan(self, thetas: Tensor, weights: np.ndarray, temperatures: np.ndarray | None = None) -> FittedPlan:
        functions = [_Fitted(self._iterate(theta, weights)) for theta in thetas.detach()]
        return FittedPlan(self, functions, thetas, weights, temperatures)

    def _iterate(self, theta: Tensor, weights: np.ndarray) -> Predictor:
        regressor = self.regressor
        count = len(regressor.states)
        observations, actions = like(
            theta,
            regressor.states.repeat(self.actions, 0),
            self.task.action_features(np.tile(np.arange(self.actions), count)),
        )
        with torch.no_grad():
            successors = self.model.stepper(theta)(observations, actions)
            bases, survival = (
                part.numpy(force=True) for part in self.task.outcome(observations, actions, successors)
            )
        if not (np.isfinite(bases).all() and successors.isfinite().all()):
            raise ConvergenceError("The model predicts observations that are not finite; check its forward.")
        rewards, discounts = bases @ weights.T, self.gamma * survival[:, None]
        project, tolerance = (
            regressor.onto(successors.numpy(force=True)),
            TOLERANCE * np.abs(rewards).max(axis=0),
        )
        targets, shape = rewards, (count, self.actions, len(weights))
        limit = self.task.horizon if self.task.timed else regressor.iterations
        for iteration in range(1, self.iterations or limit):
            values = reduce(np.maximum, project(targets.reshape(shape)).swapaxes(0, 1))
            previous, targets = targets, rewards + discounts * values
            if iteration % 5 == 0 and (np.abs(targets - previous) <= tolerance).all():
                break
        return regressor.fit(targets.reshape(shape))


class _Fitted(QFunction):
    def __init__(self, predict: Predictor) -> None:
        self.predict = predict

    def advantages(self, observations: np.ndarray) -> np.ndarray:
        return self.predict(observations, np.arange(len(observations)))

    def guide(self, preferences: np.ndarray) -> Guide:
        def q_values(seen: Tensor) -> Tensor:
            return like(seen, self.predict(seen.numpy(force=True)[:, None], preferences)[:, 0])[0]

        return Guide(lambda seen: q_values(seen).argmax(1), lambda seen: q_values(seen).amax(1))
