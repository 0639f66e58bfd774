"""A finite decision problem given as arrays."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rdf_gym import checks
from rdf_gym.envs.base import Draws, PreferenceEnv, State
from rdf_gym.sampling import RowSampler


class TabularEnv(PreferenceEnv):
    """Your own finite Markov decision process, with S states, A actions and K reward bases.

    ## Action Space
    ``Discrete(A)``. With an ``action_mask``, ``info["action_mask"]`` says which actions are allowed.
    Agents of this library take no others; stepping with one follows its row of ``transitions``.

    ## Observation Space
    ``Discrete(S)``, the state.

    ## Rewards
    ``reward_bases[state, action]``, weighted by the preference.

    ## Episode End
    It terminates on entering a state that pays nothing and that no allowed action leaves. It is
    truncated after ``max_episode_steps``: by default, once the discount has fallen below one
    millionth, within 100 to 10,000 steps.

    ## Arguments
    :param transitions: dense (S, A, S) or SciPy sparse (S * A, S) probabilities of the next state.
    :param reward_bases: (S, A, K), or (S, A) for one basis.
    :param start: (S,) probabilities of the first state.
    :param gamma: the discount, from 0 to 1.
    :param preference: weights of the bases, equal by default.
    :param deployment: the preferences that agents prepare for: ``(low, high)`` or ``"simplex"``.
    :param action_mask: (S, A), true where the action is allowed.
    """

    def __init__(
        self,
        transitions: Any,
        reward_bases: ArrayLike,
        start: ArrayLike,
        gamma: float,
        preference: ArrayLike | None = None,
        vector_reward: bool = False,
        render_mode: str | None = None,
        *,
        deployment: Any = "simplex",
        action_mask: ArrayLike | None = None,
        reward_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        action_names: Sequence[str] | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        from scipy.sparse import csr_array

        self.transitions, self._rows = _checked_transitions(transitions)
        states, actions = checks.transition_shape(self._rows.shape, sparse=True)
        self.reward_bases = _checked_bases(reward_bases, states, actions)
        self.start = _checked_start(start, states)
        self.action_mask = None if action_mask is None else checks.check_mask(action_mask, states, actions)
        self.gamma = checks.check_number("gamma", gamma, 0, 1)
        self.deployment = deployment
        self.state_names = checks.check_names("state_names", state_names, states, "state")
        self.action_names = checks.check_names("action_names", action_names, actions, "action")
        names = checks.check_names("reward_names", reward_names, self.reward_bases.shape[2], "basis")
        super().__init__(names, preference, vector_reward, render_mode)
        if max_episode_steps is None:
            max_episode_steps = effective_horizon(self.gamma)
        self.max_episode_steps = checks.check_count("max_episode_steps", max_episode_steps)
        self.observation_space = gym.spaces.Discrete(states)
        self.action_space = gym.spaces.Discrete(actions)
        self.terminal = self._terminal_states()
        self._n_actions = actions
        self._flat_bases = self.reward_bases.reshape(states * actions, -1)
        self._first, self._next = RowSampler(csr_array(self.start[None])), RowSampler(self._rows)

    def begin(self, draws: Draws) -> State:
        return (self._first.draw(0, draws.random()),)

    def advance(self, state: State, action: Any, draws: Draws) -> tuple[State, np.ndarray, Any]:
        row = state[0] * self._n_actions + action
        successor = self._next.draw(row, draws.random())
        return (successor,), self._flat_bases.take(row, axis=0), self.terminal[successor]

    def observe(self, state: State) -> Any:
        return state[0] + 0

    def describe(self, state: State) -> dict[str, Any]:
        if self.action_mask is None:
            return {}
        return {"action_mask": self.action_mask.take(state[0], axis=0).view(np.int8)}

    def picture(self, states: list[State], actions: list[int]) -> np.ndarray:
        from rdf_gym.pictures import draw_walk

        path, count = [int(state) for (state,) in states], self._n_actions
        onward = self._rows[path[-1] * count : (path[-1] + 1) * count].toarray()
        rewards = self.reward_bases @ self.preference
        return draw_walk(path, actions, onward, rewards, self.terminal, self.state_names, self.action_names)

    def _terminal_states(self) -> np.ndarray:
        states, actions = self.reward_bases.shape[:2]
        first, own = self._rows.indptr[:-1], np.repeat(np.arange(states), actions)
        stays = (np.diff(self._rows.indptr) == 1) & (self._rows.indices[first] == own)
        idle = stays.reshape(states, actions) & ~self.reward_bases.any(axis=2)
        return (idle if self.action_mask is None else idle | ~self.action_mask).all(axis=1)


def effective_horizon(gamma: float) -> int:
    """The steps after which the discount is below one millionth, kept within 100 to 10,000."""
    steps = math.log(1e-6) / math.log(min(max(gamma, 0.5), 0.9999))
    return min(max(math.ceil(steps), 100), 10_000)


def _checked_transitions(transitions: Any) -> tuple[Any, Any]:
    """A copy in the caller's form, and the same as CSR (S * A, S)."""
    from scipy.sparse import csr_array

    if checks.is_sparse(transitions):
        rows = checks.sparse_transitions(transitions)
        return rows, rows
    dense = checks.float_array("transitions", transitions)
    states, _ = checks.transition_shape(dense.shape, sparse=False)
    checks.check_distributions("transitions", dense)
    dense = dense / dense.sum(axis=2, keepdims=True)
    return dense, csr_array(dense.reshape(-1, states))


def _checked_bases(reward_bases: ArrayLike, states: int, actions: int) -> np.ndarray:
    bases = checks.finite_array("reward_bases", reward_bases)
    if bases.ndim not in (2, 3) or bases.shape[:2] != (states, actions) or not bases.size:
        raise ValueError(f"reward_bases has shape {bases.shape}; pass ({states}, {actions}, bases).")
    return bases.reshape(states, actions, -1).copy()


def _checked_start(start: ArrayLike, states: int) -> np.ndarray:
    probabilities = checks.float_array("start", start)
    if probabilities.shape != (states,):
        raise ValueError(f"start has shape {probabilities.shape}; pass {states} probabilities, one a state.")
    checks.check_distributions("start", probabilities)
    return probabilities / probabilities.sum()
