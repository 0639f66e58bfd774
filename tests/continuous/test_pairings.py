"""Every model, planner, agent and kind of space works, or fails at construction naming one that would."""

import io
import re

import gymnasium as gym
import numpy as np
import pytest
from continuous_toys import QUICK_DQN, Affine, Table, slide

from rdf_agents import DF, MLE, RDF
from rdf_agents.agents.catalogue import MODELS, PLANNERS
from rdf_agents.models.continuous import DescendedModel
from rdf_agents.models.module import ModuleModel
from rdf_agents.planners import lookahead, q_learner
from rdf_agents.sources import gather
from rdf_gym import TabularEnv


def finite():
    rng = np.random.default_rng(0)
    return TabularEnv(rng.dirichlet(np.ones(4), (4, 2)), rng.random((4, 2, 2)), np.full(4, 0.25), 0.8)


def integers():
    env, space = gym.wrappers.TimeLimit(finite(), 5), gym.spaces.MultiDiscrete([2, 2])
    return gym.wrappers.TransformObservation(env, lambda state: np.array(divmod(state, 2)), space)


ENVS = {
    "discrete": finite,
    "integers": integers,
    "box": slide,
    "box actions": lambda: slide(continuous=True),
    "step rewards": lambda: gym.make("rdf_gym/World2D-v0"),
}
OPTIONS = {"dqn": QUICK_DQN | {"updates": 4}, "fqi": {"states": 50, "iterations": 4, "steps": 3}}


@pytest.fixture(autouse=True)
def _little_work(monkeypatch):
    monkeypatch.setattr(DescendedModel, "fit_steps", 5)
    monkeypatch.setattr(ModuleModel, "fit_steps", 5)
    monkeypatch.setattr(gather, "ROUNDS", 1)
    monkeypatch.setattr(q_learner, "FRESH", 32)
    monkeypatch.setattr(lookahead, "GRADIENT_SAMPLES", 16)


def build(kind, model, planner, space):
    options = {
        "delta": None,
        "n_preferences": 2,
        "n_chains": 2,
        "max_env_steps": 1500 if space == "integers" else 3000,
    }
    return kind(model, ENVS[space](), planner, planner_kwargs=OPTIONS.get(planner), seed=0, **options)


@pytest.mark.parametrize("space", ENVS)
@pytest.mark.parametrize("planner", PLANNERS)
@pytest.mark.parametrize("model", [*MODELS, Affine, Table])
def test_it_works_or_names_what_would(model, planner, space):
    for kind in (MLE, DF, RDF):
        refusal = None
        try:
            agent = build(kind, model, planner, space)
        except ValueError as error:
            refusal = str(error)
        if refusal:
            named, solver = re.search(r"Pass model='(.+)' with planner='(.+)'", refusal).groups()
            build(kind, named if named in MODELS else model, solver, space)
            continue
        agent.learn(2).save(file := io.BytesIO())
        env = ENVS[space]()
        observation = env.reset(seed=0)[0]
        action = kind.load(file, model=model).predict(observation)[0]
        assert env.action_space.contains(action)
        assert action == agent.predict(observation)[0]
        imagined = agent.as_env()
        imagined.reset(seed=0)
        assert env.observation_space.contains(imagined.step(action)[0])


def test_lqr_is_refused_where_the_rewards_have_steps():
    with pytest.raises(ValueError, match=r"have steps\. Pass model='linear' with planner='fqi'"):
        RDF("linear", "rdf_gym/World2D-v0", "lqr")


def test_a_grid_is_refused_for_a_large_model():
    with pytest.raises(ValueError, match="pass search='population'"):
        RDF("mlp", slide(), search="grid")
