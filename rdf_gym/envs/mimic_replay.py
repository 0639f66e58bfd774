"""A logged ICU cohort, served as an environment."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rdf_gym.checks import check_number
from rdf_gym.data import icu
from rdf_gym.data.simulation import collect
from rdf_gym.data.trajectories import Trajectories
from rdf_gym.envs.base import Draws, State
from rdf_gym.envs.hypotension import HypotensionEnv, describe_care, picture_care
from rdf_gym.envs.tabular import TabularEnv
from rdf_gym.vector import PreferenceVectorEnv

RECORD_ENDED = -1


class MimicReplayEnv(TabularEnv):
    """The hypotension cohort of MIMIC-IV. ``dataset`` holds its ``Trajectories``.

    A step draws a logged transition with the same state and action, and ``transitions`` holds those
    frequencies. An agent trained on them also learns their noise and their confounding, so its return
    here is no evidence about patients. Agents of this library learn from ``dataset`` instead.

    ## Action Space
    2 × vasopressor + bolus. ``info["behaviour"]`` holds how often clinicians took each action in the
    current state, and ``info["action_mask"]`` allows those with at least ``min_support``. An action never
    logged in a state draws from all of that state's transitions. A state never left stays as it is.

    ## Observation Space
    12 × O2 + 6 × MAP + 3 × GCS + creatinine, where each is a level and 0 is healthy.

    ## Rewards
    0. pressure and kidneys: 60 − 10 (MAP + creatinine), of the state being left.
    1. lungs and brain: 60 − 10 (O2 + GCS).

    ## Starting State
    The first hour of a stay drawn at random.

    ## Episode End
    It never terminates. It is truncated at the length of the longest stay. The discount is 0.97.

    ## Arguments
    ``path`` is a MIMIC-IV folder or a table from ``extract_mimic``. Without it, ``n_stays`` stays are
    drawn from ``Hypotension-v0`` with ``data_seed``, and ``info["synthetic"]`` is true.

    ``mode="logged"`` ignores the action, walks through one stay as recorded, and is truncated at its end.
    ``info["logged_action"]`` is what clinicians did next from the observation returned, or −1 at the end.

    ``subgroup`` keeps the stays that began in "coma" (GCS below 8) or with "acute hypotension" (MAP below
    65). The preference defaults to 0.25 and 0.75 for these, and otherwise to 1.
    """

    action_mask: np.ndarray

    def __init__(
        self,
        preference: ArrayLike | None = None,
        vector_reward: bool = False,
        render_mode: str | None = None,
        *,
        path: str | PathLike | None = None,
        mode: str = "sampled",
        subgroup: str | None = None,
        min_support: float = icu.MIN_SUPPORT,
        n_stays: int = 2000,
        data_seed: int = 0,
    ) -> None:
        if mode not in ("sampled", "logged"):
            raise ValueError(f"mode is {mode!r}; pass 'sampled' or 'logged'.")
        preference = icu.group_preference(subgroup, preference)
        min_support = check_number("min_support", min_support, 0, 1 / icu.N_ACTIONS)
        logs = (
            collect(HypotensionEnv(), n_stays, seed=data_seed)
            if path is None
            else Trajectories.from_mimic(path)
        )
        logs = logs if subgroup is None else logs.subgroup(subgroup)
        self.dataset = logs.declare(preference=preference)
        self.mode, self.synthetic = mode, logs.synthetic
        self._first_rows = np.flatnonzero(logs.step == 0)
        self._next_row = np.append(
            np.where(logs.step[1:] > 0, np.arange(1, len(logs)), RECORD_ENDED), RECORD_ENDED
        )
        transitions, self.behaviour = _frequencies(logs)
        super().__init__(
            transitions,
            icu.BASES,
            np.bincount(logs.observation[self._first_rows], minlength=icu.N_STATES) / logs.n_episodes,
            icu.GAMMA,
            preference,
            vector_reward,
            render_mode,
            deployment=icu.DEPLOYMENT,
            action_mask=self.behaviour >= min_support,
            reward_names=icu.REWARD_NAMES,
            state_names=icu.STATE_NAMES,
            action_names=icu.ACTION_NAMES,
            max_episode_steps=int(logs.step.max()) + 1,
        )

    def begin(self, draws: Draws) -> State:
        if self.mode == "sampled":
            return super().begin(draws)
        row = self._first_rows[np.int64(draws.random() * len(self._first_rows))]
        return self.dataset.observation[row], row

    def advance(self, state: State, action: Any, draws: Draws) -> tuple[State, np.ndarray, Any]:
        if self.mode == "sampled":
            return super().advance(state, action, draws)
        logs, row = self.dataset, state[1]
        onward = self._next_row[row]
        return (
            (logs.next_observation[row], onward),
            logs.reward_bases.take(row, axis=0),
            onward == RECORD_ENDED,
        )

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, ended, truncated, info = super().step(action)
        return observation, reward, False, ended or truncated, info

    def describe(self, state: State) -> dict[str, Any]:
        info = describe_care(state[0], self.action_mask, self.behaviour, self.synthetic)
        if self.mode == "logged":
            info["logged_action"] = np.where(state[1] == RECORD_ENDED, -1, self.dataset.action[state[1]])[()]
        return info

    def picture(self, states: list[State], actions: list[int]) -> np.ndarray:
        if self.mode == "logged":
            actions = [self.dataset.action[row] for _, row in states[:-1]]
        source = f"a {self.mode} {'synthetic' if self.synthetic else 'MIMIC-IV'} stay"
        return picture_care([state[0] for state in states], actions, source)

    @classmethod
    def vectorized(
        cls, num_envs: int = 1, max_episode_steps: int | None = None, **options: Any
    ) -> PreferenceVectorEnv:
        """The native vector form, as ``gym.make_vec`` builds it."""
        return _CensoredVectorEnv(cls(**options), num_envs, max_episode_steps)

    def __str__(self) -> str:
        return f"<MimicReplayEnv of {self.dataset}>"


class _CensoredVectorEnv(PreferenceVectorEnv):
    """The end of a record restarts a copy, but it is no terminal state."""

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        observations, rewards, ended, truncated, info = super().step(actions)
        return observations, rewards, np.zeros_like(ended), ended | truncated, info


def _frequencies(logs: Trajectories) -> tuple[np.ndarray, np.ndarray]:
    """The logged shares of next states (S, A, S) and of actions (S, A)."""
    shape = (icu.N_STATES, icu.N_ACTIONS, icu.N_STATES)
    cells = np.ravel_multi_index((logs.observation, logs.action, logs.next_observation), shape)
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    of_state = _shares(counts.sum(axis=1), np.eye(icu.N_STATES))
    taken = counts.sum(axis=2)
    return _shares(counts, of_state[:, None]), _shares(taken, taken.sum(axis=0) / len(logs))


def _shares(counts: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=-1, keepdims=True)
    return np.where(totals > 0, counts / totals.clip(1), otherwise)
