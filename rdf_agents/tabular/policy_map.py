"""The optimal policy at every preference between two bases, by parametric policy iteration.

A fixed policy's advantages are linear in the preference. So it stays optimal up to the first point at which
one of them turns positive, and there that action takes over.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rdf_agents.tabular.bounds import backup
from rdf_agents.tabular.inputs import prepare
from rdf_agents.tabular.interface import evaluate, solve
from rdf_gym.checks import check_names, finite_array, preference_weights

if TYPE_CHECKING:
    import pandas as pd

# Changes closer together than this are one change, told apart only by rounding.
NARROWEST = 1e-10


@dataclass(eq=False)
class PolicyMap:
    """N policies: ``actions[n]`` (S,) is optimal while the first weight is in ``edges[n : n + 2]``."""

    edges: np.ndarray
    actions: np.ndarray
    state_names: Sequence[str]
    action_names: Sequence[str]
    # Where the true problem is known: each policy's true return (N, 2) in each basis, and the exact J_avg.
    returns: np.ndarray | None = None
    j_avg: float | None = None

    @property
    def breakpoints(self) -> np.ndarray:
        """The preferences (N - 1,) at which the policy changes."""
        return self.edges[1:-1]

    def at(self, preference: Any) -> np.ndarray:
        """The action (S,) in each state. At a breakpoint both policies are optimal, and it is the later."""
        return self.actions[self._piece(preference_weights(preference, 2)[0])]

    def mean_return(self, low: float, high: float) -> float:
        """The exact mean of the true return, for a preference uniform between ``low`` and ``high``."""
        if self.returns is None:
            raise ValueError("The true problem is not known, so the map has no returns.")
        if not 0 <= low <= high <= 1:
            raise ValueError(f"low is {low!r} and high {high!r}; pass 0 <= low <= high <= 1.")
        if low == high:
            return float(self.returns[self._piece(low)] @ [low, 1 - low])
        edges = self.edges.clip(low, high)
        middles = (edges[:-1] + edges[1:]) / 2
        return float(np.diff(edges) @ (self.returns * np.c_[middles, 1 - middles]).sum(1) / (high - low))

    def table(self) -> "pd.DataFrame":
        """One row for each change: the preference, the state, and the action before and after."""
        import pandas as pd

        pieces, states = np.nonzero(np.diff(self.actions, axis=0))
        actions = np.array(self.action_names)
        return pd.DataFrame(
            {
                "preference": self.breakpoints[pieces],
                "state": np.array(self.state_names)[states],
                "before": actions[self.actions[pieces, states]],
                "after": actions[self.actions[pieces + 1, states]],
            }
        )

    def __str__(self) -> str:
        changes = [f"At {w:.6f}, {state}: from {old} to {new}" for w, state, old, new in self.table().values]
        lines = changes or ["One policy is best at every preference."]
        return "\n".join(lines if self.j_avg is None else [*lines, f"Exact j_avg {self.j_avg:.6g}"])

    def _piece(self, weight: float) -> int:
        return int(self.breakpoints.searchsorted(weight, "right"))


def map_policies(
    transitions: Any,
    reward_bases: Any,
    gamma: float,
    *,
    action_mask: Any = None,
    terminal: Any = None,
    state_names: Sequence[str] | None = None,
    action_names: Sequence[str] | None = None,
) -> PolicyMap:
    """The map for ``reward_bases`` (S, A, 2), over weights from 0 to 1. The rest is as in ``solve``."""
    operator, bases = prepare(transitions), finite_array("reward_bases", reward_bases)
    states, actions = operator.states, operator.actions
    if bases.shape != (states, actions, 2):
        raise ValueError(f"reward_bases has shape {bases.shape}; a map needs two: ({states}, {actions}, 2).")
    # The reward at weight w is lines[0] + w * lines[1].
    lines, every = np.stack([bases[..., 1], bases[..., 0] - bases[..., 1]]), np.arange(states)
    first = solve(operator, lines[0], gamma, tol=1e-11, action_mask=action_mask, terminal=terminal)
    policy, weight, precision = first.policy.argmax(-1), 0.0, 1e-13
    live = np.ones(states, bool) if terminal is None else ~np.asarray(terminal, bool)
    free = np.isfinite(first.q_values) & live[:, None]
    edges: list[float] = []
    policies: list[np.ndarray] = []
    met: set[bytes] = set()
    while weight < 1:
        values = evaluate(operator, lines, np.eye(actions)[policy], gamma, 1e-11, terminal=terminal)
        q_values = backup(operator, lines, values, gamma)
        level, slope = q_values - q_values[:, every, policy, None]
        # In exact arithmetic no policy comes back. If one does, rounding has passed for an advantage.
        precision *= 10 if policy.tobytes() in met else 1
        met.add(policy.tobytes())
        tie = precision * np.abs(q_values).max()
        crossings = np.divide(-level, slope, out=np.full(level.shape, np.inf), where=free & (slope > tie))
        until = min(max(crossings.min(), weight), 1.0)
        if until - weight > NARROWEST:
            # Among actions that are equal at every weight, the solver takes the first.
            equal = free & (np.abs(level) <= tie) & (np.abs(slope) <= tie)
            shown = np.where(live, equal.argmax(-1), policy)
            if not policies or (shown != policies[-1]).any():
                edges.append(weight)
                policies.append(shown)
        due = crossings <= until
        policy, weight = np.where(due.any(-1), np.where(due, slope, -np.inf).argmax(-1), policy), until
    return PolicyMap(
        np.array([0.0, *edges[1:], 1.0]),
        np.array(policies),
        check_names("state_names", state_names, states, "state"),
        check_names("action_names", action_names, actions, "action"),
    )
