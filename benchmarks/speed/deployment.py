"""``plan`` and ``predict`` of a loaded agent, beside the ``predict`` of Stable-Baselines3's DQN."""

import io
from functools import partial

import gymnasium as gym
from stable_baselines3 import DQN
from timing import seconds, show

from rdf_agents import MLE

CASES = [
    ("tabular", "SyntheticMDP", {}),
    ("low-rank", "SyntheticMDP", {}),
    ("tabular", "Hypotension", {}),
    ("low-rank", "IcuSepsis", {}),
    ("linear", "Cancer", {}),
    ("linear", "Cancer", {"planner": "dqn"}),
]

if __name__ == "__main__":
    for model, name, options in CASES:
        env, file = gym.make(f"rdf_gym/{name}-v0"), io.BytesIO()
        MLE(model, env, seed=0, **options).learn().save(file)
        agent, peer, (observation, _) = (
            MLE.load(file),
            DQN("MlpPolicy", env, buffer_size=1),
            env.reset(seed=0),
        )
        label = ", ".join([name, model, *options.values()])
        show(f"plan(w), {label}", *seconds(partial(agent.plan, 0.63), least=0.15))
        mine, other = seconds(
            *(partial(side.predict, observation, deterministic=True) for side in (agent, peer)), least=0.15
        )
        show(f"predict, {label}", mine, "DQN.predict", other)
