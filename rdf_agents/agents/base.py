"""An agent before and after training: what it was given, and what it can do with its model."""

import copy
import dataclasses
import math
import re
from typing import Any, Self

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import ArrayLike
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from rdf_agents.agents import catalogue
from rdf_agents.agents.envs import as_source, as_vec_env
from rdf_agents.agents.model_env import model_env
from rdf_agents.agents.policy import Policy
from rdf_agents.agents.settings import Settings
from rdf_agents.models import FiniteModel, Model
from rdf_agents.models.module import is_module, own_module
from rdf_agents.planners import Planner
from rdf_agents.planners.base import Memory
from rdf_agents.preferences import Points, Preferences, weight_rows
from rdf_agents.sources import Logs, Problem, Request, Source
from rdf_agents.sources.continuous import declares_steps
from rdf_agents.sources.logs import split_of
from rdf_agents.task import Task
from rdf_agents.task.plan import Plan
from rdf_agents.training import Archive, Candidate
from rdf_gym.checks import check_count, check_number, preference_weights


class ModelAgent(BaseAlgorithm):
    """:param model: a name such as ``"linear"``, or your own ``nn.Module``: a class, or an instance to copy.
    :param env: an environment, its id, or ``Trajectories``.
    :param planner: a name such as ``"lqr"``, or your own class; by default the one that suits.
    :param settings: see ``Settings``.
    """

    def __init__(
        self,
        model: Any,
        env: Any,
        planner: Any = None,
        *,
        tensorboard_log: Any = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "cpu",
        **settings: Any,
    ) -> None:
        self.settings = Settings(**settings)
        log = None if tensorboard_log is None else str(tensorboard_log)
        super().__init__(Policy, None, 0.0, tensorboard_log=log, verbose=verbose, device=device)  # type: ignore[arg-type]
        self.set_random_seed(seed)
        self.model_spec = copy.deepcopy(model) if is_module(model) else model
        self.planner_spec, self._planner_named = planner, planner is not None
        self.finite = issubclass(catalogue.model_class(model), FiniteModel)
        self.archive: Archive | None = None
        self._planner: Planner | None = None
        self._policy: Policy | None = None
        self._memory: Memory = {}
        self._source: Source | None = None
        self._problem: Problem | None = None
        # It fixes the data and the split of the logs, so that resuming never trains on the test part.
        self._data_seed = int(self._rng.integers(2**30))
        # How the logs that trained the model were split; None if none did.
        self._split: tuple[float, ...] | None = None
        if env is not None:
            self.set_env(env)

    def set_random_seed(self, seed: int | None = None) -> None:
        """The agent owns its generator, and leaves the global ones alone."""
        self.seed = None if seed is None else check_count("seed", seed, 0)
        self._rng = np.random.default_rng(seed)

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        settings = self.settings
        source = self._checked(as_source(env, settings.reward_bases))
        spaces = source.observation_space, source.action_space
        steps = declares_steps(source)
        self.planner_spec = catalogue.pair(self.model_spec, self.planner_spec, *spaces, steps)
        catalogue.check_model(self.model_spec, settings.model_kwargs, settings.search, *spaces)
        planner = catalogue.planner_class(self.planner_spec)
        catalogue.check_options("planner_kwargs", planner, settings.planner_kwargs)
        planner.check(**settings.planner_kwargs)
        offered = source.estimators(self.finite)
        if settings.estimator not in (None, *offered):
            raise ValueError(
                f"estimator is {settings.estimator!r}; here, pass {' or '.join(map(repr, offered))}."
            )
        defaults = {
            "preference": np.full(source.n_bases, 1 / source.n_bases),
            "deployment": "simplex",
            "gamma": 0.99,
        }
        for name, default in defaults.items():
            if getattr(settings, name) is None:
                setattr(settings, name, source.declared(name, default))
        self._resolve(source.n_bases)
        self.observation_space, self.action_space, self.n_envs = (
            source.observation_space,
            source.action_space,
            1,
        )
        self._source, self._problem, self._last_obs = source, None, None
        self.env: VecEnv | None = as_vec_env(source, self.preference)

    @property
    def model(self) -> Model:
        """The learned model: print it, or call its ``table`` or ``plot``."""
        return self.planner.model

    @property
    def planner(self) -> Planner:
        if self._planner is None:
            name = type(self).__name__
            raise RuntimeError(
                f"The agent has no model yet. Call learn(), or use what {name}.load(path) returns."
            )
        return self._planner

    @property
    def task(self) -> Task:
        return self.model.task

    @property
    def policy(self) -> Policy:  # type: ignore[override]
        """The policy at the learning preference."""
        if self._policy is None:
            self._policy = self.plan(self.preference)
        return self._policy

    @property
    def tradeoff(self) -> list[Candidate]:
        """The models met in training that no other beats on both ``j_learning`` and ``j_avg``."""
        return [] if self.archive is None else list(self.archive.front)

    @property
    def env_steps(self) -> int:
        """The simulator steps that training has taken."""
        return self._problem.simulator.steps if self._problem and self._problem.simulator else 0

    def select(self, candidate: Candidate) -> None:
        """Deploy another model from ``tradeoff``."""
        if not isinstance(candidate, Candidate):
            raise TypeError(f"candidate is {candidate!r}; pass one such as agent.tradeoff[0].")
        self.model.assign(candidate.theta)
        self.planner.recall(candidate.memory)
        self._memory, self._policy = candidate.memory, None

    def plan(self, preference: ArrayLike, from_scratch: bool = False) -> Policy:
        """The policy for any preference, with no environment or data.

        :param from_scratch: leave aside the network that ``dqn`` has, and train one for this preference.
        """
        weights = preference_weights(preference, len(self.task.reward_names))
        if from_scratch:
            return Policy(
                self.task, self._new_planner(self.model).plan(self.model.current(), weights[None]), weights
            )
        return Policy(self.task, self._plan(weights[None]), weights)

    def replan(self, seed: int | None = None) -> Self:
        """Discard the network that ``dqn`` has, and train a new one from the model alone.

        :param seed: that of the new network; by default a new one is drawn.
        """
        self._planner, self._memory, self._policy = self._new_planner(self.model), {}, None
        self._planner.seed = int(self._rng.integers(2**30)) if seed is None else check_count("seed", seed, 0)
        self._plan(self.preference[None])
        return self

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Any, None]:
        """The action at the learning preference."""
        return self.policy.predict(observation)

    def as_env(self, preference: ArrayLike | None = None, **options: Any) -> gym.Env:
        """The learned model as an environment, in which any trainer can plan."""
        return model_env(self.model, self.preference if preference is None else preference, **options)

    def _setup_model(self) -> None:
        """Nothing: the size of a model can depend on the data, which ``learn`` gathers."""

    def _resolve(self, n_bases: int) -> None:
        """Check the goal against the number of bases."""
        settings = self.settings
        self.preference = preference_weights(settings.preference, n_bases)
        self.deployment = Preferences.parse(settings.deployment, n_bases)
        self.gamma, self.delta = check_number("gamma", settings.gamma, 0, 1), settings.delta
        self.settings = dataclasses.replace(settings, preference=self.preference, deployment=self.deployment)

    def _checked(self, source: Source) -> Source:
        if self._planner is not None:
            task = self.task
            found = source.observation_space, source.action_space, source.n_bases
            wanted = task.observation_space, task.action_space, len(task.reward_names)
            if [(space.shape, getattr(space, "n", 0)) for space in found[:2]] != [
                (space.shape, getattr(space, "n", 0)) for space in wanted[:2]
            ] or found[2] != wanted[2]:
                raise ValueError(f"env has the spaces and number of bases {found}; the model needs {wanted}.")
            for name in ("reward_names", "action_names", "state_names", "observation_names"):
                strict = isinstance(source, Logs) and name != "reward_names"
                _check_names(name, getattr(task, name, ()), tuple(source.declared(name, ())), strict)
        return source

    def _own_problem(self) -> Problem:
        if self._source is None:
            raise RuntimeError(
                "The agent has no environment. Pass env= to load or evaluate, or call set_env."
            )
        if self._problem is None:
            settings, task = self.settings, self.task if self._planner else None
            if isinstance(self._source, Logs) and self._split not in (
                None,
                split_of(settings.estimator_kwargs),
            ):
                raise ValueError(
                    f"The model was trained with split={self._split}. Another would put its patients among "
                    "those of the test; pass that one in estimator_kwargs."
                )
            options = settings.estimator, settings.estimator_kwargs, settings.max_env_steps or math.inf
            self._problem = self._source.problem(
                Request(self.finite, self.gamma, *options, self._data_seed, task)
            )
        return self._problem

    def _points(self, preferences: Any = None, count: int | None = None) -> Points:
        """The learning preference, with no mass, and then the others."""
        if preferences is None:
            preferences = self.deployment
        elif not isinstance(preferences, Preferences):
            preferences = Preferences(samples=weight_rows(preferences, len(self.preference)))
        weights, mass = Preferences.parse(preferences, len(self.preference)).points(
            self.settings.n_preferences or count
        )
        return Points(np.vstack([self.preference, weights]), np.append(0, mass))

    def _plan(self, weights: np.ndarray) -> Plan:
        """The deployed policies for preferences (W, K). A planner that learns does so once, for the range."""
        planner, thetas = self.planner, self.model.current()
        planner.recall(self._memory)
        if planner.learns and not planner.memory(theta := thetas[0].numpy(force=True)):
            planner.plan(thetas, self._points().weights)
            self._memory = planner.memory(theta)
        return planner.plan(thetas, weights)

    def _new_model(self, task: Task) -> Model:
        spec, options = self.model_spec, self.settings.model_kwargs
        if is_module(spec):
            options = {
                "module": own_module(
                    spec, options, task.observation_space, task.action_space, self._data_seed
                )
            }
        return catalogue.model_class(spec)(task, **options).to(self.device)

    def _new_planner(self, model: Model) -> Planner:
        planner = catalogue.planner_class(self.planner_spec)(model, **self.settings.planner_kwargs)
        planner.seed = self._data_seed
        return planner


def _check_names(name: str, own: tuple[str, ...], other: tuple[str, ...], strict: bool) -> None:
    """Each number must mean the same to the model and to a source. ``strict`` allows no synonyms."""
    if any(label in own and own.index(label) != other.index(label) for label in set(other)):
        raise ValueError(f"env has {name} in another order than the model; pass {name}={list(own)}.")
    named = all(names and not re.fullmatch(r"(state|action|feature) 0", names[0]) for names in (own, other))
    if strict and named and not set(other) <= set(own):
        raise ValueError(
            f"The logs have other {name} than the model's, {list(own[: len(other)])}. Read them with "
            "the same columns and bins, or declare those names if they mean the same."
        )
