"""What an agent can say of its model beyond plain returns: subgroups and guarantees."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rdf_agents.agents.envs import as_source
from rdf_agents.agents.learning import LearningAgent
from rdf_agents.returns import Evaluation, ExactReturns
from rdf_agents.returns.logged import LoggedReturns
from rdf_agents.sources import Logs, Request
from rdf_agents.task import FiniteTask
from rdf_agents.task.plan import TablePlan
from rdf_gym.checks import check_number


class AnalysedAgent(LearningAgent):
    def evaluate(self, preferences: Any = None, env: Any = None, subgroup: str | None = None) -> Evaluation:
        """The true returns of the deployed policies. Any logs are split as in training, and only the test part is read.

        :param preferences: a list of them, or a ``Preferences``; by default the deployment range.
        :param env: where to score them; by default the agent's own environment or logs.
        :param subgroup: only these patients of the logs, by default at their own preference.
        """
        source = self._source if env is None else as_source(env, self.settings.reward_bases)
        if subgroup is not None:
            if not isinstance(source, Logs):
                raise ValueError(
                    f"subgroup needs logs. For a simulator, pass env=gym.make(..., subgroup={subgroup!r})."
                )
            source = Logs(source.logs.subgroup(subgroup))
            preferences = [source.logs.preference] if preferences is None else preferences
        if not isinstance(source, Logs) or source is self._source:
            return super().evaluate(preferences, env)
        settings, points = self.settings, self._points(preferences)
        # An agent that learned from a simulator has seen none of the logs.
        logged = self._source is None or isinstance(self._source, Logs)
        options = (
            {"split": settings.estimator_kwargs["split"]} if "split" in settings.estimator_kwargs else {}
        )
        estimator = "cwpdis" if settings.estimator == "cwpdis" else None
        request = Request(
            self.finite,
            self.gamma,
            estimator,
            options if logged else {"split": (1e-9, 0, 1)},
            math.inf,
            self._data_seed,
            self.task,
        )
        returns = self._checked(source).problem(request).returns
        return returns.report(self.planner.plan(self.model.current(), points.weights), *points)

    def training_gain(self) -> float:
        """The gain over the logged behaviour that the training logs show, which is the paper's figure.

        It flatters any model that was trained on them. ``evaluate`` gives the gain to believe.
        """
        returns, points = self._own_problem().returns, self._points()
        if not isinstance(returns, LoggedReturns):
            raise ValueError("training_gain needs an agent that learned from logs.")
        return returns.training_gain(self.planner.plan(self.model.current(), points.weights), *points)

    def certify(self, preference: ArrayLike, confidence: float = 0.95) -> float:
        """A lower bound on the true return of ``plan(preference)``, for a model of finitely many states.

        With probability ``confidence`` it holds at all preferences at once, although the same samples
        chose the model. It assumes Markov states and no confounding; printing it lists all assumptions.
        Where the environment shows its transitions, it is the exact return.
        """
        # Importing the robust solvers takes time that other uses should not pay.
        from rdf_agents.sources.certificate import Certificate, certify

        check_number("confidence", confidence, 0, 1)
        task, policy = self.task, self.plan(preference)
        if not (isinstance(task, FiniteTask) and isinstance(policy.plan, TablePlan)):
            raise ValueError("certify needs finitely many states; pass model='tabular' or 'low-rank'.")
        returns, samples = self._own_problem().returns, self._source and self._source.sampled
        if samples is None:
            if not isinstance(returns, ExactReturns):
                raise ValueError("certify needs samples or exact returns; leave out estimator='rollouts'.")
            exact = float(returns.score(policy.plan, policy.preference[None])[0, 0])
            return Certificate.of(exact, 1.0, ("the environment's transitions are the true ones",))
        actions = policy.plan.array[0, 0].argmax(-1)[task.states_at(np.arange(task.grid.size))]
        return certify(samples, task.grid.size, actions, policy.preference, task.gamma, confidence)
