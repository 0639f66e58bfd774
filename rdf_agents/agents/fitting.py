"""Before training: the data, and the maximum-likelihood model from which it starts."""

import warnings
from typing import ClassVar

import numpy as np

from rdf_agents.agents import catalogue
from rdf_agents.agents.storage import StoredAgent
from rdf_agents.planners import Planner
from rdf_agents.sources import Environment, Logs, Problem
from rdf_agents.sources.gather import gather, has_other_rewards
from rdf_agents.sources.logs import split_of
from rdf_agents.task import FiniteTask, Samples, Task


class FittingAgent(StoredAgent):
    # Whether it trains on returns.
    decision_focused: ClassVar[bool] = False
    _fitted_problem: Problem | None = None

    def _fitted(self) -> tuple[Problem, np.ndarray]:
        """The problem, and its MLE (P,). A trained model stays deployed, whatever the data."""
        problem, archive = self._own_problem(), self.archive
        if archive and (problem is self._fitted_problem or problem.checksum() == self._checksum):
            fitted = archive.fitted.theta
        elif self._planner is not None and self.decision_focused:
            fitted = self._refit(problem)
        else:
            fitted = self._start_anew()
        if isinstance(self._source, Logs):
            self._split = split_of(self.settings.estimator_kwargs)
        self._fitted_problem = self._own_problem()
        return self._fitted_problem, fitted

    def _start_anew(self) -> np.ndarray:
        if self._planner is not None:
            self._planner = self._problem = self.archive = None
            self._memory = {}
        problem = self._own_problem()
        self._reconsider_planner(problem.task)
        planner, self._checksum = self._fit(problem), problem.checksum()
        if planner.imagines and isinstance(self._source, Environment):
            problem, planner = gather(self._source, problem, planner, self._fit, self._points().weights)
        self._problem, self._planner = problem, planner
        return self.model.current()[0].numpy(force=True)

    def _refit(self, problem: Problem) -> np.ndarray:
        """The MLE (P,) with which the models so far must compete on new data."""
        task, old = problem.task, self.model
        if not isinstance(task, FiniteTask):
            assert self._source is not None and isinstance(problem.data, Samples)  # noqa: PT018
            if has_other_rewards(self._source, task, problem.data):
                raise ValueError("These data show other rewards than the model has; train a new agent.")
            # The first fit set the units of theta, so another would change what every kept model means.
            return self.archive.fitted.theta if self.archive else old.current()[0].numpy(force=True)
        model = self._new_model(task)
        if not np.array_equal(task.codes, old.task.codes) or len(model.theta) != len(old.theta):
            raise ValueError("These data show other states than the model has; train a new agent.")
        model.fit(problem.data, self._rng)
        fitted = model.current()[0].numpy(force=True)
        model.assign(old.current()[0])
        self._planner, self._policy, self._checksum = self._new_planner(model), None, problem.checksum()
        if isinstance(self._source, Logs):
            # Its estimators were made for the old task.
            self._problem = None
        return fitted

    def _fit(self, problem: Problem) -> Planner:
        model = self._new_model(problem.task)
        model.fit(problem.data, self._rng)
        return self._new_planner(model)

    def _reconsider_planner(self, task: Task) -> None:
        """Only the data show whether a policy can end an episode, which not every planner allows for."""
        if (
            catalogue.planner_class(self.planner_spec).follows_endings
            or isinstance(task, FiniteTask)
            or not task.ends_by_state
        ):
            return
        if task.discrete_actions and not (self._planner_named or self.settings.planner_kwargs):
            self.planner_spec = "dqn"
        elif task.rewards.constant() is not None:
            warnings.warn(
                "Only the length of an episode matters here, and the planner does not "
                "allow for endings. With discrete actions, pass planner='dqn'.",
                stacklevel=8,
            )
