"""Finite horizons, by backward induction: d-rectangular and k-rectangular sets among them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from rdf_agents.robust.iteration import Game, back_up
from rdf_agents.robust.problems import Batch, Part, pose, read_policy
from rdf_agents.robust.results import present_kernels
from rdf_agents.robust.sets.balls import Ball
from rdf_agents.robust.sets.base import Kernel, UncertaintySet, as_rows, check_set, full_reply, greedy
from rdf_agents.robust.sets.l1 import L1Ball
from rdf_gym.checks import check_count

# How many steps' worst kernels are tried as the one kernel for all steps.
_STATIONARY_TRIALS = 5


class Induction:
    """One reward's backward induction. Its arrays have an axis J for the deviations left; 1 if unlimited.

    :param nominal: nature's choice when it does not deviate, or None if it always may.
    :param policy: (T, J, S, A), or None to optimise.
    """

    def __init__(
        self, steps: list[Part], nominal: Part | None, final: np.ndarray, policy: np.ndarray | None
    ) -> None:
        self.steps, self.nominal, self.fixed = steps, nominal, policy
        self.values = np.tile(final, (len(steps) + 1, 1, 1))
        self.policy = np.empty((len(steps), *final.shape, steps[0].uncertainty.actions))
        for step in reversed(range(len(steps))):
            for left in range(len(final)):
                self.values[step, left], self.policy[step, left] = self._back_up(step, left)

    def kernel(self, step: int, left: int) -> Kernel:
        """The member that nature plays at a step."""
        part, policy = self.steps[step], self.policy[step, left]
        later = part.game.seen(self.values[step + 1])
        if self.nominal is None:
            return part.uncertainty.assemble(part.uncertainty.lowest(policy, later[0], part.next_rewards))
        plain, deviating = self._options(step, left)
        shares = (deviating < plain).ravel().astype(np.float64)
        worst = as_rows(full_reply(part.game.nature, later[left - 1], policy))
        return (
            sparse.diags_array(shares) @ worst
            + sparse.diags_array(1 - shares) @ self.nominal.game.nature.kernel()
        )

    def _back_up(self, step: int, left: int) -> tuple[np.ndarray, np.ndarray]:
        game: Game = self.steps[step].game
        policy = None if self.fixed is None else self.fixed[step, left]
        if self.nominal is not None:
            means = np.minimum(*self._options(step, left))
            policy = greedy(game.rewards + means) if policy is None else policy
        elif policy is not None:
            means = game.means(self.values[step + 1], policy)
        else:
            backup = back_up(game, self.values[step + 1])
            return backup.values[0], backup.policy
        return game.average(policy, np.where(policy > 0, game.rewards + means, 0))[0], policy

    def _options(self, step: int, left: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean outcomes (S, A) if nature keeps its deviations, and if it spends one."""
        assert self.nominal is not None
        game, later = self.steps[step].game, self.values[step + 1]
        every = np.ones(game.rewards.shape)
        plain = self.nominal.game.means(later[left, None], every)
        return plain, game.means(later[left - 1, None], every) if left else plain


@dataclass
class HorizonSolution:
    """The worst case from each state at the first step lies between ``lower`` and ``upper`` (..., S).

    ``policy`` is (..., T, S, A), and ``values`` (..., T + 1, S) is what it is sure to reach from each step.
    Those are the worst case itself if ``exact``, and lower bounds if not. With ``deviations=k`` both have
    an axis of size k + 1 before the states, for the deviations that nature has left.
    """

    lower: np.ndarray
    upper: np.ndarray
    exact: bool
    values: np.ndarray = field(repr=False)
    policy: np.ndarray = field(repr=False)
    _inductions: list[Induction] = field(repr=False)

    def transitions(self, step: int, deviations_left: int | None = None) -> Any:
        """The kernel that nature plays at a step, by default with all of its deviations left."""
        first = self._inductions[0]
        step, most = check_count("step", step, 0, len(first.steps) - 1), first.policy.shape[1] - 1
        left = most if deviations_left is None else check_count("deviations_left", deviations_left, 0, most)
        kernels = [induction.kernel(step, left) for induction in self._inductions]
        return present_kernels(first.steps[step].uncertainty, kernels, self.lower.shape[:-1])


