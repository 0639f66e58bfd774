"""Models of finitely many states: a full table, or one of low rank."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from torch import Tensor

from rdf_agents.models.base import Model, minimise
from rdf_agents.tabular import LowRank
from rdf_agents.tabular.inputs import SomeRows
from rdf_agents.tabular.kernels import MAX_COMPILED_STATES
from rdf_agents.task import Counts, FiniteTask
from rdf_gym.checks import check_count, check_number

if TYPE_CHECKING:
    import pandas as pd

MAX_TABLE_ENTRIES = 50_000_000


def check_table_size(states: int, actions: int) -> None:
    if (entries := states * actions * states) > MAX_TABLE_ENTRIES:
        raise ValueError(
            f"A table for {states:,} states and {actions} actions has {entries:,} entries "
            f"({entries * 8 / 1e9:,.1f} GB), and the limit is {MAX_TABLE_ENTRIES:,}. Pass model='low-rank'."
        )


def multiply_out(transitions: Any) -> Tensor:
    """A model's transitions as dense (C, S, A, S). Rows that it leaves out are uniform."""
    if isinstance(transitions, LowRank):
        return transitions.weights @ transitions.factors[:, None]
    if isinstance(transitions, SomeRows):
        chains, _, states = transitions.rows.shape
        table = transitions.rows.new_full((chains, states * transitions.actions, states), 1 / states)
        table[:, transitions.pairs] = transitions.rows
        return table.view(chains, states, -1, states)
    return transitions


class FiniteModel(Model):
    """A model whose call gives transitions (C, S, A, S), dense, ``LowRank`` or ``SomeRows``."""

    task: FiniteTask
    learning_rate = 0.1
    restart_noise = 2.5

    def __init__(self, task: FiniteTask, size: int) -> None:
        super().__init__(task, size)
        self.states, self.actions = task.action_mask.shape

    @abstractmethod
    def forward(self, thetas: Tensor) -> Any: ...

    def probabilities(self) -> np.ndarray:
        """The model's transitions (S, A, S). Terminal states keep themselves."""
        check_table_size(self.states, self.actions)
        ends = np.flatnonzero(self.task.terminal)
        dense = multiply_out(self(self.current()))[0].numpy(force=True).copy()
        dense[ends] = (ends[:, None] == np.arange(self.states))[:, None]
        return dense

    def loss(self, thetas: Tensor, data: Counts) -> Tensor:
        return -self.observed(thetas, data).log() @ self.tensor(data.count / data.count.sum())

    def observed(self, thetas: Tensor, data: Counts) -> Tensor:
        """The probability (C, M) of each counted transition."""
        return self(thetas).flatten(1)[:, data.pair * self.states + data.successor].clamp(min=1e-300)

    def table(self) -> "pd.DataFrame":
        """The probability of each next state, for each live state and allowed action."""
        return self._by_pair(self.probabilities(), self.task.state_names, "next state")

    def _by_pair(self, values: np.ndarray, columns: Any, title: str) -> "pd.DataFrame":
        import pandas as pd

        task = self.task
        index = pd.MultiIndex.from_product([task.state_names, task.action_names], names=["state", "action"])
        table = pd.DataFrame(values.reshape(len(index), -1), index, pd.Index(columns, name=title))
        return table[(task.action_mask & ~task.terminal[:, None]).ravel()]


class TabularModel(FiniteModel):
    """A softmax over the next state for every state and action.

    :param max_norm: a bound on the Euclidean norm of all the logits together.
    """

    def __init__(self, task: FiniteTask, max_norm: float | None = None) -> None:
        states, actions = task.action_mask.shape
        check_table_size(states, actions)
        self.pairs = np.flatnonzero(task.action_mask)
        # A large table that is mostly masked keeps only the rows that a plan can use.
        self.listed = states > MAX_COMPILED_STATES and 2 * len(self.pairs) < states * actions
        if not self.listed:
            self.pairs = np.arange(states * actions)
        super().__init__(task, len(self.pairs) * states)
        self._shares: tuple[Counts, Tensor, Tensor] | None = None
        self.max_norm = None if max_norm is None else check_number("max_norm", max_norm)
        if self.max_norm is not None:
            self.restart_noise = min(1.0, self.max_norm / len(self.theta) ** 0.5)
            self.learning_rate = 0.1 * self.restart_noise

    def forward(self, thetas: Tensor) -> Any:
        if self.listed:
            return SomeRows(thetas.view(len(thetas), -1, self.states).softmax(-1), self.pairs, self.actions)
        return thetas.view(-1, self.states, self.actions, self.states).softmax(-1)

    def loss(self, thetas: Tensor, data: Counts) -> Tensor:
        return -(thetas.view(-1, self.states).log_softmax(1).view(thetas.shape) @ self._shares_of(data)[0])

    def add_loss_gradient(self, total: Tensor, thetas: Tensor, data: Counts, factor: float) -> None:
        """The predicted shares less the counted ones. Autograd would make three more copies of the table."""
        shares, row_shares = self._shares_of(data)
        rows = total.view(len(total), -1, self.states)
        rows.addcmul_(thetas.view_as(rows).softmax(-1), row_shares, value=factor)
        total.sub_(shares, alpha=factor)

    def fit(self, data: Counts, rng: np.random.Generator) -> None:
        logits = np.log(self._counts(data) + max(data.pseudocount, 1e-12))
        theta = self.tensor(logits - logits.mean(axis=1, keepdims=True)).flatten()
        if self.max_norm is not None and 0 < self.max_norm < theta.norm():
            # The optimum then lies on the sphere.
            radius = self.max_norm
            theta = minimise(lambda v: self.loss(radius * v[None] / v.norm(), data)[0], theta / theta.norm())
            theta = radius * theta / theta.norm()
        self.assign(self.constrain(theta[None])[0])

    def constrain(self, thetas: Tensor) -> Tensor:
        if self.max_norm is None:
            return thetas
        return thetas.renorm(2, 0, self.max_norm)

    def _shares_of(self, data: Counts) -> tuple[Tensor, Tensor]:
        """The share of the data in each entry (P,), and in each row (M, 1)."""
        if self._shares is None or self._shares[0] is not data:
            shares = self.tensor(self._counts(data) / data.count.sum())
            self._shares = data, shares.flatten(), shares.sum(1, keepdim=True)
        return self._shares[1:]

    def _counts(self, data: Counts) -> np.ndarray:
        """The counts (M, S) of the model's rows."""
        return _as_matrix(data, self.states, self.actions)[self.pairs].toarray()


