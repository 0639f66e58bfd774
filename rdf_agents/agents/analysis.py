"""What an agent can say of its model beyond its returns: guarantees, bounds and the policy map."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from rdf_agents.agents.evaluation import EvaluatedAgent
from rdf_agents.models import FiniteModel
from rdf_agents.models.finite import multiply_out
from rdf_agents.planners import ValueIteration
from rdf_agents.returns import ExactReturns
from rdf_agents.tabular import LowRank
from rdf_agents.tabular.bounds import Bounds, q_bounds
from rdf_agents.tabular.policy_map import PolicyMap, map_policies
from rdf_agents.task import FiniteTask
from rdf_agents.task.plan import TablePlan
from rdf_gym.checks import check_number


class AnalysedAgent(EvaluatedAgent):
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
        return multiply_out(stack)[0].numpy(force=True)
