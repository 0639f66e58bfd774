"""More real data, from the model's own plans, where random play is not enough."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import torch

from rdf_agents.planners import Planner
from rdf_agents.returns import BudgetSpent, RolloutReturns
from rdf_agents.sources.base import Problem, Source
from rdf_agents.sources.continuous import continuous_task
from rdf_agents.sources.environment import Environment
from rdf_agents.task import ContinuousTask, Samples
from rdf_agents.task.networks import like

ROUNDS, EPISODES, PREFERENCES = 5, 16, 4
# The first rounds are all but sure to find something new, so a rough plan will do for them.
ROUGH_ROUNDS = 2
# A round's episodes hold no surprise while fewer than this share of their steps do.
RARE = 0.02


def gather(
    source: Environment,
    problem: Problem,
    planner: Planner,
    fit: Callable[[Problem], Planner],
    weights: np.ndarray,
) -> tuple[Problem, Planner]:
    """Play the model's plans and fit again, until they meet nothing that the data had not shown.

    An environment that declares a ``behaviour`` fixes the data of the model. The new episodes then tell
    only of the rewards, the endings and where plans go.

    :param fit: gives a planner with a newly fitted model.
    :param weights: (W, K), the preferences that matter.
    """
    returns, simulator, seen = problem.returns, problem.simulator, problem.data
    assert isinstance(returns, RolloutReturns) and isinstance(seen, Samples) and simulator is not None  # noqa: PT018
    played = weights[np.unique(np.linspace(0, len(weights) - 1, PREFERENCES).astype(int))]
    fixed, cap = source.declared("behaviour") is not None, simulator.max_steps
    # Training must be left some steps.
    simulator.max_steps = (simulator.steps + cap) / 2
    with suppress(BudgetSpent):
        for done in range(ROUNDS):
            for plan in planner.drafts(planner.model.current(), weights, played, done < ROUGH_ROUNDS):
                new = source.samples(returns.play(plan, EPISODES // len(played)))
                if _surprises(planner, seen, new, judge_model=not fixed):
                    break
            else:
                break
            seen = Samples(*map(np.concatenate, zip(seen, new, strict=True)))
            task = continuous_task(source, problem.task.gamma, seen, simulator.horizon)
            problem = problem._replace(task=task, data=problem.data if fixed else seen)
            planner = fit(problem)
    simulator.max_steps = cap
    return problem, planner


def has_other_rewards(source: Source, task: ContinuousTask, samples: Samples) -> bool:
    """Whether a task made anew would explain the samples' rewards or endings far better than this one."""
    fresh = continuous_task(source, task.gamma, samples, task.horizon)
    return _is_worse(_errors(task, samples), _errors(fresh, samples), samples)


def _surprises(planner: Planner, old: Samples, new: Samples, judge_model: bool) -> bool:
    """Whether the new samples leave the known box, or are predicted much worse than the old."""
    task, error = planner.task, planner.model.error
    low, high = task.bounds
    outside = ((new.observation < low) | (new.observation > high)).any(axis=1).mean()
    return bool(
        outside > RARE
        or _is_worse(_errors(task, new), _errors(task, old), old)
        or (judge_model and error(new) > 3 * error(old) + 0.01)
    )


def _is_worse(errors: tuple[np.ndarray, float], usual: tuple[np.ndarray, float], samples: Samples) -> bool:
    rewards = errors[0] > 2 * usual[0] + 1e-3 * np.abs(samples.bases).mean(axis=0)
    return bool(rewards.any() or errors[1] > 2 * usual[1] + 0.1)


def _errors(task: ContinuousTask, samples: Samples) -> tuple[np.ndarray, float]:
    """The mean error (K,) of the bases, and the mistaken endings for each episode."""
    parts = samples.observation, task.action_features(samples.action), samples.next_observation
    observations, actions, successors = like(torch.zeros(0, dtype=torch.float64), *parts)
    bases, survival = (
        part.numpy() for part in task.outcome(observations, actions, successors, cautious=False)
    )
    mistakes = np.abs(1 - survival - samples.terminated).sum()
    return np.abs(bases - samples.bases).mean(axis=0), mistakes / (samples.step == 0).sum()
