"""Stock Stable-Baselines3 trainers on our environments."""

from importlib.util import find_spec

import gymnasium as gym
import pytest
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env

import rdf_gym  # noqa: F401


@pytest.mark.parametrize("name", [name for name in gym.registry if name.startswith("rdf_gym/")])
@pytest.mark.parametrize(
    ("trainer", "options"),
    [(PPO, {"n_steps": 32, "n_epochs": 1}), (DQN, {"buffer_size": 100, "learning_starts": 16})],
)
def test_a_stock_trainer_updates_its_policy(name, trainer, options):
    if "Sepsis" in name and find_spec("icu_sepsis") is None:
        pytest.skip("the sepsis extra is not installed")
    model = trainer("MlpPolicy", make_vec_env(name, 2), seed=0, device="cpu", **options)
    before = model.policy.parameters_to_vector()
    after = model.learn(64).policy.parameters_to_vector()
    assert 0 < abs(after - before).max() < 1
