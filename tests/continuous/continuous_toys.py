"""Small environments and modules whose answers are known."""

import gymnasium as gym
import numpy as np
import torch
from torch import nn

QUICK_DQN = {"updates": 32, "ratio": 2, "hidden": 16, "steps": 4}


class Slide(gym.Env):
    """A point on a line. ``pay`` and ``ends`` see the position, the push and the next position."""

    def __init__(self, pay=None, ends=None, continuous=False):
        self.observation_space = gym.spaces.Box(-10, 10, (1,), np.float64)
        self.action_space = gym.spaces.Box(-1, 1, (1,)) if continuous else gym.spaces.Discrete(2)
        self.pay, self.ends = pay or (lambda x, push, y: (-y * y, push)), ends or (lambda x, push, y: False)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1)
        return np.array([self.x]), {}

    def step(self, action):
        push = float(action[0]) if np.ndim(action) else 2.0 * action - 1
        x, self.x = self.x, 0.9 * self.x + 0.3 * push
        bases = np.array(self.pay(x, push, self.x), float)
        return (
            np.array([self.x]),
            float(bases.sum()),
            bool(self.ends(x, push, self.x)),
            False,
            {"vector_reward": bases},
        )


def slide(**options):
    return gym.wrappers.TimeLimit(Slide(**options), 12)


class Affine(nn.Module):
    def __init__(self, observation_space, action_space):
        super().__init__()
        features = observation_space.shape[0]
        self.layer = nn.Linear(features + getattr(action_space, "n", 1), features)

    def forward(self, observation, action):
        return self.layer(torch.cat([observation, action], 1))


class Table(nn.Module):
    def __init__(self, observation_space, action_space):
        super().__init__()
        states = getattr(observation_space, "n", 0) or int(np.prod(observation_space.nvec))
        self.logits = nn.Parameter(torch.zeros(states, action_space.n, states))

    def forward(self):
        return self.logits.softmax(-1)
