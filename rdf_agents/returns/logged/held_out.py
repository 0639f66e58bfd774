"""Train on one part of the logs, choose on a second, and report from a third."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from torch import Tensor

from rdf_agents.effort import Effort
from rdf_agents.preferences import Points
from rdf_agents.returns.base import Diagnostics, Evaluation, Returns, summarise
from rdf_agents.returns.logged.estimator import Estimator
from rdf_agents.task import FiniteTask
from rdf_agents.task.plan import Plan

# A model replaces the MLE if it beats it by so many standard errors on the validation logs.
CLEARLY = 1.645
# Past the first limit of each pair an estimate is not reliable, and past the second there is none.
PATIENTS, UNSUPPORTED = (30, 5), (0.1, 0.4)
MAX_MIX, MAX_WEIGHT_ERROR = 0.25, 2.0
Lazy = Callable[[], Estimator | None]


class LoggedReturns(Returns):
    """Each part is built when first needed, and is None if it has no patient.

    :param guarded: keep the MLE unless the validation part shows that another model is better.
    """

    def __init__(self, training: Lazy, validation: Lazy, test: Lazy, guarded: bool, synthetic: bool) -> None:
        self._parts, self.guarded, self.synthetic = (training, validation, test), guarded, synthetic

    @cached_property
    def training(self) -> Estimator:
        estimator = self._parts[0]()
        assert estimator is not None
        return estimator

    @cached_property
    def validation(self) -> Estimator | None:
        return self._parts[1]()

    @cached_property
    def test(self) -> Estimator | None:
        return self._parts[2]()

    def effort(self) -> Effort:
        return self.training.effort

    def estimate(self, plan: Plan, weights: np.ndarray) -> Tensor:
        return self.training.returns(plan, weights, True)

    def score(self, plan: Plan, weights: np.ndarray) -> np.ndarray:
        return self.training.returns(plan, weights, False).numpy(force=True)

    def scales(self, weights: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        part = self.training.part
        paid = part.samples.bases * self.training.task.gamma ** part.samples.step[:, None]
        totals = np.stack([np.bincount(part.episode, basis) for basis in paid.T], -1)
        # Treatment moves returns by a small part of how much they differ between patients.
        return 0.1 * weights @ totals.std(0)

    def observations(self) -> np.ndarray:
        task, seen = self.training.task, self.training.part.samples.observation
        seen = seen[:: 1 + len(seen) // 300]
        return task.states_at(seen) if isinstance(task, FiniteTask) else seen

    def margin(self, plan: Plan, weights: np.ndarray, mass: np.ndarray) -> float:
        if self.validation is None:
            return -np.inf
        contrast = self.validation.contrast(plan, weights, mass)
        return -np.inf if _lack(contrast.diagnostics, 1) else contrast.gain - CLEARLY * contrast.error

    def report(self, plan: Plan, weights: np.ndarray, mass: np.ndarray) -> Evaluation:
        evaluation = summarise(np.full(len(mass), np.nan), Points(weights, mass))
        contrast = self.test and self.test.contrast(plan, weights, mass)
        lack = (
            _lack(contrast.diagnostics, 1) if contrast else "the logs have too few patients to hold any out"
        )
        if self.test and contrast and not lack:
            returns = self.test.returns(plan, weights, False).numpy(force=True)[0]
            evaluation = summarise(returns, Points(weights, mass))
            evaluation.gain, evaluation.gain_interval = contrast.gain, contrast.interval
            doubt = _lack(contrast.diagnostics, 0) or _imbalance(contrast.diagnostics)
            if not doubt and contrast.interval[0] <= 0 <= contrast.interval[1]:
                doubt = "the interval holds zero"
            evaluation.note = (
                f"Not reliable: {doubt}."
                if doubt
                else "Reliable, unless something unrecorded guided treatment."
            )
            evaluation.reliable = not doubt
        else:
            evaluation.note, evaluation.reliable = f"No estimate: {lack}.", False
        evaluation.diagnostics, evaluation.synthetic = (
            contrast.diagnostics if contrast else None,
            self.synthetic,
        )
        return evaluation

    def training_gain(self, plan: Plan, weights: np.ndarray, mass: np.ndarray) -> float:
        """The gain that the training logs show. It flatters any model that was trained on them."""
        return float(mass @ (self.score(plan, weights)[0] - weights @ self.training.behaviour()))


def _lack(diagnostics: Diagnostics, level: int) -> str | None:
    if diagnostics.unsupported > UNSUPPORTED[level]:
        return f"the held-out logs have no like of {diagnostics.unsupported:.0%} of the policy's decisions"
    if diagnostics.effective_patients < PATIENTS[level]:
        return f"it rests on about {diagnostics.effective_patients:.0f} held-out patients"
    return None


def _imbalance(diagnostics: Diagnostics) -> str | None:
    if not 1 / MAX_WEIGHT_ERROR <= diagnostics.mean_weight <= MAX_WEIGHT_ERROR:
        return f"the mean importance weight is {diagnostics.mean_weight:.3g}, and should be 1"
    if diagnostics.patient_mix > MAX_MIX:
        return "the weights favour patients who were better or worse at the start"
    return None
