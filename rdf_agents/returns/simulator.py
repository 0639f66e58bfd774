"""Run many episodes of any Gymnasium environment side by side, and count the steps."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rdf_agents.returns import chance
from rdf_gym import PreferenceEnv, PreferenceVectorEnv


class BudgetSpent(RuntimeError):
    """The cap on simulator steps is reached."""


class Episodes(NamedTuple):
    """M episodes of at most T steps, in the environment's own form. Entries after an end are filler."""

    # (T + 1, M, ...) and (T, M, ...)
    observations: np.ndarray
    actions: np.ndarray
    # (T, M, K), zero after the end.
    bases: np.ndarray
    # (T, M)
    alive: np.ndarray
    terminated: np.ndarray

    def discounted(self, gamma: float) -> np.ndarray:
        """The bases (T, M, K), each discounted to the start."""
        return self.bases * (gamma ** np.arange(len(self.bases)))[:, None, None]


def allowed(env: Any, action: Any, info: dict[str, Any]) -> Any:
    """The discrete ``action``, or the first allowed one if ``info`` masks it."""
    mask = info.get("action_mask")
    if mask is None or mask[action - env.action_space.start]:
        return action
    return int(env.action_space.start + np.argmax(mask))


class Simulator:
    """Episodes of ``env``, whose ``info["vector_reward"]`` holds the bases.

    :param native: the environment's own dynamics, if they can be stepped as arrays in its place.
    :param horizon: where episodes are cut if they have not ended.
    :param max_steps: the most steps that training may take in all.
    """

    def __init__(
        self,
        env: gym.Env,
        native: PreferenceEnv | None,
        n_bases: int,
        horizon: int,
        max_steps: float = math.inf,
    ) -> None:
        self.env, self.native, self.n_bases = env, native, n_bases
        self.horizon, self.max_steps = horizon, max_steps
        self.steps = 0
        # Whether an action that ``info`` masks is replaced by an allowed one.
        self.obeys_masks = False
        self._position: bytes | None = None
        self._copies: list[gym.Env] = []

    def spend(self, steps: int) -> None:
        if self.steps + steps > self.max_steps:
            raise BudgetSpent(f"max_env_steps is {self.max_steps:,}, and they are spent; pass a larger one.")
        self.steps += steps

    def run(self, act: Callable[[np.ndarray], np.ndarray], streams: np.ndarray, seed: int) -> Episodes:
        """One episode for each of the ``streams`` (M,); equal streams meet the same random draws.

        :param act: gives the actions (M, ...) for the observations (M, ...).
        """
        observations, step = (self._start_copies if self.native is None else self._start_native)(
            streams, seed
        )
        alive, history = np.ones(len(streams), bool), [observations]
        steps: list[tuple[np.ndarray, ...]] = []
        while (running := int(alive.sum())) and len(steps) < self.horizon:
            self.spend(running)
            actions = act(observations)
            observations, bases, terminated, truncated = step(actions, alive)
            history.append(observations)
            steps.append((actions, bases, alive, terminated & alive))
            alive = alive & ~(terminated | truncated)
        episodes = Episodes(np.array(history), *map(np.array, zip(*steps, strict=True)))
        episodes.bases[~episodes.alive] = 0
        for name, values in (("an observation", episodes.observations), ("a reward", episodes.bases)):
            if not np.isfinite(values).all():
                raise ValueError(f"The environment gave {name} that is NaN or infinite; it must be finite.")
        return episodes

    def drew(self) -> bool:
        """Whether the first copy has drawn a random number since it was reset."""
        return self._position is not None and self._position != chance.position(self._copies[0])

    def _start_native(self, streams: np.ndarray, seed: int) -> tuple[np.ndarray, Callable[..., Any]]:
        assert self.native is not None
        copies = PreferenceVectorEnv(self.native, len(streams), self.horizon)
        copies.render_mode = None

        def step(actions: np.ndarray, alive: np.ndarray) -> tuple[np.ndarray, ...]:
            observations, _, terminated, truncated, info = copies.step(actions)
            return observations, info["vector_reward"], terminated, truncated

        return copies.reset(seed=seed, options={"streams": streams})[0], step

    def _start_copies(self, streams: np.ndarray, seed: int) -> tuple[np.ndarray, Callable[..., Any]]:
        count, envs = len(streams), self._copies
        try:
            envs.extend(copy.deepcopy(self.env) for _ in range(count - len(envs)))
        except (TypeError, copy.Error) as error:
            raise ValueError(
                f"Rollouts need copies of the environment, and deepcopy failed: {error}"
            ) from None
        starts, infos = [], []
        for env, stream in zip(envs, streams.tolist(), strict=False):
            chance.reseed(env, seed + stream)
            observation, info = env.reset(seed=seed + stream)
            starts.append(observation)
            infos.append(info)
        self._position = chance.position(envs[0])
        latest = np.array(starts, dtype=self.env.observation_space.dtype)

        def step(actions: np.ndarray, alive: np.ndarray) -> tuple[np.ndarray, ...]:
            bases, (terminated, truncated) = np.zeros((count, self.n_bases)), np.zeros((2, count), bool)
            # Environments check a Python integer far faster than a NumPy one.
            taken = actions.tolist() if actions.dtype.kind == "i" and actions.ndim == 1 else actions
            for index in np.flatnonzero(alive).tolist():
                env = envs[index]
                action = allowed(env, taken[index], infos[index]) if self.obeys_masks else taken[index]
                latest[index], _, terminated[index], truncated[index], info = env.step(action)
                bases[index], infos[index] = info["vector_reward"], info
            return latest.copy(), bases, terminated, truncated

        return latest.copy(), step
