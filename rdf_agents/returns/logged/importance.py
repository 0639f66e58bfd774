"""Consistent weighted per-decision importance sampling (CWPDIS), the estimator of Sharma et al."""

import numpy as np
import torch
from torch import Tensor

from rdf_agents.effort import Effort
from rdf_agents.returns.logged.estimator import Contrast, Estimator, Part
from rdf_agents.task import FiniteTask, Task
from rdf_agents.task.plan import Plan

MAX_CELLS = 20_000_000
RESAMPLES = 400


def cwpdis(log_ratios: Tensor, rewards: Tensor, present: Tensor, gamma: float) -> Tensor:
    """The sum over steps of the discounted, importance-weighted mean reward, (...).

    Where no episode has any weight left, a step counts the plain mean, and so gains nothing.

    :param log_ratios: (..., T, E), of the policy's probability of each logged action to the behaviour's.
    :param rewards: (..., T, E), zero after an episode terminates.
    :param present: (T, E), false after an episode is censored.
    """
    shares, _ = _shares(log_ratios, present)
    return (shares * rewards).sum(-1) @ gamma ** torch.arange(
        len(present), dtype=shares.dtype, device=shares.device
    )


def _shares(log_ratios: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """Each episode's share (..., T, E) of each step, and the steps (..., T) at which none has weight."""
    logs = log_ratios.cumsum(-2).masked_fill(~present, -torch.inf)
    empty = logs.detach().amax(-1, keepdim=True) == -torch.inf
    return logs.masked_fill(empty & present, 0).softmax(-1), empty[..., 0]


class CWPDIS(Estimator):
    """It sums over the logged steps only. The behaviour is estimated from the same part of the logs."""

    effort = Effort(updates=200, chains=1, batch=4, pool=11, period=20)

    def __init__(self, task: Task, part: Part) -> None:
        super().__init__(task, part)
        samples, episode = part.samples, part.episode
        self.shape = steps, episodes = int(samples.step.max()) + 1, int(episode[-1]) + 1
        if steps * episodes > MAX_CELLS:
            raise ValueError(
                f"CWPDIS lays out {episodes:,} episodes of up to {steps:,} steps, and the limit is "
                f"{MAX_CELLS:,} in all. Cut the longest episodes, or use fewer."
            )
        self.cells = torch.from_numpy(samples.step * episodes + episode)
        self.bases = self._laid_out(torch.from_numpy(samples.bases.T.copy()))
        self.present = self._laid_out(torch.ones(len(episode))) > 0
        self.present[:, episode[samples.terminated]] = True
        self.observations = (
            task.states_at(samples.observation) if isinstance(task, FiniteTask) else samples.observation
        )
        self.log_behaviour = torch.from_numpy(np.log(_behaviour(part)))

    def returns(self, plan: Plan, weights: np.ndarray, soft: bool) -> Tensor:
        return cwpdis(self._log_ratios(plan, soft), self._rewards(weights), self.present, self.task.gamma)

    def behaviour(self) -> np.ndarray:
        return cwpdis(torch.zeros_like(self.bases[0]), self.bases, self.present, self.task.gamma).numpy()

    def contrast(self, plan: Plan, weights: np.ndarray, mass: np.ndarray) -> Contrast:
        """The interval comes from resampling whole patients, with the weights normalised again each time."""
        part, ratios, rewards = self.part, self._log_ratios(plan, False), self._rewards(weights).numpy()
        if len(ratios) == 1:
            ratios = torch.cat([torch.zeros_like(ratios), ratios])
        shares, empty = (array.numpy() for array in _shares(ratios, self.present))
        draws = np.random.default_rng(0).multinomial(
            part.patients, np.ones(part.patients) / part.patients, RESAMPLES
        )
        copies = np.vstack([np.ones(part.patients), draws])[:, part.patient[part.samples.step == 0]].T
        discounts, present = self.task.gamma ** np.arange(self.shape[0]), self.present.numpy()
        gains = np.zeros(copies.shape[1])
        for w in np.flatnonzero(mass):
            plain = (present * rewards[w]) @ copies / np.maximum(present @ copies, 1e-300)
            totals = shares[:, w] @ copies
            means = np.where(
                totals > 0, (shares[:, w] * rewards[w]) @ copies / np.maximum(totals, 1e-300), plain
            )
            gains += mass[w] * discounts @ (means[1] - means[0])

        emphasis, cells = discounts / discounts.sum(), self.cells.numpy()
        raw = ratios[1].cumsum(-2).masked_fill(~self.present, -torch.inf).logsumexp(-1).numpy()
        mean_weight = float(mass @ np.exp((raw - np.log(present.sum(1))).clip(max=700)) @ emphasis)
        usual, used = (emphasis[:, None] * np.tensordot(mass, shares * ~empty[..., None], (0, 1))).reshape(
            2, -1
        )
        diagnostics = self.diagnose(used[cells], usual[cells], mean_weight, float(mass @ empty[1] @ emphasis))
        low, high = np.quantile(gains[1:], [0.025, 0.975]).tolist()
        return Contrast(float(gains[0]), float(gains[1:].std()), (low, high), diagnostics)

    def _log_ratios(self, plan: Plan, soft: bool) -> Tensor:
        observations, logged = (
            np.tile(column, (*plan.shape, *(1,) * column.ndim))
            for column in (self.observations, self.part.samples.action)
        )
        if soft:
            chances = plan.log_prob(observations, logged).cpu()
        else:
            chances = torch.from_numpy(np.where(plan.act(observations, None) == logged, 0, -np.inf))
        return self._laid_out(chances - self.log_behaviour)

    def _rewards(self, weights: np.ndarray) -> Tensor:
        return torch.tensordot(torch.tensor(weights), self.bases, 1)

    def _laid_out(self, steps: Tensor) -> Tensor:
        """(..., N) as (..., T, E), with zeros after each episode."""
        table = steps.new_zeros(*steps.shape[:-1], self.shape[0] * self.shape[1])
        return table.index_copy(-1, self.cells, steps).unflatten(-1, self.shape)


def _behaviour(part: Part) -> np.ndarray:
    """The estimated probability (N,) of each logged action: its frequency, or a logistic regression."""
    observations, actions = part.samples.observation, part.samples.action
    if observations.ndim == 1:
        pairs = observations * (actions.max() + 1) + actions
        return np.bincount(pairs)[pairs] / np.bincount(observations)[observations]
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import scale

    taken, classes = np.unique(actions, return_inverse=True)
    if len(taken) == 1:
        return np.ones(len(actions))
    features = scale(observations)
    return (
        LogisticRegression(max_iter=1000)
        .fit(features, classes)
        .predict_proba(features)[np.arange(len(classes)), classes]
    )
