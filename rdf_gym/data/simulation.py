"""Logging episodes of an environment under a behaviour policy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rdf_gym import checks
from rdf_gym.data.trajectories import Trajectories
from rdf_gym.envs.base import PreferenceEnv

MAX_STEPS = 50_000_000
_DECLARED = (
    "reward_names",
    "state_names",
    "observation_names",
    "action_names",
    "gamma",
    "preference",
    "deployment",
)

# From observations (n, ...) to probabilities (n, A).
Behaviour = Callable[[np.ndarray], ArrayLike]


@dataclass
class _Draws:
    rng: np.random.Generator
    count: int

    def random(self) -> np.ndarray:
        return self.rng.random(self.count)

    def standard_normal(self) -> np.ndarray:
        return self.rng.standard_normal(self.count)


def collect(
    env: gym.Env | str,
    n_episodes: int,
    behaviour: ArrayLike | Behaviour | None = None,
    *,
    lengths: int | tuple[int, int] | None = None,
    seed: int | np.random.Generator | None = 0,
) -> Trajectories:
    """Log episodes of one of this package's environments, all stepped at once. Wrappers take no part.

    :param behaviour: probabilities (A,) or (S, A), or a function from observations (n, ...) to (n, A).
        By default the environment's ``behaviour``, or else uniform over the allowed actions.
    :param lengths: the step at which each record is censored, or a range, ends included, to draw it
        from. By default the environment's ``record_lengths``, or else its time limit.
    """
    made = gym.make(env) if isinstance(env, str) else env
    world = made.unwrapped
    if not isinstance(world, PreferenceEnv):
        raise TypeError(f"env is {world}; pass an rdf_gym environment, or log it yourself for from_arrays.")
    if getattr(world, "mode", None) == "logged":
        raise ValueError("With mode='logged' the actions have no effect; take the environment's dataset.")
    choose = _as_function(world, behaviour)
    draws = _Draws(np.random.default_rng(seed), checks.check_count("n_episodes", n_episodes, 1, MAX_STEPS))
    remaining = _record_lengths(made, lengths, draws)
    episode = np.arange(n_episodes)
    state = tuple(np.full(n_episodes, field) for field in world.begin(draws))
    groups = world.subgroups(state) if hasattr(world, "subgroups") else {}
    steps, logged = [], 0
    while draws.count:
        logged += draws.count
        if logged > MAX_STEPS:
            raise ValueError(f"These episodes run past {MAX_STEPS:,} steps; lower n_episodes or lengths.")
        observation = world.observe(state)
        edges = choose(observation).cumsum(axis=-1)
        action = (edges[..., :-1] <= draws.random()[:, None] * edges[..., -1:]).sum(axis=1)
        state, bases, terminated = world.advance(state, action, draws)
        steps.append((episode, observation, action, bases, world.observe(state), terminated))
        going = ~terminated & (remaining > 1)
        state, episode, remaining = (
            tuple(field[going] for field in state),
            episode[going],
            remaining[going] - 1,
        )
        draws.count = len(episode)
    columns = [np.concatenate(column) for column in zip(*steps, strict=True)]
    steps.clear()
    declared: dict[str, Any] = {name: getattr(world, name, None) for name in _DECLARED}
    return Trajectories.from_arrays(
        *columns,
        observation_space=world.observation_space,
        action_space=world.action_space,
        subgroups={name: (admitted[columns[0]], weight) for name, (admitted, weight) in groups.items()},
        action_mask=getattr(world, "action_mask", None),
        synthetic=getattr(world, "synthetic", True),
        **declared,
    )


def _record_lengths(env: Any, lengths: Any, draws: _Draws) -> np.ndarray:
    """The most steps (E,) that each record may have."""
    world = env.unwrapped
    if lengths is None:
        limit = (env.spec and env.spec.max_episode_steps) or world.max_episode_steps or MAX_STEPS
        lengths = np.minimum(getattr(world, "record_lengths", limit), limit)
    if np.shape(lengths) not in ((), (2,)):
        raise ValueError(f"lengths is {lengths!r}; pass a number of steps, or (fewest, most).")
    fewest, most = np.broadcast_to(lengths, 2).tolist()
    checks.check_count("lengths", most, checks.check_count("lengths", fewest))
    drawn = draws.rng.integers(fewest, most, draws.count, endpoint=True)
    never_ends = hasattr(world, "terminal") and not world.terminal.any()
    if never_ends and drawn.sum() > MAX_STEPS:
        raise ValueError(
            f"That is {drawn.sum():,} steps; the limit is {MAX_STEPS:,}. Lower n_episodes or lengths."
        )
    return drawn


def _as_function(world: Any, behaviour: Any) -> Callable[[np.ndarray], np.ndarray]:
    n_actions = int(world.action_space.n)
    if callable(behaviour):
        return lambda seen: _probabilities(behaviour(seen), [(len(seen), n_actions)])
    if behaviour is None:
        behaviour = getattr(world, "behaviour", None)
    if behaviour is None:
        mask = getattr(world, "action_mask", None)
        allowed = np.ones(n_actions) if mask is None else mask
        behaviour = allowed / allowed.sum(axis=-1, keepdims=True)
    shapes: list[tuple[int, ...]] = [(n_actions,)]
    if isinstance(world.observation_space, gym.spaces.Discrete):
        shapes.append((int(world.observation_space.n), n_actions))
    table = _probabilities(behaviour, shapes)
    return lambda seen: table if table.ndim == 1 else table.take(seen, axis=0)


def _probabilities(behaviour: ArrayLike, shapes: list[tuple[int, ...]]) -> np.ndarray:
    table = checks.float_array("behaviour", behaviour)
    if table.shape not in shapes:
        raise ValueError(f"behaviour has shape {table.shape}; pass {' or '.join(map(str, shapes))}.")
    checks.check_distributions("behaviour", table)
    return table
