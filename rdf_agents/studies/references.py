"""The returns of policies that need no model: the trivial ones, and the optimum where it is known."""

from functools import cache
from typing import Any

import numpy as np
import torch

from rdf_agents import tabular
from rdf_agents.returns import ExactReturns, Returns, RolloutReturns
from rdf_agents.returns.logged import LoggedReturns
from rdf_agents.studies.schedules import best_schedules
from rdf_agents.task import FiniteTask
from rdf_agents.task.plan import Plan, TablePlan
from rdf_gym import CancerEnv, World2DEnv

OPTIMUM, SEEING, BEHAVIOUR, RANDOM = "optimum", "optimum, nothing hidden", "logged behaviour", "random"


class FixedPlan(TablePlan):
    """Copies of a policy (rows, A) that draws its actions even when deployed. One row serves any observation.

    :param choices: (A, U), what each action stands for where actions are continuous.
    """

    def __init__(self, policy: np.ndarray, copies: int, choices: np.ndarray | None) -> None:
        chances = torch.tensor(policy / policy.sum(1, keepdims=True)).repeat(1, copies, 1, 1)
        super().__init__(chances.log(), chances)
        self.choices, self.rng = choices, np.random.default_rng(0)

    def row(self, observations: np.ndarray) -> np.ndarray:
        return observations if self.array.shape[2] > 1 else np.zeros(observations.shape[:3], int)

    def act(self, observations: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        drawn = super().act(observations, self.rng)
        return drawn if self.choices is None else self.choices[drawn]


def reported(returns: Returns, plan: Plan, weights: np.ndarray) -> np.ndarray:
    """The returns (W,) of a plan's policies under any ``weights`` (W, K), as an evaluation gives them."""
    if isinstance(returns, ExactReturns) and returns.reporter is None:
        return returns.score(plan, weights)[0]
    evaluation = returns.report(plan, weights, np.full(len(weights), 1 / len(weights)))
    return np.append(evaluation.j_learning, evaluation.returns)


def references(task: Any, returns: Returns, native: Any, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Returns (W,) by name. ``native`` is the environment, if it is ours and no wrapper changes it."""
    found, size = {}, weights.shape[1]
    policies, choices = _trivial(task)
    scorer: Any = getattr(returns, "reporter", None) or returns
    if isinstance(returns, LoggedReturns):
        policies.pop(RANDOM)
        if returns.test is not None:
            found[BEHAVIOUR] = weights @ returns.test.behaviour()
    for name, policy in policies.items():
        # A simulator without randomness runs one episode, which says little of a random policy.
        single = isinstance(scorer, RolloutReturns) and scorer.episodes == 1 and (policy > 0).sum(1).max() > 1
        bases = np.tile(np.eye(size), (256 if single else 1, 1))
        found[name] = weights @ reported(scorer, FixedPlan(policy, len(bases), choices), bases).reshape(
            -1, size
        ).mean(0)
    if isinstance(scorer, ExactReturns):
        if np.ndim(getattr(native, "behaviour", 0)) == 2:
            found[BEHAVIOUR] = _behaviour(native, weights, scorer.gamma)
        found[OPTIMUM if scorer.markov else SEEING] = scorer.limits(weights)[1]
    elif type(native) is CancerEnv and task.gamma == 1 and not (native.noise or native.start_variation):
        if scorer.simulator.horizon >= native.horizon:
            found[OPTIMUM] = best_schedules(native, weights)[0]
    elif type(native) is World2DEnv:
        found[OPTIMUM] = _best_walk(native, weights, task.gamma, scorer.simulator.horizon)
    return found


def _trivial(task: Any) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """Unnormalised policies (rows, A) by name, and what their actions stand for if those are continuous."""
    if not task.discrete_actions:
        low, high = task.action_space.low.ravel(), task.action_space.high.ravel()
        choices = np.vstack([(low + high) / 2, np.random.default_rng(0).uniform(low, high, (255, len(low)))])
        return {"always the middle action": np.eye(1, 256), RANDOM: np.ones((1, 256))}, choices
    count = len(task.action_names)
    allowed = task.action_mask if isinstance(task, FiniteTask) else np.ones((1, count), bool)
    policies = {
        f"always {task.action_names[action]}": np.where(allowed[:, [action]], np.eye(count)[action], allowed)
        for action in (range(count) if count <= 4 else (0, count - 1))
    }
    return policies | {RANDOM: allowed.astype(np.float64)}, None


def _behaviour(env: Any, weights: np.ndarray, gamma: float) -> np.ndarray:
    """From the environment's own arrays, since the behaviour takes actions that are masked for plans."""
    policy = np.where(env.behaviour.any(1, keepdims=True), env.behaviour, 1 / env.action_space.n)
    rewards, seen = np.moveaxis(env.reward_bases, -1, 0), getattr(env, "observed", slice(None))
    return (
        weights
        @ tabular.evaluate(env.transitions, rewards, policy[seen], gamma, terminal=env.terminal)
        @ env.start
    )


def _best_walk(env: World2DEnv, weights: np.ndarray, gamma: float, horizon: int) -> np.ndarray:
    """The optimum (W,), by backward induction over the few positions that can be reached."""

    @cache
    def value(state: tuple, left: int) -> np.ndarray:
        steps = (env.advance(state, action, env.np_random) for action in range(2))
        options = [
            weights @ bases + (0 if ended or left == 1 else gamma * value(then, left - 1))
            for then, bases, ended in steps
        ]
        return np.max(options, axis=0)

    return value(env.begin(env.np_random), horizon)
