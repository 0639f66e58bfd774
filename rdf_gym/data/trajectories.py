"""Logged episodes of unequal length."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rdf_gym import checks
from rdf_gym.data import arrays

# Training, validation and test stays in Sharma et al., section 8.1.
PAPER_SPLIT = (2000, 1500, 2439)
_PER_STEP = (
    "step",
    "observation",
    "action",
    "reward_bases",
    "next_observation",
    "terminated",
    "patient",
    "lot",
)


class Subgroup(NamedTuple):
    """The episodes (E,) that belong to a group, and the weights (K,) that suit it."""

    episodes: np.ndarray
    preference: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Trajectories:
    """N logged steps of E episodes, one row a step, sorted by episode and then by time.

    Build it with ``from_arrays``, ``from_table``, ``from_mimic`` or ``from_minari``. An episode whose
    last step is not ``terminated`` was censored: the record ends, but the process goes on.

    ``episode`` (N,) runs from 0 to E - 1 and ``step`` (N,) from 0 within each episode. ``patient`` (N,)
    holds codes in place of identifiers, and ``lot`` (N,) a coarse hash of each, by which agents split the
    logs. ``reward_bases`` is (N, K), ``preference`` (K,) and ``action_mask`` (S, A).
    """

    episode: np.ndarray
    step: np.ndarray
    observation: np.ndarray
    action: np.ndarray
    reward_bases: np.ndarray
    next_observation: np.ndarray
    terminated: np.ndarray
    patient: np.ndarray
    lot: np.ndarray
    observation_space: gym.spaces.Discrete | gym.spaces.Box
    action_space: gym.spaces.Discrete
    reward_names: tuple[str, ...]
    state_names: tuple[str, ...] | None = None
    observation_names: tuple[str, ...] | None = None
    action_names: tuple[str, ...] | None = None
    gamma: float | None = None
    preference: np.ndarray | None = None
    deployment: Any = None
    action_mask: np.ndarray | None = None
    synthetic: bool = False
    subgroups: Mapping[str, Subgroup] = field(default_factory=dict)

    @classmethod
    def from_arrays(
        cls,
        episode: ArrayLike,
        observation: ArrayLike,
        action: ArrayLike,
        reward_bases: ArrayLike,
        next_observation: ArrayLike,
        terminated: ArrayLike,
        *,
        observation_space: gym.Space,
        action_space: gym.Space,
        patient: ArrayLike | None = None,
        subgroups: Mapping[str, tuple[ArrayLike, ArrayLike]] | None = None,
        **declared: Any,
    ) -> "Trajectories":
        """Copy N steps. Episodes may be interleaved, but each one's rows must be in order of time.

        :param episode: (N,) numbers or text that tell episodes apart.
        :param reward_bases: (N, K), or (N,) for one basis.
        :param terminated: (N,), true only where nothing can follow. A time-out is false.
        :param patient: (N,) who the episode belongs to. By default each episode is its own patient.
        :param subgroups: ``{name: (flags (N,), preference)}``. An episode's first flag decides.
        :param declared: any of the arguments of ``declare``.
        """
        columns, order = arrays.checked_steps(
            (episode, patient),
            (observation, next_observation, observation_space),
            (action, action_space),
            reward_bases,
            terminated,
        )
        n_bases, first_rows = columns["reward_bases"].shape[1], order[columns["step"] == 0]
        groups = {
            name: Subgroup(
                arrays.flags(f"subgroups[{name!r}]", flags, len(order))[first_rows],
                checks.preference_weights(preference, n_bases),
            )
            for name, (flags, preference) in (subgroups or {}).items()
        }
        names = checks.check_names("reward_names", None, n_bases, "basis")
        return cls(**columns, reward_names=names, subgroups=groups).declare(**declared)

    @classmethod
    def from_table(cls, source: Any, **options: Any) -> "Trajectories":
        """Read a DataFrame, or a CSV or Parquet file, with one row a step.

        ``options`` are the fields of ``TableLayout``, which name the columns, and the arguments of
        ``declare``. A file from ``to_parquet`` or ``extract_mimic`` needs none.
        """
        from rdf_gym.data.reading import read_table

        return read_table(source, options)

    @classmethod
    def from_mimic(cls, path: str | PathLike, **options: Any) -> "Trajectories":
        """The hypotension cohort, from a MIMIC-IV folder or from a table that ``extract_mimic`` wrote.

        With a folder, ``options`` go to ``extract_mimic``. Each step pairs the state of one hour with
        the action and the state of the next. ``subgroups`` holds "coma" and "acute hypotension".
        """
        from rdf_gym.data.cohort import load_cohort

        return load_cohort(path, options)

    @classmethod
    def from_minari(cls, dataset: Any, **declared: Any) -> "Trajectories":
        """Read a Minari dataset, or the id of a local one. ``declared`` goes to ``declare``."""
        from rdf_gym.data.minari_episodes import read_minari

        return read_minari(dataset).declare(**declared)

    def to_parquet(self, path: str | PathLike) -> None:
        """Write a file that ``from_table`` reads back whole. A failure leaves an older file as it was."""
        from rdf_gym.data.parquet import write_parquet

        write_parquet(self, path)

    def declare(
        self,
        *,
        reward_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        observation_names: Sequence[str] | None = None,
        action_names: Sequence[str] | None = None,
        gamma: float | None = None,
        preference: ArrayLike | None = None,
        deployment: Any = None,
        action_mask: ArrayLike | None = None,
        synthetic: bool | None = None,
    ) -> "Trajectories":
        """The same steps with labels, or with the defaults that an environment would give an agent."""
        n_bases, n_actions = self.reward_bases.shape[1], int(self.action_space.n)
        n_states = int(getattr(self.observation_space, "n", 0))
        if not n_states and (state_names is not None or action_mask is not None):
            raise ValueError("state_names and action_mask need discrete observations; these are a Box.")
        labels = {
            "reward_names": (reward_names, n_bases),
            "state_names": (state_names, n_states),
            "observation_names": (observation_names, self.observation[0].size),
            "action_names": (action_names, n_actions),
        }
        changes: dict[str, Any] = {
            name: checks.check_names(name, names, count, "")
            for name, (names, count) in labels.items()
            if names is not None
        }
        if gamma is not None:
            changes["gamma"] = checks.check_number("gamma", gamma, 0, 1)
        if preference is not None:
            changes["preference"] = checks.preference_weights(preference, n_bases)
        if deployment is not None:
            changes["deployment"] = tuple(deployment) if isinstance(deployment, list) else deployment
        if action_mask is not None:
            changes["action_mask"] = checks.check_mask(action_mask, n_states, n_actions)
        if synthetic is not None:
            changes["synthetic"] = bool(synthetic)
        return replace(self, **changes)

    @property
    def n_episodes(self) -> int:
        return int(self.episode[-1]) + 1

    @property
    def n_patients(self) -> int:
        return len(np.unique(self.patient[self.step == 0]))

    def select(self, episode_mask: ArrayLike) -> "Trajectories":
        """The episodes where ``episode_mask`` (E,) is true, numbered anew. Patients keep their codes."""
        chosen = arrays.flags("episode_mask", episode_mask, self.n_episodes)
        if not chosen.any():
            raise ValueError("episode_mask selects no episode; select at least one.")
        rows = chosen[self.episode]
        columns = {name: getattr(self, name).compress(rows, axis=0) for name in _PER_STEP}
        groups = {name: Subgroup(held[chosen], weights) for name, (held, weights) in self.subgroups.items()}
        return replace(self, episode=np.cumsum(columns["step"] == 0) - 1, subgroups=groups, **columns)

    def subgroup(self, name: str) -> "Trajectories":
        """The episodes of one of ``subgroups``, declaring that group's preference."""
        if name not in self.subgroups:
            raise ValueError(f"subgroup is {name!r}; these logs have {list(self.subgroups) or 'none'}.")
        episodes, preference = self.subgroups[name]
        if not episodes.any():
            raise ValueError(f"None of these {self.n_episodes:,} episodes is in the subgroup {name!r}.")
        return replace(self.select(episodes), preference=preference)

    def split(
        self, proportions: Sequence[float] = PAPER_SPLIT, seed: int | np.random.Generator | None = 0
    ) -> tuple["Trajectories", ...]:
        """Deal the patients at random into parts of these relative sizes, at least one patient each."""
        shares = checks.finite_array("proportions", proportions)
        if shares.ndim != 1 or len(shares) < 2 or shares.min() <= 0:
            raise ValueError(f"proportions is {proportions!r}; pass two or more positive numbers.")
        patients, of_episode = np.unique(self.patient[self.step == 0], return_inverse=True)
        count, n_parts = len(patients), len(shares)
        if count < n_parts:
            raise ValueError(f"Splitting into {n_parts} parts needs as many patients; there are {count}.")
        sizes = np.diff(np.rint(count * np.cumsum(shares) / shares.sum()), prepend=0).astype(int)
        for empty in np.flatnonzero(sizes == 0):
            sizes[sizes.argmax()] -= 1
            sizes[empty] = 1
        part = np.random.default_rng(seed).permutation(np.repeat(np.arange(n_parts), sizes))
        return tuple(self.select(part[of_episode] == index) for index in range(n_parts))

    def __len__(self) -> int:
        return len(self.episode)

    def __repr__(self) -> str:
        counts = f"{len(self):,} steps, {self.n_episodes:,} episodes, {self.n_patients:,} patients"
        return f"Trajectories({'synthetic, ' * self.synthetic}{counts}, bases {list(self.reward_names)})"
