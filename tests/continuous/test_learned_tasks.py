"""Rewards and endings that the environment does not declare."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from continuous_toys import slide

from rdf_agents import MLE
from rdf_agents.sources import Environment, Request

POSITIONS = np.linspace(-0.9, 0.9, 36)


def learned(env):
    return Environment(env).problem(Request(False, 0.9, None, {}, np.inf, 0)).task


def pushed_right(task):
    """The bases and the chance of going on, at positions that no sample had."""
    x = torch.tensor(POSITIONS)[:, None]
    return (part.numpy() for part in task.outcome(x, torch.ones_like(x), 0.9 * x + 0.3, cautious=False))


@pytest.mark.parametrize(
    ("pay", "tolerance", "neural"),
    [
        (lambda x, push, y: (x * x - y, push), 1e-6, False),
        (lambda x, push, y: (x * x if x < 0.3 else -4, 2 * (x > -0.5)), 1e-6, False),
        (lambda x, push, y: (np.cos(4 * x), push), 0.1, True),
    ],
)
def test_rewards_take_the_simplest_family_that_fits(pay, tolerance, neural):
    task = learned(slide(pay=pay))
    bases, _ = pushed_right(task)
    assert bases == pytest.approx(np.array([pay(x, 1, 0.9 * x + 0.3) for x in POSITIONS]), abs=tolerance)
    assert (task.rewards.network is not None) == neural


def test_a_bound_and_a_bonus_for_reaching_it():
    task = learned(slide(pay=lambda x, push, y: (10 * (y > 1) - 1,), ends=lambda x, push, y: y > 1))
    bases, survival = pushed_right(task)
    assert task.ending.high == pytest.approx([1], abs=0.01)
    assert (survival == (0.9 * POSITIONS + 0.3 <= 1)).all()
    assert bases[:, 0] == pytest.approx(9 - 10 * survival)


def test_a_hole_in_the_middle_needs_a_classifier():
    _, survival = pushed_right(learned(slide(ends=lambda x, push, y: abs(y) < 0.2)))
    assert np.mean((survival > 0.5) == (np.abs(0.9 * POSITIONS + 0.3) >= 0.2)) > 0.9


def test_declared_pieces_of_the_wrong_shape_are_refused():
    env = slide()
    env.unwrapped.reward_pieces = lambda: (np.zeros((1, 2, 3, 3)), np.zeros((1, 1)), np.ones((1, 1)))
    with pytest.raises(ValueError, match=r"reward_pieces.*\(1, 2, 4, 4\)"):
        MLE("linear", env)


def test_plans_gather_the_data_that_random_play_never_shows():
    assert learned(gym.make("CartPole-v1")).ending.bounded() == [2]
    agent = MLE("linear", "CartPole-v1", seed=0).learn()
    assert agent.planner_spec == "dqn"
    assert agent._problem.data.step.max() == 499
    assert agent.evaluate().j_learning > (1 - 0.99**400) / 0.01
