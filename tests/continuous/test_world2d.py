import functools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from sklearn.neighbors import KNeighborsRegressor
from stable_baselines3.common.env_checker import check_env as check_sb3_env

from rdf_agents import MLE, RDF, ConstraintWarning

NAME, PREFERENCES = "rdf_gym/World2D-v0", np.linspace(0.8, 1, 11)


def optimum(preference):
    env = gym.make(NAME, preference=preference).unwrapped

    @functools.cache
    def value(state):
        steps = [env.advance(state, action, None) for action in (0, 1)]
        return max(bases @ env.preference + (0 if ended else 0.9 * value(to)) for to, bases, ended in steps)

    return value((0.0, 0.0))


def test_the_optima_are_the_reference_values():
    optima = [optimum(preference) for preference in PREFERENCES]
    assert [optima[0], optima[-1], np.mean(optima)] == pytest.approx([172.0, 26.09, 93.25], rel=5e-4)


def test_both_checkers_pass():
    env = gym.make(NAME, render_mode="rgb_array").unwrapped
    check_env(env)
    check_sb3_env(env)


def test_the_vector_form_steps_as_the_single_one():
    copies, env = gym.make_vec(NAME, 2, preference=0.8), gym.make(NAME, preference=0.8)
    copies.reset(seed=0), env.reset()
    for action in (0, 0, 1, 1, 1, 1, 1, 1):
        many, one = copies.step(np.array([action, 0])), env.step(action)
        assert [*many[0][0], many[1][0], many[2][0]] == pytest.approx([*one[0], one[1], one[2]])
    assert one[2]


def test_rdf_stays_under_the_cliff_and_df_falls(world_agent):
    result, focused = world_agent.evaluate(PREFERENCES), world_agent.archive.focused
    assert [result.j_learning, result.returns[0], result.j_avg] == pytest.approx(
        [23.43, 172, 93.01], rel=5e-4
    )
    assert focused.j_learning == pytest.approx(optimum(1.0))
    assert 1 < focused.theta[0] <= 2.5
    assert focused.j_avg < 0


def test_a_tight_constraint_forces_the_fall_and_says_so():
    with pytest.warns(ConstraintWarning, match="delta=0.89"):
        agent = RDF("shared-step", NAME, seed=0).learn(8)
    assert agent.evaluate(PREFERENCES).j_avg == pytest.approx(-6.4, abs=0.05)


@pytest.mark.parametrize("regressor", ["extra-trees", KNeighborsRegressor(1)])
def test_other_regressors_find_the_ledge(regressor):
    options = {"regressor": regressor, "states": 1000, "iterations": 12}
    agent = MLE("linear", NAME, "fqi", planner_kwargs=options, n_preferences=1, seed=0).learn()
    assert agent.evaluate([0.8]).j_avg > 0.8 * optimum(0.8)


def test_a_population_search_finds_the_focused_model():
    agent = RDF("shared-step", NAME, search="population", delta=0.85, n_preferences=3, seed=0)
    assert agent.learn(12).archive.focused.j_learning == pytest.approx(optimum(1.0))


def test_the_model_as_an_environment(world_agent):
    env, step = world_agent.as_env(0.8), world_agent.model.theta.item()
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    steps = [env.step(1) for _ in range(int(25 / step) + 1)]
    assert steps[1][0] == pytest.approx([0, 2 * step])
    assert steps[1][4]["vector_reward"] == pytest.approx([5, 20 / 17 * step**2 - 1])
    assert [ended for _, _, ended, _, _ in steps] == [False] * (len(steps) - 1) + [True]
    with pytest.raises(ValueError, match="action is 2"):
        env.step(2)
