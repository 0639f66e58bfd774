"""Simulators with rare events, masks, time limits and generators of their own."""

import random

import gymnasium as gym
import numpy as np
import pytest

from rdf_agents import MLE


class Machine(gym.Env):
    """Pushing it pays 1.2 in place of 1, and breaks it, for -100, with the chance ``risk``."""

    gamma = 0.9
    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(2)

    def __init__(self, risk):
        self.risk = risk

    def draw(self):
        return self.np_random.random()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        broken = bool(action and self.draw() < self.risk)
        return int(broken), 1 + 0.2 * action - 100 * broken, broken, False, {}


class Unseeded(Machine):
    def __init__(self, risk, generator):
        self.risk, self.generator = risk, generator

    def draw(self):
        return self.generator.random()


class Strict(Machine):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], {"action_mask": np.array([0, 1], np.int8)}

    def step(self, action):
        assert action == 1
        return *super().step(action)[:4], {"action_mask": np.array([0, 1], np.int8)}


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_failure_is_not_taken_for_none(seed):
    assert MLE("tabular", Machine(0.005), seed=seed).learn().predict(0)[0] == 0


@pytest.mark.parametrize("kind", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_simulator_that_ignores_its_seed_still_plays_different_episodes(kind):
    agent = MLE("tabular", Unseeded(0.0, kind(0)), estimator_kwargs={"episodes": 50}, seed=0).learn()
    risky = agent.evaluate([1.0], env=Unseeded(0.1, kind(0)))
    error = float(risky.note.split()[6].rstrip(","))
    assert 1 < error < 10
    assert risky.j_avg == pytest.approx((1.2 - 10) / (1 - 0.9 * 0.9), abs=3 * error)


def test_no_masked_action_is_sent():
    agent = MLE("tabular", Strict(0.0), max_env_steps=500, seed=0).learn()
    assert agent.evaluate([1.0]).j_avg == pytest.approx(12, abs=1e-3)


def test_an_evaluation_says_when_a_time_limit_cut_it():
    agent = MLE("tabular", gym.wrappers.TimeLimit(Machine(0.0), 3), max_env_steps=300, seed=0).learn()
    found = agent.evaluate([1.0])
    assert found.j_avg == pytest.approx(1.2 * (1 + 0.9 + 0.81))
    assert "time limit of 3 steps" in str(found)


def test_a_tuple_of_discrete_observations_is_finite():
    agent = MLE("tabular", "Blackjack-v1", max_env_steps=10_000, seed=0).learn()
    assert agent.predict((20, 10, 0))[0] == 0


def test_a_function_of_bases_must_be_passed_to_load_again(tmp_path):
    def bases(observation, action, successor, reward):
        return reward, -action

    MLE("tabular", Machine(0.5), reward_bases=bases, max_env_steps=200).learn().save(tmp_path / "agent")
    assert MLE.load(tmp_path / "agent").predict(0)[0] == 0
    with pytest.raises(ValueError, match="reward_bases function"):
        MLE.load(tmp_path / "agent", env=Machine(0.5))
    MLE.load(tmp_path / "agent", env=Machine(0.5), reward_bases=bases).evaluate([0.5])
