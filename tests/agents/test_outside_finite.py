"""Finite environments that show nothing but their steps."""

import itertools

import gymnasium as gym
import numpy as np
import pytest

from rdf_agents import MLE, RDF, tabular
from rdf_agents.returns import BudgetSpent

pytestmark = pytest.mark.filterwarnings("ignore:.*precision lowered", "ignore:.*pkg_resources")


class Counted(gym.Wrapper):
    steps = 0

    def step(self, action):
        Counted.steps += 1
        return super().step(action)


class Corridor(gym.Env):
    """Walking right twice ends the episode; the last cell is seen both before and at the end."""

    observation_space = gym.spaces.MultiDiscrete([3, 2], start=[5, 0])
    action_space = gym.spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        self.place = 5
        return np.array([5, 0]), {}

    def step(self, action):
        ended = self.place == 7 and action == 0
        self.place = min(self.place + (action == 0), 7)
        return np.array([self.place, 0]), 10.0 if ended else 0.5, bool(ended), False, {}


def lake_value(env, policy):
    transitions, rewards = np.zeros((16, 4, 16)), np.zeros((16, 4))
    for state, action in itertools.product(range(16), range(4)):
        for chance, successor, reward, _ in env.unwrapped.P[state][action]:
            transitions[state, action, successor] += chance
            rewards[state, action] += chance * reward
    return tabular.evaluate(transitions, rewards, np.eye(4)[policy.predict(np.arange(16))[0]], 0.99)[0]


def test_deep_sea_treasure_is_solved_within_5000_steps():
    env = Counted(pytest.importorskip("mo_gymnasium").make("deep-sea-treasure-v0"))
    Counted.steps = 0
    agent = RDF("tabular", env, seed=0).learn(10)
    assert Counted.steps == agent.env_steps <= 5000
    assert agent.evaluate(np.linspace(0, 1, 101)).j_avg == pytest.approx(5.5630, abs=5e-5)


def test_fruit_tree_with_six_bases():
    agent = MLE("tabular", pytest.importorskip("mo_gymnasium").make("fruit-tree-v0"), seed=0).learn()
    weights = [
        np.bincount(picks, minlength=6) / 4 for picks in itertools.combinations_with_replacement(range(6), 4)
    ]
    evaluation = agent.evaluate(weights)
    assert (evaluation.j_learning, evaluation.j_avg) == pytest.approx((3.7606, 5.8483), abs=1e-4)


def test_four_room_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"has [\d,]{7,} observations"):
        RDF("tabular", pytest.importorskip("mo_gymnasium").make("four-room-v0"))


def test_frozen_lake_within_a_cap():
    env = gym.make("FrozenLake-v1")
    agent = MLE("tabular", env, max_env_steps=40_000, seed=0).learn()
    assert agent.env_steps <= 40_000
    assert lake_value(env, agent) > 0.98 * 0.542026


def test_time_outs_bootstrap_and_terminals_do_not():
    env = gym.wrappers.TimeLimit(Corridor(), 5)
    patient, hasty = (MLE("tabular", env, gamma=gamma, seed=0).learn() for gamma in (0.99, 0.9))
    assert patient.tradeoff[0].j_learning == pytest.approx(0.5 / 0.01)
    assert hasty.tradeoff[0].j_learning == pytest.approx(0.5 + 0.45 + 8.1)
    assert (patient.predict([7, 0])[0], hasty.predict([7, 0])[0]) == (-1, 0)


def test_bases_from_a_function_and_the_model_as_an_environment():
    def bases(observation, action, next_observation, reward):
        return reward, -float(next_observation[0] != observation[0])

    agent = MLE(
        "tabular", gym.wrappers.TimeLimit(Corridor(), 9), reward_bases=bases, gamma=0.9, seed=0
    ).learn()
    assert [agent.plan(w).predict([5, 0])[0] for w in (1.0, 0.1)] == [0, -1]
    model = agent.as_env(1.0)
    model.reset(seed=0)
    observations, rewards, ends, *_ = zip(*(model.step(0) for _ in range(3)), strict=True)
    assert (observations[1].tolist(), rewards, ends) == ([7, 0], (0.5, 0.5, 10), (False, False, True))


def test_the_cap_stops_rollouts_and_keeps_the_best_model():
    agent = RDF("linear", "rdf_gym/Cancer-v0", max_env_steps=300_000, seed=0).learn()
    assert 290_000 < agent.env_steps <= 300_000
    assert agent.evaluate().j_learning > 12
    with pytest.raises(BudgetSpent, match="max_env_steps is 5"):
        RDF("linear", "rdf_gym/Cancer-v0", max_env_steps=5).learn()
