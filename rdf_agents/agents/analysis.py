"""What an agent can say of its model beyond plain returns: subgroups, guarantees and the policy map."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from rdf_agents.agents.envs import as_source
from rdf_agents.agents.objective import ObjectiveAgent
from rdf_agents.models import FiniteModel
from rdf_agents.planners import ValueIteration
from rdf_agents.returns import Evaluation, ExactReturns
from rdf_agents.returns.logged import LoggedReturns
from rdf_agents.sources import Logs, Problem, Request
from rdf_agents.tabular import LowRank
from rdf_agents.tabular.bounds import Bounds, q_bounds
from rdf_agents.tabular.policy_map import PolicyMap, map_policies
from rdf_agents.task import FiniteTask
from rdf_agents.task.plan import Plan, TablePlan
from rdf_gym.checks import check_number


class AnalysedAgent(ObjectiveAgent):
    def evaluate(self, preferences: Any = None, env: Any = None, subgroup: str | None = None) -> Evaluation:
        """The true returns of the deployed policies. Of any logs, only the test part is read.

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
        returns, samples = self._own_problem().returns, getattr(self._source, "sampled", None)
        if samples is None:
            if not isinstance(returns, ExactReturns):
                raise ValueError("certify needs samples or exact returns; leave out estimator='rollouts'.")
            exact = float(returns.score(policy.plan, policy.preference[None])[0, 0])
            return Certificate.of(exact, 1.0, ("the environment's transitions are the true ones",))
        actions = policy.plan.array[0, 0].argmax(-1)[task.states_at(np.arange(task.grid.size))]
        return certify(samples, task.grid.size, actions, policy.preference, task.gamma, confidence)

    def policy_map(self, env: Any = None) -> PolicyMap:
        """The exact preferences at which the policy changes, for finitely many states and two bases.

        Where ``env``, or else the agent's own environment, shows its transitions, the map also has each
        policy's true returns and the exact ``j_avg`` over the deployment preferences.
        """
        planner, task = self._exact_planner("policy_map"), self.model.task
        if len(task.reward_names) != 2:
            raise ValueError(f"policy_map needs two reward bases, and there are {len(task.reward_names)}.")
        names = {"state_names": task.state_names, "action_names": task.action_names}
        found = map_policies(self._transitions(), task.reward_bases, planner.gamma, **planner.limits, **names)
        if (truth := self.known_truth(env)) is None:
            return found
        policies = (
            torch.eye(len(task.action_names)).double()[actions].repeat(1, 2, 1, 1)
            for actions in found.actions
        )
        found.returns = np.vstack([truth.score(TablePlan(policy, policy), np.eye(2)) for policy in policies])
        goal = self.deployment
        if goal.samples is None:
            found.j_avg = found.mean_return(goal.low[0], goal.high[0])
        else:
            found.j_avg = float(goal.weights @ [found.mean_return(w, w) for w in goal.samples[:, 0]])
        return found

    def q_bounds(self, preferences: Any = None, env: Any = None) -> Bounds:
        """Theorem 1 at each preference: the model's Bellman error, its true gap in Q, and both bounds.

        The arguments are those of ``evaluate``. The environment must show its transitions.
        """
        planner, truth = self._exact_planner("q_bounds"), self.known_truth(env)
        if truth is None or not truth.markov or truth.observed is not None:
            raise ValueError(
                "q_bounds needs an environment that shows its transitions, over the model's states."
            )
        rewards = truth.truth.rewards(self._points(preferences).weights[1:])
        return q_bounds(truth.operator, self._transitions(), rewards, self.gamma, **planner.limits)

    def problem(self, env: Any = None) -> Problem:
        """The data and the estimator of returns that training had, or fresh ones from ``env``."""
        if env is None:
            return self._own_problem()
        source = self._checked(as_source(env, self.settings.reward_bases))
        return source.problem(
            Request(self.finite, self.gamma, None, {}, math.inf, self._data_seed + 1, self.task)
        )

    def plans(self, weights: np.ndarray) -> Plan:
        """The deployed policies for preferences (W, K), as one batch."""
        return self._plan(weights)

    def known_truth(self, env: Any = None) -> ExactReturns | None:
        """Exact returns in ``env``, or in the agent's own environment, if it shows its transitions."""
        if env is None and self._source is None:
            return None
        returns = self.problem(env).returns
        return returns if isinstance(returns, ExactReturns) and returns.reporter is None else None

    def _exact_planner(self, purpose: str) -> ValueIteration:
        if type(self.planner) is not ValueIteration:
            raise ValueError(f"{purpose} needs planner='vi', with model='tabular' or 'low-rank'.")
        return self.planner

    def _transitions(self) -> Any:
        """The model's transitions in NumPy, in the form that it plans with."""
        assert isinstance(self.model, FiniteModel)
        stack = self.model(self.model.current())
        if isinstance(stack, LowRank):
            return LowRank(*(part[0].numpy(force=True) for part in stack))
        return stack[0].numpy(force=True)
