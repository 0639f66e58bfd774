"""Logged episodes as a source."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from rdf_agents.returns.logged import CWPDIS, Fitted, LoggedReturns, Part
from rdf_agents.sources.base import Problem, Request, Source
from rdf_agents.sources.continuous import continuous_task
from rdf_agents.sources.tabulate import tabulate
from rdf_agents.task import Counts, FiniteTask, Samples, Task
from rdf_agents.task.finite import Grid
from rdf_gym import Trajectories, checks
from rdf_gym.data.arrays import LOTS
from rdf_gym.data.icu import MIN_SUPPORT
from rdf_gym.data.trajectories import PAPER_SPLIT
from rdf_gym.envs.tabular import effective_horizon

PSEUDOCOUNT = 0.01
# With fewer patients, all of them train the model, and nothing is estimated.
MIN_PATIENTS = 12
# For training, validation and test: the samples of an action at which half of its apparent advantage is
# believed, and the traces. Noise harms a search most, and bias harms a report most.
CAUTION, TRACES = (50.0, 1.0, 1.0), ((0.0,), (0.4,), (0.8, 0.9, 0.95, 1.0))
OPTIONS = ("split", "min_support", "pseudocount", "trace", "guard")


class NoSimulator(gym.Env):
    """Carries the spaces for Stable-Baselines3, which insists on an environment."""

    def __init__(self, logs: Trajectories) -> None:
        self.observation_space, self.action_space = logs.observation_space, logs.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        return np.zeros(self.observation_space.shape or (), self.observation_space.dtype), {}

    def step(self, action: Any) -> Any:
        raise RuntimeError("The agent learns from logs, which cannot be stepped. Use RangeEvalCallback.")


class Logs(Source):
    """The options are ``split``, ``min_support``, ``pseudocount``, ``trace`` and ``guard``.

    :param env: what callbacks may step, if the logs come with an environment.
    """

    def __init__(self, logs: Trajectories, env: gym.Env | None = None) -> None:
        self.logs, self.env = logs, env or NoSimulator(logs)
        self.observation_space, self.action_space = logs.observation_space, logs.action_space
        self.n_bases = logs.reward_bases.shape[1]

    def declared(self, name: str, default: Any = None) -> Any:
        value = getattr(self.logs, name, None)
        return default if value is None else value

    def estimators(self, finite: bool) -> tuple[str, ...]:
        return ("fitted", "cwpdis") if finite else ("cwpdis",)

    def problem(self, request: Request) -> Problem:
        options = request.options
        for option in options.keys() - OPTIONS:
            raise ValueError(f"estimator_kwargs has {option!r}; with logs it takes {', '.join(OPTIONS)}.")
        if request.gamma == 1 and not self.logs.terminated.any():
            raise ValueError(
                "gamma is 1, and no logged episode terminates, so returns are unbounded. Pass gamma < 1."
            )
        traces = (
            TRACES
            if "trace" not in options
            else [(checks.check_number("trace", options["trace"], 0, 1),)] * 3
        )
        self.sampled = samples = self._samples(request.finite)
        roles = _roles(self.logs, split_of(options), request.seed)

        def part(role: int) -> Part:
            rows = roles == role
            patients = np.unique(self.logs.patient[rows], return_inverse=True)[1]
            return Part(Samples(*(column[rows] for column in samples)), patients)

        training = part(0) if (roles == 0).any() else Part(samples, self.logs.patient)
        task, data = self._task(request, training.samples)

        def estimator(role: int) -> Any:
            if role and not (roles == role).any():
                return None
            logged, planned = part(role) if role else training, request.task or task
            if request.estimator == "cwpdis" or not request.finite:
                return CWPDIS(planned, logged)
            assert isinstance(planned, FiniteTask)
            return Fitted(planned, logged, CAUTION[role], traces[role])

        guard = options.get("guard", request.estimator != "cwpdis")
        parts = [partial(estimator, role) for role in range(3)]
        return Problem(task, data, LoggedReturns(parts[0], parts[1], parts[2], guard, self.logs.synthetic))

    def _task(self, request: Request, samples: Samples) -> tuple[Task, Counts | Samples]:
        if not request.finite:
            longest = max(int(samples.step.max()) + 1, min(effective_horizon(request.gamma), 1000))
            return continuous_task(self, request.gamma, samples, longest), samples
        support = checks.check_number("min_support", request.options.get("min_support", MIN_SUPPORT), 0, 1)
        declared = self.logs.action_mask
        task, counts, _ = tabulate(
            self, request.gamma, samples, None if declared is None else dict(enumerate(declared)), support
        )
        return task, counts._replace(
            pseudocount=checks.check_number("pseudocount", request.options.get("pseudocount", PSEUDOCOUNT))
        )

    def _samples(self, finite: bool) -> Samples:
        logs, grid = self.logs, Grid.of(self.observation_space)

        def encode(observations: np.ndarray) -> np.ndarray:
            return (
                grid.codes(observations)
                if finite and grid
                else observations.reshape(len(logs), -1).astype(np.float64)
            )

        actions = self.encode_actions(logs.action)
        return Samples(
            encode(logs.observation),
            actions,
            logs.reward_bases,
            encode(logs.next_observation),
            logs.terminated,
            logs.step,
        )


def split_of(options: dict[str, Any]) -> tuple[float, ...]:
    """The checked relative sizes of the training, validation and test parts."""
    split = options.get("split", PAPER_SPLIT)
    shares = checks.finite_array("split", split)
    if shares.shape != (3,) or shares.min() < 0 or not shares[0]:
        raise ValueError(
            f"split is {split!r}; pass the relative sizes of the training, validation and test parts."
        )
    return tuple(shares.tolist())


def _roles(logs: Trajectories, shares: tuple[float, ...], seed: int) -> np.ndarray:
    """0, 1 or 2 for each step (N,): training, validation or test.

    A role depends on the patient's identifier alone, so whoever trained a model is kept out of the test
    part of a subgroup, a filtered table or a later export.
    """
    if logs.n_patients < MIN_PATIENTS:
        return np.zeros(len(logs), int)
    places = (logs.lot / LOTS + np.random.default_rng(seed).random()) % 1
    return (np.cumsum(shares)[:2] / sum(shares)).searchsorted(places, "right")
