"""Fitted evaluation: the exact return in the frequencies of the logs, with some history in the state.

It equals the doubly robust estimator with marginalised weights, since both use the same frequencies.
"""

from typing import Any

import numpy as np
import torch
from scipy import signal, sparse, stats
from torch import Tensor

from rdf_agents import tabular
from rdf_agents.effort import Effort
from rdf_agents.returns.exact import frequencies, operator_for
from rdf_agents.returns.logged.estimator import Contrast, Estimator, Part
from rdf_agents.task import FiniteTask
from rdf_agents.task.plan import Plan, TablePlan

MAX_GAMMA = 1 - 1e-6
# How much of its memory the history keeps in each step.
MEMORY = 0.9
# History splits each state in at most so many, and only while a pair keeps so many samples on average.
MAX_LEVELS, SAMPLES_PER_PAIR = 3, 30


class Fitted(Estimator):
    """An action logged n times in a state counts as itself with probability ``n / (n + caution)``, and
    otherwise as the logged behaviour. So an action never logged gains nothing.

    :param history: split each state by how well the episode has gone so far, which stands in for what the
        observation hides.
    """

    task: FiniteTask
    effort = Effort(updates=400, chains=4, batch=6, pool=21, period=10)

    def __init__(self, task: FiniteTask, part: Part, caution: float = 0.1, history: bool = True) -> None:
        super().__init__(task, part)
        samples, actions = part.samples, task.action_mask.shape[1]
        pairs = len(np.unique(samples.observation * actions + samples.action))
        levels = int(
            np.clip(len(samples.step) // (SAMPLES_PER_PAIR * pairs), 1, MAX_LEVELS if history else 1)
        )
        now, then = _with_history(part, levels)
        known, self.state = np.unique(now, return_inverse=True)
        # Two more states: one for whatever was reached but never left, and the end.
        elsewhere, self.size = len(known), len(known) + 2
        self.successor = known.searchsorted(then).clip(max=elsewhere - 1)
        self.successor[known[self.successor] != then] = elsewhere
        self.successor[samples.terminated] = elsewhere + 1
        self.pair, shape = self.state * actions + samples.action, (self.size, actions)
        self.seen_as = np.append(task.states_at(known // levels), [0, 0])
        self.tried = self._by_pair(None, shape)
        self.trust = self.tried / (self.tried + caution)
        self.policy = np.where(self.tried.any(1, keepdims=True), self.tried, np.arange(actions) == 0)
        self.policy /= self.policy.sum(1, keepdims=True)
        self.bases = np.stack([self._by_pair(basis, shape) for basis in samples.bases.T], -1)
        self.bases /= np.maximum(self.tried, 1)[..., None]
        self.bases[elsewhere] = samples.bases.mean(0)
        self.first = self.state[samples.step == 0]
        self.start = np.bincount(self.first, minlength=self.size) / len(self.first)
        self.gamma = min(task.gamma, MAX_GAMMA)
        self.terminal = np.arange(self.size) == elsewhere + 1 if samples.terminated.any() else None
        self.operator = operator_for(self._frequencies(elsewhere * actions))

    def returns(self, plan: Plan, weights: np.ndarray, soft: bool) -> Tensor:
        assert isinstance(plan, TablePlan)
        values = self._values(self._rewards(weights), self._effective(plan.policy[..., self.seen_as, :]))
        return values @ values.new_tensor(self.start)

    def behaviour(self) -> np.ndarray:
        return self._values(np.moveaxis(self.bases, -1, 0), self.policy) @ self.start

    def contrast(self, plan: Plan, weights: np.ndarray, mass: np.ndarray) -> Contrast:
        """The error is that of resampling whole patients, to first order, with the frequencies taken anew."""
        assert isinstance(plan, TablePlan)
        policies = plan.policy.numpy(force=True)[:, mass > 0][..., self.seen_as, :]
        weights, mass = weights[mass > 0], mass[mass > 0]
        value, influence, flow, errors = self._linearise(policies[-1], self.trust, weights, mass)
        baseline = (policies[0], self.trust) if len(policies) > 1 else (self.policy[None], 0 * self.trust)
        base_value, base_influence, base_flow, _ = self._linearise(*baseline, weights, mass)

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
        supported = float(used.sum() / flow.sum())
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
            visits = torch.autograd.grad(
                solved @ torch.from_numpy(self.start), rewards, torch.from_numpy(mass)
            )[0]
        values, visits = solved.numpy(force=True), visits.numpy().sum(-1)
        q_values = self._rewards(weights) + self.gamma * np.asarray(
            self.operator.expect(self.operator.backend.array(values))
        )
        per_own = (visits[..., None] * own / np.maximum(self.tried, 1)).reshape(len(mass), -1)
        per_deferred = visits * deferred / np.maximum(self.tried.sum(1), 1)
        usual_q = (self.policy * q_values).sum(-1)
        influence, errors = np.zeros((2, len(self.pair)))
        # One preference at a time, so that memory does not grow as preferences times steps.
        for w, preference in enumerate(weights):
            target = samples.bases @ preference + self.gamma * values[w, self.successor]
            influence += per_own[w, self.pair] * (target - q_values[w].ravel()[self.pair])
            target -= usual_q[w, self.state]
            influence += per_deferred[w, self.state] * target
            errors += mass[w] * target
        at_start = mass @ values[:, self.first]
        influence[samples.step == 0] += (at_start - at_start.mean()) / len(at_start)
        return float(at_start.mean()), influence, (visits[..., None] * policy).sum(0), errors

    def _effective(self, policy: Tensor) -> Tensor:
        own = policy * policy.new_tensor(self.trust)
        return own + (1 - own.sum(-1, keepdim=True)).clamp(min=0) * policy.new_tensor(self.policy)

    def _values(self, rewards: Any, policy: Any) -> Any:
        return tabular.evaluate(self.operator, rewards, policy, self.gamma, terminal=self.terminal)

    def _rewards(self, weights: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.moveaxis(self.bases @ weights.T, -1, 0))

    def _by_pair(self, amounts: np.ndarray | None, shape: tuple[int, int]) -> np.ndarray:
        return np.bincount(self.pair, amounts, shape[0] * shape[1]).reshape(shape).astype(np.float64)

    def _frequencies(self, elsewhere: int) -> sparse.csr_array:
        """Transitions (S * A, S). The row ``elsewhere`` goes on as the average logged step does."""
        arrivals = np.bincount(self.successor, minlength=self.size)
        rows = np.append(self.pair, np.full(self.size, elsewhere))
        columns, counts = (
            np.append(self.successor, np.arange(self.size)),
            np.append(np.ones(len(self.pair)), arrivals),
        )
        return frequencies(sparse.coo_array((counts, (rows, columns)), (self.tried.size, self.size)).tocsr())


def _with_history(part: Part, levels: int) -> tuple[np.ndarray, np.ndarray]:
    """Each step's observation and next observation (N,), split by a fading mean of the rewards before it."""
    samples = part.samples
    if levels == 1:
        return samples.observation, samples.next_observation
    spread = samples.bases.std(0)
    outcome = (samples.bases - samples.bases.mean(0)) @ (1 / np.where(spread > 0, spread, np.inf))
    running = signal.lfilter([1.0], [1, -MEMORY], outcome)
    # Take away what the filter carried over from earlier episodes.
    carried = np.append(0, running)[np.arange(len(running)) - samples.step]
    after = running - carried * MEMORY ** (samples.step + 1.0)
    before = np.where(samples.step > 0, np.roll(after, 1), 0)
    # Thresholds within each observation, since it tells much of the history already.
    size = max(samples.observation.max(), samples.next_observation.max()) + 1
    count = np.maximum(np.bincount(samples.observation, minlength=size), 1)
    mean = np.bincount(samples.observation, before, size) / count
    deviation = np.sqrt(
        np.bincount(samples.observation, (before - mean[samples.observation]) ** 2, size) / count
    )
    edges = mean[:, None] + deviation[:, None] * stats.norm.ppf(np.arange(1, levels) / levels)

    def split(observations: np.ndarray, history: np.ndarray) -> np.ndarray:
        return observations * levels + (history.round(9)[:, None] > edges[observations].round(9)).sum(1)

    return split(samples.observation, before), split(samples.next_observation, after)
