"""The options of an agent."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rdf_agents.preferences import MAX_PREFERENCES
from rdf_agents.training.search import SEARCHES
from rdf_gym.checks import check_count, check_number


@dataclass
class Settings:
    """Keywords of ``MLE``, ``DF`` and ``RDF``. None means what suits the model and the environment.

    :param preference: the learning preference.
    :param deployment: the preferences to prepare for: ``(low, high)``, ``"simplex"`` or ``Preferences``.
    :param delta: RDF keeps its return at the learning preference above ``J - (1 - delta) |J|``, where J
        is the best that it has found there. None drops the constraint.
    :param gamma: the discount; the environment's, or else 0.99.
    :param objective: ``"return"``; ``"bellman"``, the policy's Bellman error of the paper's equation 2; or
        ``"model-bellman"``, the model's of Theorem 1. RDF's constraint stays on the return.
    :param multiplier: a fixed Lagrange multiplier, in place of dual ascent.
    :param learning_rate: a number, or a function of the share of a descent that remains.
    :param temperature: the first and the last, as multiples of the typical gap between actions.
    :param likelihood: the weight of the likelihood term; 0 gives the paper's objectives.
    :param search: ``"gradient"``, ``"grid"`` (one or two parameters) or ``"population"``; by default
        the gradient, unless the rewards have steps and the model is small.
    :param n_chains: how many models train side by side, or make up a population.
    :param n_preferences: on how many deployment preferences a model is scored.
    :param estimator: how true returns are estimated.
    :param reward_bases: a function of ``(observation, action, next_observation, reward)`` that gives them.
    :param max_env_steps: a cap on simulator steps in training.
    """

    preference: Any = None
    deployment: Any = None
    delta: float | None = 0.95
    gamma: float | None = None
    objective: str = "return"
    multiplier: float | None = None
    learning_rate: float | Callable[[float], float] | None = None
    temperature: tuple[float, float] = (0.5, 0.02)
    likelihood: float | None = None
    search: str | None = None
    n_chains: int | None = None
    n_preferences: int | None = None
    estimator: str | None = None
    reward_bases: Callable[..., Any] | None = None
    max_env_steps: int | None = None
    model_kwargs: dict[str, Any] = field(default_factory=dict)
    planner_kwargs: dict[str, Any] = field(default_factory=dict)
    estimator_kwargs: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, high in (("delta", 1), ("gamma", 1), ("multiplier", 1e9), ("likelihood", 1e9)):
            self._check(name, check_number, 0, high)
        for name, high in (("n_chains", 1024), ("n_preferences", MAX_PREFERENCES), ("max_env_steps", 10**15)):
            self._check(name, check_count, 1, high)
        if not callable(self.learning_rate):
            self._check("learning_rate", check_number, 0, 1e9)
        if not isinstance(self.temperature, tuple | list) or len(self.temperature) != 2:
            raise ValueError(
                f"temperature is {self.temperature!r}; pass the first and the last, as in (0.5, 0.02)."
            )
        first, last = (check_number("temperature", value, 1e-6, 1e6) for value in self.temperature)
        self.temperature = first, last
        if self.objective not in ("return", "bellman", "model-bellman"):
            raise ValueError(f"objective is {self.objective!r}; pass 'return', 'bellman' or 'model-bellman'.")
        if self.search not in (None, *SEARCHES):
            raise ValueError(f"search is {self.search!r}; pass {', '.join(map(repr, SEARCHES))} or None.")
        if self.reward_bases is not None and not callable(self.reward_bases):
            raise ValueError("reward_bases must be a function. For arrays, use rdf_gym.TabularEnv.")
        for name in ("model_kwargs", "planner_kwargs", "estimator_kwargs"):
            setattr(self, name, dict(getattr(self, name) or {}))

    def _check(self, name: str, check: Callable[..., Any], low: float, high: float) -> None:
        if getattr(self, name) is not None:
            setattr(self, name, check(name, getattr(self, name), low, high))
