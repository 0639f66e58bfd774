"""Undiscounted problems, where a value exists only if the episode ends.

The ends are the sets of states that pay nothing and that nothing leaves. Plain policy iteration can tie its
way into a loop that never ends, so here each greedy policy is chosen to lead to an end.
"""

import itertools

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from rdf_agents.tabular.backends import Array, to_numpy
from rdf_agents.tabular.bellman import ConvergenceError, Problems, optimise, policy_values, threshold
from rdf_agents.tabular.linear import ROUNDING
from rdf_agents.tabular.operators import Operator, state_chain


class Endings:
    """The ends under the ``allowed`` actions (N, S, A). Its ``problems`` have them marked as terminal."""

    def __init__(self, operator: Operator, problems: Problems, allowed: Array) -> None:
        graphs = [operator.graph(model) for model in range(operator.models)]
        self.operator = operator
        self.graphs = [graph for graph in graphs for _ in range(len(allowed) // operator.models)]
        allowed = to_numpy(allowed) & (to_numpy(problems.live) > 0)[..., None]
        paying = (allowed & (to_numpy(problems.rewards) != 0)).any(-1)
        self.live = np.stack([_live(*problem) for problem in zip(self.graphs, allowed, paying, strict=True)])
        self.problems = problems._replace(live=operator.backend.array(self.live))
        for state in np.nonzero(np.isinf(self._distances(allowed, ~self.live)))[1][:1]:
            raise ValueError(
                f"gamma is 1, but the rewards never end from state {state}, so its value is undefined. "
                "Pass gamma < 1, or lead every state to an absorbing state with no reward."
            )

    def policy(self, allowed: Array) -> Array:
        """A deterministic policy (N, S, A) of allowed actions, each of which can step closer to an end."""
        allowed = to_numpy(allowed)
        distances = self._distances(allowed, ~self.live)
        for state in np.nonzero(np.isinf(distances))[1][:1]:
            raise ConvergenceError(
                f"solve did not converge: gamma is 1, and from state {state} a loop earns reward for ever. "
                "Pass gamma < 1."
            )
        nearest = [
            np.minimum.reduceat(steps[graph.indices], graph.indptr[:-1])
            for graph, steps in zip(self.graphs, distances, strict=True)
        ]
        actions = np.where(allowed, np.reshape(nearest, allowed.shape), np.inf).argmin(-1)
        return self.operator.backend.array(actions[..., None] == np.arange(allowed.shape[-1]))

    def values(self, policy: Array) -> Array:
        return policy_values(self.operator, self.problems, policy)[0] * self.problems.live

    def optimise(self, rewards: Array, policy: Array, max_iterations: int) -> tuple:
        """The best policy among those that end, in the form of ``bellman.optimise``."""
        problems, backend = self.problems, self.operator.backend
        for iteration in itertools.count(1):
            values = self.values(policy)
            q_values, improved, _ = backend.choose(
                self.operator.expect(values), rewards, problems.live, 1.0, 0.0
            )
            residual = backend.largest(improved - values)
            tie = 2 * (threshold(problems.accuracy, problems.scale) + ROUNDING * backend.largest(values))
            settled = bool((residual <= 2 * tie).all())
            if settled or iteration == max_iterations or not residual.max() < np.inf:
                break
            policy = self.policy(q_values >= (improved - tie[:, None])[..., None])
        return q_values, improved, policy, float(residual.max()), iteration, settled

    def _distances(self, allowed: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The fewest steps (N, S) in which allowed actions can reach a target (N, S)."""
        return np.stack([_steps(*problem) for problem in zip(self.graphs, allowed, targets, strict=True)])


def optimise_undiscounted(
    operator: Operator, problems: Problems, rewards: Array, temperature: float, max_iterations: int
) -> tuple[Problems, tuple]:
    """The problems with their ends marked, and a result in the form of ``bellman.optimise``."""
    allowed = rewards > -np.inf
    endings = Endings(operator, problems, allowed)
    problems, policy = endings.problems, endings.policy(allowed)
    if temperature == 0:
        return problems, endings.optimise(rewards, policy, max_iterations)
    first = endings.values(policy)
    return problems, optimise(operator, problems, rewards, temperature, first, False, max_iterations)


def _live(graph: sparse.csr_array, allowed: np.ndarray, paying: np.ndarray) -> np.ndarray:
    """The states (S,) whose strongly connected component pays, or can be left."""
    chain = state_chain(graph, allowed.astype(np.float64))
    _, component = connected_components(chain, connection="strong")
    source, target = (component[states] for states in chain.nonzero())
    return np.isin(component, np.append(component[paying], source[source != target]))


def _steps(graph: sparse.csr_array, allowed: np.ndarray, targets: np.ndarray) -> np.ndarray:
    backwards = state_chain(graph, allowed.astype(np.float64)).T.tocsr()
    return dijkstra(backwards, indices=np.flatnonzero(targets), min_only=True, unweighted=True)