def solve_horizon(
    uncertainty: UncertaintySet | Sequence[UncertaintySet],
    rewards: Any,
    horizon: int,
    gamma: float = 1.0,
    *,
    policy: Any = None,
    deviations: int | None = None,
    nominal: Any = None,
    stationary: bool = False,
    final_values: Any = None,
    action_mask: Any = None,
    terminal: Any = None,
    next_state: bool | None = None,
) -> HorizonSolution:
    """The best worst case over ``horizon`` steps, where nature picks a kernel for each step.

    With ``Factors`` this is the d-rectangular model. Arguments not listed are those of ``solve``.

    :param uncertainty: one set, or one for each step.
    :param policy: probabilities to evaluate instead: (S, A), or shaped as one reward's result.
    :param deviations: the k-rectangular model. Nature sees the state and action, and leaves the nominal
        at no more than this many steps; the agent sees how many are left. This does not bound the case
        in which k states are wrong for ever.
    :param nominal: the transitions between deviations. By default the centre of the first ball.
    :param stationary: one kernel must serve every step. The result is then usually only bounds.
    :param final_values: (S,) or (W, S), paid after the last step. Zero by default.
    """
    sets = _read_steps(uncertainty, check_count("horizon", horizon), stationary and deviations is None)
    batch = pose(sets[0], rewards, gamma, next_state=next_state, action_mask=action_mask, terminal=terminal)
    if deviations is None and nominal is not None:
        raise ValueError("nominal is used only between deviations; pass deviations too.")
    if deviations is not None and stationary:
        raise ValueError(
            "A stationary kernel cannot deviate at some steps only; drop stationary or deviations."
        )
    budgets = () if deviations is None else (check_count("deviations", deviations, 0) + 1,)
    plain = None if deviations is None else _read_nominal(nominal, sets[0])
    fixed = None if policy is None else _read_plan(batch, policy, (horizon, *budgets))
    exact = not stationary and all(batch.is_exact(step) for step in set(sets))

    inductions, uppers = [], []
    for place, final in enumerate(batch.per_state("final_values", final_values)):
        parts = {step: batch.part(step, np.array([place])) for step in {*sets, plain} if step is not None}
        if budgets and not (exact and all(part.game.nature.per_pair for part in parts.values())):
            raise ValueError(
                "deviations needs a set in which nature replies to each action apart: an sa-rectangular one."
            )
        steps = [parts[step] for step in sets]
        induction = Induction(
            steps,
            parts[plain] if plain else None,
            np.tile(final, (*budgets, 1)).reshape(-1, len(final)),
            fixed,
        )
        inductions.append(induction)
        uppers.append(induction.values[0, -1] if exact else _upper_bound(batch, induction, stationary))

    states, actions = batch.allowed.shape
    lower, upper = (
        batch.gather([run.values[0, -1] for run in inductions], states),
        batch.gather(uppers, states),
    )
    return HorizonSolution(
        lower,
        upper,
        bool((lower == upper).all()),
        batch.gather([run.values for run in inductions], horizon + 1, *budgets, states),
        batch.gather([run.policy for run in inductions], horizon, *budgets, states, actions),
        inductions,
    )


def _upper_bound(batch: Batch, induction: Induction, stationary: bool) -> np.ndarray:
    """The values (S,) under kernels that nature could really play, known to the agent."""
    horizon, lower = len(induction.steps), induction.values[0, 0]

    def known(step: int) -> Part:
        return batch.part(L1Ball(as_rows(induction.kernel(step, 0)), 0), induction.steps[step].places)

    if stationary:
        tried = np.unique(np.linspace(0, horizon - 1, _STATIONARY_TRIALS).astype(int))
        plans = [[known(step)] * horizon for step in tried]
    else:
        plans = [[known(step) for step in range(horizon)]]
    upper = np.min(
        [Induction(plan, None, induction.values[-1], induction.fixed).values[0, 0] for plan in plans], 0
    )
    return np.where(upper - lower <= 1e-10 * np.abs(induction.values).max(), lower, upper)


def _read_steps(uncertainty: Any, horizon: int, stationary: bool) -> list[UncertaintySet]:
    sets = list(uncertainty) if isinstance(uncertainty, (list, tuple)) else [uncertainty] * horizon
    for step in sets:
        check_set("uncertainty", step)
    if len(sets) != horizon or len({(step.states, step.actions) for step in sets}) > 1:
        raise ValueError(
            f"uncertainty lists {len(sets)} sets; pass one, or {horizon} over the same states and actions."
        )
    if stationary and len(set(sets)) > 1:
        raise ValueError("A stationary kernel comes from one set; pass one, or drop stationary.")
    return sets


def _read_nominal(nominal: Any, first: UncertaintySet) -> UncertaintySet:
    if nominal is None:
        if not isinstance(first, Ball):
            raise ValueError(
                f"{type(first).__name__} has no centre to keep to between deviations; pass nominal."
            )
        nominal = first.layout.matrix(first.centre)
    point = L1Ball(nominal, 0)
    if (point.stack, point.states, point.actions) != ((), first.states, first.actions):
        raise ValueError(
            f"nominal must be one kernel with {first.states} states and {first.actions} actions."
        )
    return point


def _read_plan(batch: Batch, policy: Any, leading: tuple[int, ...]) -> np.ndarray:
    """A policy as (T, J, S, A)."""
    array, pair = read_policy(batch, policy), batch.allowed.shape
    if array.shape[:-2] not in ((), leading[:1], leading):
        raise ValueError(f"policy has shape {array.shape}; pass {pair} or {leading + pair}.")
    array = array.reshape(array.shape[0] if array.ndim > 2 else 1, -1, *pair)
    return np.broadcast_to(array, (leading[0], leading[1] if len(leading) > 1 else 1, *pair))
