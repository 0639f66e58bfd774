"""The protocol that every return estimator follows, and the result that users see."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from rdf_agents.effort import Effort
from rdf_agents.preferences import Points
from rdf_agents.task.plan import Plan


class Diagnostics(NamedTuple):
    """How well logs support an estimate."""

    patients: int
    # How many patients of equal weight would say as much.
    effective_patients: float
    # Of the importance weights, which should average 1.
    mean_weight: float
    # How far the weights shift the patients' first rewards, in standard deviations.
    patient_mix: float
    # The share of the policy's discounted decisions for which the logs have no data.
    unsupported: float


@dataclass(eq=False)
class Evaluation:
    """The true discounted returns of the deployed policies, in the units of the reward.

    From logs they are estimates on held-out patients, and NaN where the logs cannot support one.
    """

    # (W, K) and (W,)
    preferences: np.ndarray
    returns: np.ndarray
    # The mean over the preferences, and the return at the learning preference.
    j_avg: float
    j_learning: float
    # (W,), the best return that any policy has, where the true problem is known.
    optimum: np.ndarray | None = None
    # The mean of the returns scaled so that 0 is the random policy and 1 the optimum, where that is known.
    j_scaled: float | None = None
    # From logs: j_avg less that of the logged behaviour, and its 95% interval. None if there is no estimate.
    gain: float | None = None
    gain_interval: tuple[float, float] | None = None
    # From logs: whether the diagnostics pass and the interval excludes zero. The note says why not.
    reliable: bool | None = None
    note: str = ""
    diagnostics: Diagnostics | None = None
    synthetic: bool = False

    def __str__(self) -> str:
        lines = [] if np.isnan(self.j_avg) else [f"j_avg {self.j_avg:.6g}, j_learning {self.j_learning:.6g}"]
        if self.j_scaled is not None:
            lines.append(f"scaled {self.j_scaled:.4f} (0 is the random policy, 1 the optimum)")
        if self.gain_interval is not None:
            low, high = self.gain_interval
            lines.append(
                f"gain over the logged behaviour {self.gain:.4g}, 95% interval {low:.4g} to {high:.4g}"
            )
        if self.diagnostics is not None:
            lines.append(
                ", ".join(
                    f"{name.replace('_', ' ')} {value:.4g}"
                    for name, value in self.diagnostics._asdict().items()
                )
            )
        return "\n".join(filter(None, [*lines, self.note, "The logs are synthetic." * self.synthetic]))


class Returns(ABC):
    """``weights`` (W, K) are always the preferences that the plan was made for."""

    # Whether scores can flatter, so that a model must also beat the MLE on other data.
    guarded = False

    def effort(self) -> Effort:
        return Effort()

    @abstractmethod
    def estimate(self, plan: Plan, weights: np.ndarray) -> Tensor:
        """The returns (C, W) of a soft plan, with an unbiased gradient."""

    @abstractmethod
    def score(self, plan: Plan, weights: np.ndarray) -> np.ndarray:
        """The returns (C, W) of a deployed plan. The same plan always gets the same score."""

    @abstractmethod
    def scales(self, weights: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """How much (W,) is at stake at each preference, given the MLE's returns ``fitted`` (W,)."""

    @abstractmethod
    def observations(self) -> np.ndarray:
        """Some encoded observations (N, ...) at which decisions are made."""

    def ceiling(self, weights: np.ndarray) -> np.ndarray:
        """Scores (W,) that no plan can beat."""
        return np.full(len(weights), np.inf)

    def margin(self, plan: Plan, weights: np.ndarray, mass: np.ndarray) -> float:
        """If ``guarded``, a lower confidence bound on what the second of two models gains."""
        raise NotImplementedError

    def report(self, plan: Plan, weights: np.ndarray, mass: np.ndarray) -> Evaluation:
        """The evaluation of one model. The first of the ``weights`` is the learning preference."""
        return summarise(self.score(plan, weights)[0], Points(weights, mass))


def summarise(returns: np.ndarray, points: Points) -> Evaluation:
    """From returns (1 + W,) at the learning preference and then at the others."""
    return Evaluation(points.weights[1:], returns[1:], float(returns @ points.mass), float(returns[0]))
