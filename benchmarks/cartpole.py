"""CartPole-v1 with the mlp model and the dqn planner.

python benchmarks/cartpole.py [--seeds 0 1 2] [--parts race width noise]

race:  the time to a mean return of 475, beside Stable-Baselines3's DQN, and the time of one ``predict``.
width: MLE against DF as the model shrinks.
noise: MLE against DF as features of pure noise are added to a small model's observations.
"""

import argparse
import time
import timeit
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback

from rdf_agents import DF, MLE, RDF

TARGET, EPISODES = 475, 100
# RL Baselines3 Zoo, hyperparams/dqn.yml, CartPole-v1.
ZOO_STEPS = 50_000
ZOO = {
    "learning_rate": 2.3e-3,
    "batch_size": 64,
    "buffer_size": 100_000,
    "learning_starts": 1000,
    "gamma": 0.99,
    "target_update_interval": 10,
    "train_freq": 256,
    "gradient_steps": 128,
    "exploration_fraction": 0.16,
    "exploration_final_eps": 0.04,
    "policy_kwargs": {"net_arch": [256, 256]},
}
WIDTHS, NOISE_FEATURES, NOISY_WIDTH = (1, 2, 4, 16), (2, 4, 8), 4


class Noisy(gym.ObservationWrapper):
    """Appends standard normal features, drawn anew at every step."""

    def __init__(self, env: gym.Env, count: int) -> None:
        super().__init__(env)
        self.count, self.observation_space = count, gym.spaces.Box(-np.inf, np.inf, (4 + count,))

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return np.append(observation, self.np_random.standard_normal(self.count, np.float32))


def mean_return(agent: Any, noise: int = 0) -> float:
    """The undiscounted return of the greedy policy, on episodes that training never saw."""
    envs, rng = gym.make_vec("CartPole-v1", EPISODES), np.random.default_rng(0)
    observations, alive, total = envs.reset(seed=10**6)[0], np.ones(EPISODES, bool), 0.0
    while alive.any():
        seen = np.hstack([observations, rng.standard_normal((EPISODES, noise), np.float32)])
        observations, rewards, terminated, truncated, _ = envs.step(
            agent.predict(seen, deterministic=True)[0]
        )
        total += float(rewards[alive].sum())
        alive &= ~(terminated | truncated)
    return total / EPISODES


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


class StopAtTarget(BaseCallback):
    """Tests the policy after every round of training, off the clock."""

    def __init__(self) -> None:
        super().__init__()
        self.testing, self.best = np.zeros(2), 0.0

    def _on_step(self) -> bool:
        if self.n_calls % ZOO["train_freq"] == 1:
            start = clocks()
            self.best = max(self.best, mean_return(self.model))
            self.testing += clocks() - start
        return self.best < TARGET


def race(seed: int) -> list[dict]:
    def row(name: str, agent: Any, score: float, steps: int, seconds: np.ndarray) -> dict:
        observation = np.zeros(4, np.float32)
        quickest = min(timeit.repeat(lambda: agent.predict(observation, deterministic=True), number=500))
        times = {"wall s": seconds[0], "CPU s": seconds[1], "predict µs": quickest / 500 * 1e6}
        return {"agent": name, "seed": seed, "return": score, "env steps": steps, **times}

    rows = []
    for kind in (MLE, RDF):
        start = clocks()
        agent = kind("mlp", "CartPole-v1", "dqn", seed=seed).learn()
        seconds = clocks() - start
        rows.append(row(kind.__name__, agent, mean_return(agent), agent.env_steps, seconds))
    # Building the optimiser imports much of torch, which is left off the baseline's clock.
    baseline, stop = DQN("MlpPolicy", "CartPole-v1", seed=seed, device="cpu", **ZOO), StopAtTarget()
    start = clocks()
    baseline.learn(ZOO_STEPS, stop)
    return [
        *rows,
        row("SB3 DQN", baseline, stop.best, baseline.num_timesteps, clocks() - start - stop.testing),
    ]


def compare(seed: int, width: int, noise: int) -> dict:
    env = Noisy(gym.make("CartPole-v1"), noise) if noise else gym.make("CartPole-v1")
    agent = DF("mlp", env, "dqn", model_kwargs={"hidden": width}, seed=seed).learn()
    focused = mean_return(agent, noise)
    # DF starts from the model and the network that MLE ends with.
    agent.select(agent.archive.fitted)
    return {"units": width, "noise": noise, "seed": seed, "MLE": mean_return(agent, noise), "DF": focused}


def show(rows: list[dict], keys: list[str]) -> None:
    table = pd.DataFrame(rows)
    means = table.drop(columns="seed").groupby(keys).mean()
    print(table.round(1).to_string(index=False), means.round(1).to_string(), "", sep="\n\n", flush=True)


if __name__ == "__main__":
    parser, parts = argparse.ArgumentParser(description=__doc__), ["race", "width", "noise"]
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3))
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    if "race" in options.parts:
        show([row for seed in options.seeds for row in race(seed)], ["agent"])
    if "width" in options.parts:
        show([compare(seed, width, 0) for width in WIDTHS for seed in options.seeds], ["units"])
    if "noise" in options.parts:
        show(
            [compare(seed, NOISY_WIDTH, noise) for noise in NOISE_FEATURES for seed in options.seeds],
            ["noise"],
        )
