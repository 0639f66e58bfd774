"""The true returns of an agent's policies, in its own environment or logs, or in others."""

import math
from typing import Any

import numpy as np

from rdf_agents.agents.envs import as_source
from rdf_agents.agents.objective import ObjectiveAgent
from rdf_agents.returns import Evaluation, ExactReturns
from rdf_agents.returns.logged import LoggedReturns
from rdf_agents.sources import Logs, Problem, Request
from rdf_agents.task.plan import Plan

# The split of logs that training never saw.
ALL_FOR_TEST = (1e-9, 0, 1)


class EvaluatedAgent(ObjectiveAgent):
    def evaluate(self, preferences: Any = None, env: Any = None, subgroup: str | None = None) -> Evaluation:
        """The true returns of the deployed policies. Of any logs, only the test part is read.

        :param preferences: a list of them, or a ``Preferences``; by default the deployment range.
        :param env: where to score them; by default the agent's own environment or logs.
        :param subgroup: only these patients of the logs, by default at their own preference.
        """
        if subgroup is not None:
            source = self._source if env is None else as_source(env, self.settings.reward_bases)
            if not isinstance(source, Logs):
                raise ValueError(
                    f"subgroup needs logs. For a simulator, pass env=gym.make(..., subgroup={subgroup!r})."
                )
            env = source.logs.subgroup(subgroup)
            preferences = [env.preference] if preferences is None else preferences
        plan = self._plan((points := self._points(preferences)).weights)
        return self.problem(env).returns.report(plan, *points)

    def training_gain(self) -> float:
        """The gain over the logged behaviour that the training logs show, which is the paper's figure.

        It flatters any model that was trained on them. ``evaluate`` gives the gain to believe.
        """
        returns, points = self._own_problem().returns, self._points()
        if not isinstance(returns, LoggedReturns):
            raise ValueError("training_gain needs an agent that learned from logs.")
        return returns.training_gain(self._plan(points.weights), *points)

    def problem(self, env: Any = None) -> Problem:
        """The data and the estimator of returns that training had, or fresh ones from ``env``."""
        if env is None:
            return self._own_problem()
        settings, source = self.settings, self._checked(as_source(env, self.settings.reward_bases))
        request = Request(self.finite, self.gamma, None, {}, math.inf, self._data_seed + 1, self.task)
        if isinstance(source, Logs):
            # The split of training keeps its patients out of the test part.
            options = {key: value for key, value in settings.estimator_kwargs.items() if key == "trace"}
            options["split"] = self._split or ALL_FOR_TEST
            estimator = "cwpdis" if settings.estimator == "cwpdis" else None
            request = request._replace(estimator=estimator, options=options, seed=self._data_seed)
        return source.problem(request)

    def plans(self, weights: np.ndarray) -> Plan:
        """The deployed policies for preferences (W, K), as one batch."""
        return self._plan(weights)

    def known_truth(self, env: Any = None) -> ExactReturns | None:
        """Exact returns in ``env``, or in the agent's own environment, if it shows its transitions."""
        if env is None and self._source is None:
            return None
        returns = self.problem(env).returns
        return returns if isinstance(returns, ExactReturns) and returns.reporter is None else None
