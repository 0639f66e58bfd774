"""What every off-policy estimator gives for one part of the logs."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from torch import Tensor

from rdf_agents.effort import Effort
from rdf_agents.returns.base import Diagnostics
from rdf_agents.task import Samples, Task
from rdf_agents.task.plan import Plan


class Part(NamedTuple):
    """Whole episodes in order. With finitely many states, observations are positions in the grid."""

    samples: Samples
    # (N,), numbered from 0.
    patient: np.ndarray

    @property
    def patients(self) -> int:
        return int(self.patient.max()) + 1

    @property
    def episode(self) -> np.ndarray:
        return np.cumsum(self.samples.step == 0) - 1


class Contrast(NamedTuple):
    """The mean gain of a plan over a baseline, its standard error and its 95% interval."""

    gain: float
    error: float
    interval: tuple[float, float]
    diagnostics: Diagnostics


class Estimator(ABC):
    effort = Effort()

    def __init__(self, task: Task, part: Part) -> None:
        self.task, self.part = task, part

    @abstractmethod
    def returns(self, plan: Plan, weights: np.ndarray, soft: bool) -> Tensor:
        """The estimates (C, W), differentiable for a soft plan."""

    @abstractmethod
    def behaviour(self) -> np.ndarray:
        """The return (K,) of the logged behaviour in each basis."""

    @abstractmethod
    def contrast(self, plan: Plan, weights: np.ndarray, mass: np.ndarray) -> Contrast:
        """The last model of a deployed plan against the first, or against the behaviour if it is alone."""

    def diagnose(
        self, used: np.ndarray, usual: np.ndarray, mean_weight: float, unsupported: float
    ) -> Diagnostics:
        """``used`` and ``usual`` (N,) say how much each step counts for the policy and the baseline."""
        samples, episode = self.part.samples, self.part.episode
        of_patient = np.bincount(self.part.patient, used)
        admitted = samples.bases[samples.step == 0]
        spread = admitted.std(axis=0)
        shift = (used / max(used.sum(), 1e-300) - usual / usual.sum()) @ admitted[episode]
        return Diagnostics(
            patients=self.part.patients,
            effective_patients=float(of_patient.sum() ** 2 / max(of_patient @ of_patient, 1e-300)),
            mean_weight=mean_weight,
            patient_mix=float(np.abs(shift / np.where(spread > 1e-12, spread, np.inf)).max()),
            unsupported=unsupported,
        )
