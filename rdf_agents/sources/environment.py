"""Any Gymnasium environment as a source."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from rdf_agents.returns import ExactReturns, RolloutReturns, Simulator
from rdf_agents.returns.simulator import Episodes, allowed
from rdf_agents.sources.base import Problem, Request, Source
from rdf_agents.sources.continuous import continuous_task
from rdf_agents.sources.explore import explore
from rdf_agents.sources.known import known_problem
from rdf_agents.sources.tabulate import tabulate
from rdf_agents.task import FiniteTask, Samples
from rdf_gym import PreferenceEnv
from rdf_gym.envs.tabular import effective_horizon

# Takes the observation, the action, the next observation and the environment's reward.
BasisFunction = Callable[[Any, Any, Any, Any], Any]
# Wrappers that change neither observations, actions nor rewards.
TRANSPARENT = {"Monitor", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "TimeLimit"}
ARRAYS = ("transitions", "reward_bases", "start", "gamma")
MIN_EPISODES, MIN_SAMPLES, MAX_SAMPLES = 100, 3000, 100_000


class Bases(gym.Wrapper):
    """Puts the reward bases in ``info["vector_reward"]``, wherever they come from, and pays their sum."""

    def __init__(self, env: gym.Env, function: BasisFunction | None) -> None:
        super().__init__(env)
        self.function = function
        self.weights: np.ndarray | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._observation = np.copy(observation)[()]
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self.function is not None:
            given = self.function(self._observation, action, observation, reward)
            self._observation = np.copy(observation)[()]
        else:
            given = (
                reward
                if isinstance(reward, np.ndarray) and reward.ndim
                else info.get("vector_reward", reward)
            )
        bases = np.array(given, np.float64, ndmin=1)
        if self.weights is not None and bases.shape != self.weights.shape:
            raise ValueError(
                f"A step gave {bases.size} reward bases, and the first gave {self.weights.size}; "
                "give them all on every step, the last included."
            )
        total = bases.sum() if self.weights is None else bases.dot(self.weights)
        return observation, float(total), terminated, truncated, {**info, "vector_reward": bases}


class Environment(Source):
    """Known arrays are used where the environment has them and no wrapper changes them. Else it is run."""

    env: Bases

    def __init__(self, env: gym.Env, function: BasisFunction | None = None) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        layers = [env]
        while isinstance(layers[-1], gym.Wrapper):
            layers.append(layers[-1].env)
        self.core = layers.pop()
        self.plain = function is None and all(type(layer).__name__ in TRANSPARENT for layer in layers)
        self.known = self.plain and all(hasattr(self.core, name) for name in ARRAYS)
        self.native = _as_arrays(self.core) if self.plain else None
        limits = [layer._max_episode_steps for layer in layers if isinstance(layer, gym.wrappers.TimeLimit)]
        self.limit = min(filter(None, [*limits, getattr(self.core, "max_episode_steps", None)]), default=None)
        self.env, self.probes = Bases(env, function), int(self.native is None)
        self.n_bases = self.native.reward_dim if self.native else self._count_bases()
        self._own_bases = function is None and getattr(self.core, "reward_dim", self.n_bases) == self.n_bases

    def declared(self, name: str, default: Any = None) -> Any:
        stale = {
            "observation_names": self.observation_space != self.core.observation_space,
            "state_names": self.observation_space != self.core.observation_space,
            "action_names": self.action_space != self.core.action_space,
            "behaviour": self.action_space != self.core.action_space,
        } | dict.fromkeys(("reward_names", "preference", "deployment"), not self._own_bases)
        stale |= dict.fromkeys(("reward_coefficients", "reward_pieces", "ending_bounds"), not self.plain)
        value = None if stale.get(name) else getattr(self.core, name, None)
        return default if value is None else value

    def estimators(self, finite: bool) -> tuple[str, ...]:
        return ("exact" if self.known else "fitted", "rollouts") if finite else ("rollouts",)

    def problem(self, request: Request) -> Problem:
        rng = np.random.default_rng(request.seed)
        horizon = self.limit or effective_horizon(request.gamma)
        simulator = Simulator(self.env, self.native, self.n_bases, horizon, request.max_steps)
        simulator.spend(self.probes)
        if not request.finite:
            episodes = self._play(simulator, rng)
            data = self.samples(episodes)
            task = request.task or continuous_task(self, request.gamma, data, horizon)
            returns = RolloutReturns(task, simulator, lambda: episodes, rng, **request.options)
            return Problem(task, data, returns, simulator)
        simulator.obeys_masks = True
        if self.known:
            table, counts, exact = known_problem(self, self.core, request)
        else:
            table, counts, transitions = tabulate(self, request.gamma, *explore(simulator, rng))
            exact = ExactReturns(table, transitions, table.codes, request.task or table)
        if self.known and request.estimator != "rollouts":
            return Problem(table, counts, exact, simulator)
        # Fitted returns cost no steps, but only real episodes can say how well the model does.
        seen_as = request.task if isinstance(request.task, FiniteTask) else table
        rollouts = RolloutReturns(
            seen_as, simulator, lambda: self._play(simulator, rng), rng, **request.options
        )
        exact.reporter = rollouts
        return Problem(table, counts, rollouts if request.estimator == "rollouts" else exact, simulator)

    def _count_bases(self) -> int:
        space = self.action_space
        _, info = self.env.reset(seed=0)
        discrete = isinstance(space, gym.spaces.Discrete)
        action = allowed(self.env, space.start, info) if discrete else (space.low + space.high) / 2
        bases = self.env.step(action)[4]["vector_reward"]
        if bases.ndim != 1 or not bases.size:
            raise ValueError(f"The reward bases have shape {bases.shape}; give one number for each basis.")
        return len(bases)

    def _play(self, simulator: Simulator, rng: np.random.Generator) -> Episodes:
        """Episodes of the environment's ``behaviour``, or of a uniform policy, within half the steps left."""
        space, behaviour = self.action_space, self.declared("behaviour")

        def act(observations: np.ndarray) -> np.ndarray:
            if isinstance(space, gym.spaces.Box):
                return rng.uniform(space.low, space.high, (len(observations), *space.shape)).astype(
                    space.dtype
                )
            return space.start + rng.choice(
                space.n, len(observations), p=behaviour if np.ndim(behaviour) == 1 else None
            )

        affordable = min(MAX_SAMPLES, (simulator.max_steps - simulator.steps) / 2) // simulator.horizon
        count = int(np.clip(affordable, 1 if simulator.max_steps < np.inf else 10, MIN_EPISODES))
        episodes = simulator.run(act, np.arange(count), int(rng.integers(2**30)))
        room = min(MIN_SAMPLES, (simulator.max_steps - simulator.steps) / 2)
        if (wanted := int(min(room / episodes.alive.sum() * count, 1000))) > 2 * count:
            return simulator.run(act, np.arange(wanted), int(rng.integers(2**30)))
        return episodes

    def samples(self, episodes: Episodes) -> Samples:
        """The steps of episodes whose observations are vectors."""
        alive = episodes.alive
        observations = episodes.observations.reshape(*episodes.observations.shape[:2], -1).astype(np.float64)
        return Samples(
            observations[:-1][alive],
            self.encode_actions(episodes.actions[alive]),
            episodes.bases[alive],
            observations[1:][alive],
            episodes.terminated[alive],
            alive.nonzero()[0],
        )


def _as_arrays(core: gym.Env) -> PreferenceEnv | None:
    """A subclass with its own ``step`` or ``reset`` may do what its array dynamics do not."""
    inherits = (type(core).step, type(core).reset) == (PreferenceEnv.step, PreferenceEnv.reset)
    return core if isinstance(core, PreferenceEnv) and inherits else None
