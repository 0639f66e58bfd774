"""Fitted evaluation: the exact return in the frequencies of the logs, corrected for what they miss.

Frequencies take the states for Markov. Where they are not, an action is followed by surprises in later
steps that do not average to zero. Each logged reward is credited with those surprises, as in a
lambda-return. That removes most of the bias without importance weights, whose variance explodes.
"""

from typing import Any

import numpy as np
import torch
from scipy import signal, sparse, stats
from torch import Tensor

from rdf_agents import tabular
from rdf_agents.effort import Effort
from rdf_agents.returns.exact import GRADIENT_TOL, frequencies, group_means, operator_for
from rdf_agents.returns.logged.estimator import Contrast, Estimator, Part
from rdf_agents.task import FiniteTask
from rdf_agents.task.plan import Plan, TablePlan

MAX_GAMMA = 1 - 1e-6
# A longer trace is taken while the gain stays at so many of its standard errors.
CLEAR = 3.3


class Fitted(Estimator):
    """An action logged n times in a state counts as itself with probability ``n / (n + caution)``, and
    otherwise as the logged behaviour. So an action never logged gains nothing.

    :param traces: ascending shares of a surprise to credit one step further back. 0 trusts the states;
        more is safer against hidden state, and noisier. ``contrast`` chooses among them.
    """

    task: FiniteTask
    effort = Effort(updates=400, chains=4, batch=6, pool=21, period=10)

    def __init__(self, task: FiniteTask, part: Part, caution: float, traces: tuple[float, ...]) -> None:
        super().__init__(task, part)
        samples, actions, then = part.samples, task.action_mask.shape[1], part.samples.next_observation
        known, self.state = np.unique(samples.observation, return_inverse=True)
        # Two more states: one for whatever was reached but never left, and the end.
        elsewhere, self.size = len(known), len(known) + 2
        self.successor = known.searchsorted(then).clip(max=elsewhere - 1)
        self.successor[known[self.successor] != then] = elsewhere
        self.successor[samples.terminated] = elsewhere + 1
        self.pair, shape = self.state * actions + samples.action, (self.size, actions)
        self.seen_as = np.append(task.states_at(known), [0, 0])
        self.tried = np.bincount(self.pair, minlength=self.size * actions).reshape(shape).astype(np.float64)
        self.trust = self.tried / (self.tried + caution)
        self.policy = np.where(self.tried.any(1, keepdims=True), self.tried, np.arange(actions) == 0)
        self.policy /= self.policy.sum(1, keepdims=True)
        self.first = self.state[samples.step == 0]
        self.start = np.bincount(self.first, minlength=self.size) / len(self.first)
        self.gamma = min(task.gamma, MAX_GAMMA)
        self.terminal = np.arange(self.size) == elsewhere + 1 if samples.terminated.any() else None
        self.operator = operator_for(self._frequencies(elsewhere * actions))
        self.traces = traces
        self._trace(traces[0])

    def returns(self, plan: Plan, weights: np.ndarray, soft: bool) -> Tensor:
        assert isinstance(plan, TablePlan)
        policy = self._effective(plan.policy[..., self.seen_as, :])
        values = self._values(self._rewards(weights), policy, GRADIENT_TOL if soft else 1e-6)
        return values @ values.new_tensor(self.start)

    def behaviour(self) -> np.ndarray:
        return self._values(np.moveaxis(self.bases, -1, 0), self.policy) @ self.start

    def contrast(self, plan: Plan, weights: np.ndarray, mass: np.ndarray) -> Contrast:
        """The bias grows with the gain, so a clear gain takes a longer trace. ``returns`` keeps it."""
        found: list[Contrast] = []
        for trace in self.traces:
            self._trace(trace)
            contrast = self._contrast(plan, weights, mass)
            if found and CLEAR * contrast.error > abs(found[0].gain):
                break
            found.append(contrast)
        self._trace(self.traces[len(found) - 1])
        return found[-1]

    def _contrast(self, plan: Plan, weights: np.ndarray, mass: np.ndarray) -> Contrast:
        """The error is that of resampling whole patients, to first order, with the frequencies taken anew."""
        assert isinstance(plan, TablePlan)
        policies = plan.policy.numpy(force=True)[:, mass > 0][..., self.seen_as, :]
        weights, mass = weights[mass > 0], mass[mass > 0]
        value, influence, flow, errors = self._linearise(policies[-1], self.trust, weights, mass)
        base, trust = (policies[0], self.trust) if len(policies) > 1 else (self.policy[None], 0 * self.trust)
        base_value, base_influence, base_flow, _ = self._linearise(base, trust, weights, mass)

        patients = self.part.patients
        by_patient = np.bincount(self.part.patient, influence - base_influence)
        variance = by_patient @ by_patient * patients / max(patients - 1, 1)
        # A pair logged once or twice shows no spread of its own, so it borrows its state's.
        spread = (np.bincount(self.state, errors**2, self.size) + 5 * np.mean(errors**2)) / (
            self.tried.sum(1) + 5
        )
        variance = max(
            variance, ((flow - base_flow) ** 2 * spread[:, None] / np.maximum(self.tried, 1)).sum()
        )
        gain, error = value - base_value, float(np.sqrt(variance))
        reach = stats.t.ppf(0.975, max(patients - 1, 1)) * error

        used = flow.ravel()[self.pair] / self.tried.ravel()[self.pair]
        usual = base_flow.ravel()[self.pair] / self.tried.ravel()[self.pair]
        supported = min(float(used.sum() / flow.sum()), 1.0)
        return Contrast(
            gain, error, (gain - reach, gain + reach), self.diagnose(used, usual, supported, 1 - supported)
        )

    def _linearise(
        self, policy: np.ndarray, trust: np.ndarray, weights: np.ndarray, mass: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """Means over preferences: the return, each step's influence on it (N,), the policy's discounted
        visits (S, A), and each step's temporal-difference error (N,)."""
        samples, rewards = self.part.samples, torch.tensor(self._rewards(weights), requires_grad=True)
        own, deferred = policy * trust, (policy * (1 - trust)).sum(-1)
        with torch.enable_grad():
            solved = self._values(rewards, own + deferred[..., None] * self.policy)
            (visits,) = torch.autograd.grad(
                (solved * torch.tensor(np.outer(mass, self.start))).sum(), rewards
            )
        values, visits = solved.numpy(force=True), visits.numpy().sum(-1)
        q_values = self._rewards(weights) + self.gamma * np.asarray(
            self.operator.expect(self.operator.backend.array(values))
        )
        per_own = (visits[..., None] * own / np.maximum(self.tried, 1)).reshape(len(mass), -1)
        per_step = visits / np.maximum(self.tried.sum(1), 1)
        per_deferred = per_step * deferred
        usual_q = (self.policy * q_values).sum(-1)
        influence, errors = np.zeros((2, len(self.pair)))
        # One preference at a time, so that memory does not grow as preferences times steps.
        for w, preference in enumerate(weights):
            target = self.paid @ preference + self.gamma * values[w, self.successor]
            influence += per_own[w, self.pair] * (target - q_values[w].ravel()[self.pair])
            target -= usual_q[w, self.state]
            influence += per_deferred[w, self.state] * target
            # The credit is measured against the state's mean, which each step moves too.
            influence -= per_step[w, self.state] * (self.credit @ preference)
            errors += mass[w] * target
        at_start = mass @ values[:, self.first]
        influence[samples.step == 0] += (at_start - at_start.mean()) / len(at_start)
        return float(at_start.mean()), influence, (visits[..., None] * policy).sum(0), errors

    def _trace(self, trace: float) -> None:
        bases = self.part.samples.bases
        self._pay(bases)
        self.credit = self._surprises(trace)
        self._pay(bases + self.credit)

    def _pay(self, paid: np.ndarray) -> None:
        """Take ``paid`` (N, K) for the logged rewards."""
        self.paid, self.bases = (
            paid,
            group_means(self.pair, paid, self.tried.size).reshape(*self.tried.shape, -1),
        )
        self.bases[-2] = self.part.samples.bases.mean(0)

    def _surprises(self, trace: float) -> np.ndarray:
        """How much better (N, K) than predicted each episode went on, less the mean of its state."""
        values = self._values(np.moveaxis(self.bases, -1, 0), self.policy).T
        targets = self.paid + self.gamma * values[self.successor]
        errors = targets - group_means(self.pair, targets, self.tried.size)[self.pair]
        later = _fading_sums(errors, self.part.samples.step, self.gamma * trace)
        return later - group_means(self.state, later, self.size)[self.state]

    def _effective(self, policy: Tensor) -> Tensor:
        own = policy * policy.new_tensor(self.trust)
        return own + (1 - own.sum(-1, keepdim=True)).clamp(min=0) * policy.new_tensor(self.policy)

    def _values(self, rewards: Any, policy: Any, tol: float = 1e-6) -> Any:
        return tabular.evaluate(self.operator, rewards, policy, self.gamma, tol, terminal=self.terminal)

    def _rewards(self, weights: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.moveaxis(self.bases @ weights.T, -1, 0))

    def _frequencies(self, elsewhere: int) -> sparse.csr_array:
        """Transitions (S * A, S). The row ``elsewhere`` goes on as the average logged step does."""
        arrivals = np.bincount(self.successor, minlength=self.size)
        rows = np.append(self.pair, np.full(self.size, elsewhere))
        columns, counts = (
            np.append(self.successor, np.arange(self.size)),
            np.append(np.ones(len(self.pair)), arrivals),
        )
        return frequencies(sparse.coo_array((counts, (rows, columns)), (self.tried.size, self.size)).tocsr())


def _fading_sums(values: np.ndarray, step: np.ndarray, decay: float) -> np.ndarray:
    """For each of the steps (N, K), the sum of the later ones of its episode, each faded by its distance."""
    running = signal.lfilter([1.0], [1, -decay], values[::-1], axis=0)[::-1]
    # Take away what the filter carried over from later episodes.
    ends = np.append(np.flatnonzero(step == 0)[1:], len(step))[np.cumsum(step == 0) - 1]
    carried = np.vstack([running, 0 * running[:1]])[ends]
    return running - values - carried * (decay ** (ends - np.arange(len(step))))[:, None]