class LowRankModel(FiniteModel):
    """Each state and action mixes the same few distributions over the next state.

    :param rank: how many distributions there are.
    """

    def __init__(self, task: FiniteTask, rank: int = 2) -> None:
        states, actions = task.action_mask.shape
        self.rank = check_count("rank", rank, 1, MAX_TABLE_ENTRIES // (states * actions))
        super().__init__(task, (actions + 1) * states * self.rank)

    def forward(self, thetas: Tensor) -> LowRank:
        weights, factors = thetas.split([self.states * self.actions * self.rank, self.rank * self.states], 1)
        return LowRank(
            weights.view(-1, self.states, self.actions, self.rank).softmax(-1),
            factors.view(-1, self.rank, self.states).softmax(-1),
        )

    def observed(self, thetas: Tensor, data: Counts) -> Tensor:
        weights, factors = self(thetas)
        rows = weights.flatten(1, 2).index_select(1, self.tensor(data.pair))
        return (rows * factors.mT.index_select(1, self.tensor(data.successor))).sum(-1).clamp(min=1e-300)

    def fit(self, data: Counts, rng: np.random.Generator) -> None:
        """Expectation-maximisation from several starts, the best of which runs to convergence."""
        shape = (self.states * self.actions, self.states)
        counts = _as_matrix(data, self.states, self.actions)
        starts = [
            (_rows(1 + rng.random((shape[0], self.rank))), _rows(rng.random((self.rank, shape[1]))))
            for _ in range(6)
        ]
        _, *best = max((_maximise(counts, *start, 60) for start in starts), key=lambda found: found[0])
        _, *parts = _maximise(counts, best[0], best[1], 1000)
        # A logit far below the others would have no gradient left.
        self.assign(np.concatenate([np.log(part + 1e-4 / part.shape[1]).ravel() for part in parts]))

    def parts(self) -> tuple["pd.DataFrame", "pd.DataFrame"]:
        """The mixing weights of each state and action, and the distributions that they mix."""
        import pandas as pd

        weights, factors = (part[0].numpy(force=True) for part in self(self.current()))
        index = pd.RangeIndex(self.rank, name="factor")
        columns = pd.Index(self.task.state_names, name="next state")
        return self._by_pair(weights, index, "factor"), pd.DataFrame(factors, index, columns)


def _as_matrix(data: Counts, states: int, actions: int) -> sparse.csr_array:
    return sparse.csr_array((data.count, (data.pair, data.successor)), (states * actions, states))


def _rows(array: np.ndarray) -> np.ndarray:
    array = array + 1e-100
    return array / array.sum(axis=1, keepdims=True)


def _maximise(
    counts: sparse.csr_array, weights: np.ndarray, factors: np.ndarray, iterations: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """The mean log-likelihood, weights (S * A, R) and factors (R, S) after at most that many iterations."""
    ratios, (pairs, successors), likelihood = counts.copy(), counts.tocoo().coords, -np.inf
    for _ in range(iterations):
        predicted = np.einsum("mr,mr->m", weights.take(pairs, 0), factors.T.take(successors, 0))
        previous, likelihood = likelihood, counts.data @ np.log(predicted) / counts.data.sum()
        if 0 <= likelihood - previous < 1e-8:
            break
        ratios.data = counts.data / predicted
        weights, factors = _rows(weights * (ratios @ factors.T)), _rows(factors * (weights.T @ ratios))
    return likelihood, weights, factors
