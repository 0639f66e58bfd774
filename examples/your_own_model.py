"""Your own environment and your own model class: heating a room, with a model that ignores its walls."""

import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from rdf_agents import MLE, RDF


class Room(gym.Env):
    """The observation is the temperature, in tens of degrees above the comfortable one."""

    observation_space = gym.spaces.Box(-2, 2, (1,), np.float64)
    action_space = gym.spaces.Discrete(2)
    reward_names = ("comfort", "fuel")

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.temperature = -1.0
        return np.array([self.temperature]), {}

    def step(self, heat: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.temperature += 0.3 * heat - 0.2 * (self.temperature + 1)
        bases = np.array([-(self.temperature**2), -0.5 * heat])
        return np.array([self.temperature]), float(bases.mean()), False, False, {"vector_reward": bases}


class SteadyRates(nn.Module):
    """Each action changes the temperature at a rate of its own, however warm the room is."""

    def __init__(self) -> None:
        super().__init__()
        self.rates = nn.Parameter(torch.zeros(2, 1))

    def forward(self, observation: Tensor, action: Tensor) -> Tensor:
        """From a batch of observations (N, 1) and one-hot actions (N, 2)."""
        return observation + action @ self.rates


env = gym.wrappers.TimeLimit(Room(), 30)
settings = {"preference": 0.6, "deployment": (0.3, 0.9), "gamma": 0.9, "seed": 0}
for kind in (MLE, RDF):
    # Two parameters are few enough to search on a grid.
    agent = kind(SteadyRates, env, "fqi", search="grid", planner_kwargs={"states": 200}, **settings).learn(
        100
    )
    rates = agent.model.module.rates.detach().ravel().numpy().round(2)
    print(f"{kind.__name__}: rates {rates}, mean return {agent.evaluate().j_avg:.3f}")

with tempfile.TemporaryDirectory() as folder:
    agent.save(Path(folder) / "room")
    # A checkpoint holds no code, so the class is handed back.
    loaded = RDF.load(Path(folder) / "room", model=SteadyRates)
for comfort in (0.3, 0.9):
    action, _ = loaded.plan(comfort).predict(np.array([-0.4]))
    print(f"Four degrees too cold, with weight {comfort} on comfort: {'heat' if action else 'wait'}")
