"""The environments as Gymnasium, Stable-Baselines3 and MO-Gymnasium use them."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import sparse
from stable_baselines3.common import env_checker
from stable_baselines3.common.env_util import make_vec_env

from rdf_gym import CancerEnv, SyntheticMDPEnv, TabularEnv
from rdf_gym.sampling import RowSampler

each_id = pytest.mark.parametrize("name", ["rdf_gym/Cancer-v0", "rdf_gym/SyntheticMDP-v0"])
ARRAYS = {
    "transitions": np.array([[[0.2, 0.8], [1, 0]], [[0.5, 0.5], [0, 1]]]),
    "reward_bases": np.arange(8.0).reshape(2, 2, 2),
    "start": [0.25, 0.75],
    "gamma": 0.9,
}


@each_id
def test_both_checkers_pass(name):
    check_env(gym.make(name, render_mode="rgb_array").unwrapped)
    env_checker.check_env(gym.make(name).unwrapped)


def test_both_checkers_pass_on_a_users_arrays():
    env = TabularEnv(**ARRAYS, action_mask=[[1, 1], [1, 0]])
    check_env(env, skip_render_check=True)
    env_checker.check_env(env)


@each_id
def test_vector_reward_mode_suits_mo_gymnasium(name):
    wrappers = pytest.importorskip("mo_gymnasium.wrappers")
    scalar = gym.make(name, preference=0.3)
    vector = gym.make(name, vector_reward=True, disable_env_checker=True)
    weighted = wrappers.LinearReward(vector, np.array([0.3, 0.7]))
    assert not hasattr(scalar.unwrapped, "reward_space")
    scalar.reset(seed=1), weighted.reset(seed=1)
    for action in (1, 0, 1):
        assert scalar.step(action)[1] == pytest.approx(weighted.step(action)[1])


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", "async"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_bases_survive_vectorisation_up_to_the_last_step(mode):
    envs = gym.make_vec("rdf_gym/Cancer-v0", 2, vectorization_mode=mode)
    envs.reset(seed=0)
    totals = sum(envs.step(np.array([0, 1]))[4]["vector_reward"] for _ in range(30))
    np.testing.assert_allclose(totals, [[-18.642848, 0], [29.989261, -42.487443]], atol=1e-6)
    np.testing.assert_allclose(envs.step(np.array([1, 1]))[0], [[0, 7.13, 41.2, 0, 0]] * 2)
    envs.close()


def test_bases_survive_stable_baselines_vectorisation():
    envs = make_vec_env("rdf_gym/Cancer-v0", 2)
    envs.reset()
    totals = sum(envs.step(np.array([0, 1]))[3][1]["vector_reward"] for _ in range(30))
    np.testing.assert_allclose(totals, [29.989261, -42.487443], atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, lambda dense: sparse.csr_array(dense.reshape(4, 2))])
def test_samples_follow_the_arrays(form):
    envs = TabularEnv.vectorized(40_000, **ARRAYS | {"transitions": form(ARRAYS["transitions"])})
    states, _ = envs.reset(seed=0)
    successors = envs.step(np.zeros(40_000, int))[0]
    shares = [states.mean(), successors[states == 0].mean(), successors[states == 1].mean()]
    np.testing.assert_allclose(shares, [0.75, 0.8, 0.5], atol=0.015)


@pytest.mark.parametrize("seed", range(3))
def test_the_sampler_gives_each_row_its_probabilities(seed):
    rng = np.random.default_rng(seed)
    rows = np.vstack(
        [rng.dirichlet(np.full(7, 0.2), 20), rng.integers(3, size=(40, 7)) + np.eye(7)[0], np.ones(7)]
    )
    rows /= rows.sum(axis=1, keepdims=True)
    sampler, uniforms = RowSampler(sparse.csr_array(rows)), np.linspace(0, np.nextafter(1, 0), 100_000)
    shares = [np.bincount(sampler.draw(row, uniforms), minlength=7) / 100_000 for row in range(len(rows))]
    np.testing.assert_allclose(shares, rows, atol=1e-4)
    assert not np.any(shares, where=rows == 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": np.full((2, 2, 2), 0.4)}, r"transitions\[0, 0\] sums to 0.8"),
        ({"transitions": np.ones((2, 2, 3)) / 3}, r"transitions has shape \(2, 2, 3\)"),
        ({"reward_bases": np.full((2, 2, 1), np.nan)}, r"reward_bases\[0, 0, 0\] is nan"),
        ({"start": [1.0]}, "start has shape"),
        ({"gamma": 1.1}, "gamma is 1.1"),
        ({"preference": [0.5, 0.6]}, "sums to 1.1"),
    ],
)
def test_bad_arrays_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        TabularEnv(**ARRAYS | change)


@pytest.mark.parametrize("env", [CancerEnv(), SyntheticMDPEnv()])
def test_an_action_outside_the_space_is_refused(env):
    env.reset()
    with pytest.raises(ValueError, match="action is -1"):
        env.step(-1)


def test_importing_the_packages_does_not_import_torch():
    code = "import sys, rdf_gym, rdf_agents.cli; sys.exit('torch' in sys.modules or 'numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
