import io

import gymnasium as gym
import numpy as np
import pytest
import torch
from continuous_toys import Affine, Table, slide
from sklearn.linear_model import Ridge
from torch import nn

from rdf_agents import MLE
from rdf_agents.agents.checkpoint import CheckpointError

QUICK = {"planner_kwargs": {"states": 50}, "gamma": 0.8, "seed": 0}


def test_an_instance_is_copied_fitted_and_handed_back_at_load():
    env = slide()
    module = Affine(env.observation_space, env.action_space)
    original = module.layer.weight.clone()
    agent = MLE(module, env, "fqi", **QUICK).learn()
    assert torch.equal(module.layer.weight, original)
    assert agent.model.module(torch.ones(1, 1), torch.eye(2)[1:]).item() == pytest.approx(1.2, abs=0.01)
    assert agent.model.table().loc["layer.weight[0, 0]", "value"] == pytest.approx(0.9, abs=0.01)
    agent.save(file := io.BytesIO())
    with pytest.raises(CheckpointError, match="Affine; pass it to load as model="):
        MLE.load(file)
    for given in (module, Affine):
        assert MLE.load(file, model=given).model.predict([[1.0]], [0]) == pytest.approx(0.6, abs=0.01)


def test_a_finite_module_recovers_the_transitions():
    env = gym.make("rdf_gym/SyntheticMDP-v0")
    agent = MLE(Table, env, seed=0).learn()
    assert agent.model.probabilities() == pytest.approx(env.unwrapped.transitions, abs=2e-3)


class Shrinks(nn.Linear):
    def forward(self, observation, action):
        return super().forward(action)[:, :0]


class Frozen(nn.Module):
    def forward(self, observation, action):
        return observation


@pytest.mark.parametrize(
    ("module", "message"),
    [(Shrinks(2, 1), r"shape \(3, 1\)"), (nn.Linear(3, 1), "Write forward"), (Frozen, "no trainable")],
)
def test_a_faulty_module_fails_at_construction(module, message):
    with pytest.raises(ValueError, match=message):
        MLE(module, slide())


def test_a_regressor_is_handed_back_at_load():
    options, states = {"regressor": Ridge(), "states": 100, "iterations": 3}, np.linspace(-1, 1, 9)[:, None]
    agent = MLE("linear", slide(), "fqi", planner_kwargs=options, seed=0).learn()
    agent.save(file := io.BytesIO())
    with pytest.raises(CheckpointError, match="planner_kwargs"):
        MLE.load(file)
    actions = MLE.load(file, planner_kwargs=options).plan(1.0).predict(states)[0]
    assert actions.tolist() == agent.plan(1.0).predict(states)[0].tolist()
    assert (actions[0], actions[-1]) == (1, 0)
