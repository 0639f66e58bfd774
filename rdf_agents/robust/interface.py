"""``solve`` and ``evaluate``."""

from typing import Any

import numpy as np

from rdf_agents import tabular
from rdf_agents.robust import gradients
from rdf_agents.robust.bounds import Search
from rdf_agents.robust.iteration import optimise, worst_values
from rdf_agents.robust.problems import Batch, Part, pose, read_policy, read_start
from rdf_agents.robust.results import Evaluation, RobustSolution, present_kernels
from rdf_agents.robust.sets.base import Kernel, UncertaintySet, check_set, mean_outcomes
from rdf_gym.checks import check_number


def solve(
    uncertainty: UncertaintySet,
    rewards: Any,
    gamma: float,
    temperature: float = 0.0,
    init: tabular.Solution | None = None,
    tol: float = 1e-6,
    *,
    action_mask: Any = None,
    terminal: Any = None,
    next_state: bool | None = None,
    nature: str = "min",
    max_iterations: int | None = None,
) -> RobustSolution:
    """The policy with the best worst case, for each reward. Check ``exact`` on the result.

    The arguments are those of ``tabular.solve``, except as follows. For an sa-rectangular L1 or KL ball,
    torch input makes the result differentiable in the nominal and the rewards.

    :param uncertainty: the set of kernels. A stack of B balls puts B first in the results.
    :param rewards: (S, A) or (W, S, A); by next state, (S, A, S), (W, S, A, S) or SciPy sparse (S * A, S).
    :param gamma: below 1. ``solve_horizon`` takes undiscounted problems.
    :param temperature: above 0 only where nature replies to each action apart, as in sa-rectangular sets.
    :param next_state: whether the last axis of ``rewards`` is the next state. Needed only if S = A = W.
    :param nature: ``"min"`` for the worst case, ``"max"`` for the best.
    :raises ConvergenceError: if ``tol`` is not reached.
    """
    check_set("uncertainty", uncertainty, stacks=True)
    options = {"action_mask": action_mask, "terminal": terminal, "next_state": next_state, "nature": nature}
    batch = pose(uncertainty, rewards, _discount(gamma), tol=tol, max_iterations=max_iterations, **options)
    temperature = check_number("temperature", temperature)
    first = batch.per_state("init", init.values if isinstance(init, tabular.Solution) else init)
    sources = gradients.tensors(uncertainty, rewards)
    if differentiate := gradients.wants_gradient(sources):
        gradients.check_differentiable(uncertainty)

    results, slopes, exact = [], [], batch.is_exact(uncertainty)
    for part in batch.parts():
        game = part.game
        if temperature and not game.nature.per_pair:
            raise ValueError(
                f"temperature is {temperature}, but this set ties a state's actions together; pass 0."
            )
        backup, residual, iterations = optimise(game, first[part.places], temperature)
        if not exact:
            kernel, other = _other_bound(batch, part, backup.values, backup.policy, temperature)
        elif uncertainty.is_rectangular("s"):
            kernel, other = game.nature.kernel(), backup.values
        else:
            kernel, other = _joint_reply(part, backup.values, backup.policy), backup.values
        if differentiate and gradients.wants_gradient(gradients.tensors(uncertainty)):
            slopes.append(gradients.nominal_slopes(game.nature, game.sign))
        results.append((backup.values, backup.q_values, backup.policy, other, kernel, residual, iterations))

    by_value, by_q, by_policy, by_other, kernels, residuals, counts = map(list, zip(*results, strict=True))
    values, other = batch.gather(by_value, -1), batch.gather(by_other, -1)
    solution = RobustSolution(
        values,
        batch.gather(by_q, *batch.allowed.shape),
        batch.gather(by_policy, *batch.allowed.shape),
        max(residuals),
        max(counts),
        bool((values == other).all()),
        np.minimum(values, other),
        np.maximum(values, other),
        present_kernels(uncertainty, kernels, batch.shape),
    )
    if differentiate:
        solution = gradients.attach(solution, batch, rewards, kernels, slopes, temperature)
    return gradients.as_tensors(solution, sources) if sources else solution


def evaluate(
    uncertainty: UncertaintySet,
    rewards: Any,
    policy: Any,
    gamma: float,
    start: Any = None,
    tol: float = 1e-6,
    *,
    action_mask: Any = None,
    terminal: Any = None,
    next_state: bool | None = None,
    nature: str = "min",
    max_iterations: int | None = None,
) -> Evaluation:
    """A policy's worst-case return, or bounds on it. The results are NumPy, and carry no gradient.

    :param policy: probabilities (S, A) or (W, S, A); for a stack of balls also (B, W, S, A).
    :param start: (S,), the distribution of the first state. Uniform by default.
    :param action_mask: (S, A). A policy that takes a masked action is refused.

    The other arguments are those of ``solve``.
    """
    check_set("uncertainty", uncertainty, stacks=True)
    options = {"action_mask": action_mask, "terminal": terminal, "next_state": next_state, "nature": nature}
    batch = pose(uncertainty, rewards, _discount(gamma), tol=tol, max_iterations=max_iterations, **options)
    start = read_start(start, uncertainty.states)
    batch, policies = _pair_up(batch, read_policy(batch, policy))

    results, exact = [], batch.is_exact(uncertainty)
    for part in batch.parts():
        game, chosen = part.game, policies[part.places].reshape(-1, uncertainty.actions)
        income = game.average(chosen, np.where(chosen > 0, game.rewards, 0))
        values = worst_values(game, chosen, income, np.zeros(income.shape))
        sure = found = values @ start
        if not exact:
            search = _search(part, chosen, start, values)
            floor, attained, kernel = search.bracket(game.sign * values[0])
            sure = game.sign * np.array([floor])
            found = sure if attained - floor <= search.tolerance else game.sign * np.array([attained])
        elif uncertainty.is_rectangular("s"):
            game.means(values, chosen, everywhere=True)
            kernel = game.nature.kernel()
        else:
            kernel = _joint_reply(part, values, chosen)
        results.append((values, sure, found, kernel))

    by_value, by_sure, by_found, kernels = map(list, zip(*results, strict=True))
    sure, found = batch.gather(by_sure), batch.gather(by_found)
    return Evaluation(
        np.minimum(sure, found) if batch.shape else float(min(sure, found)),
        np.maximum(sure, found) if batch.shape else float(max(sure, found)),
        bool((sure == found).all()),
        batch.gather(by_value, -1),
        present_kernels(uncertainty, kernels, batch.shape),
    )


def _discount(gamma: float) -> float:
    if check_number("gamma", gamma, 0, 1) == 1:
        raise ValueError(
            "gamma is 1, but nature may keep an episode from ending. Pass gamma < 1, or use solve_horizon."
        )
    return gamma


def _pair_up(batch: Batch, policy: np.ndarray) -> tuple[Batch, np.ndarray]:
    """The batch with a reward for each policy, and a policy (B * W, S, A) for each problem."""
    leading = policy.shape[:-2]
    if len(leading) == 1 and not batch.uncertainty.stack and len(batch.rewards) == 1:
        batch = batch.widened(leading)
    try:
        return batch, np.broadcast_to(policy, batch.shape + policy.shape[-2:]).reshape(-1, *policy.shape[-2:])
    except ValueError:
        raise ValueError(
            f"policy has shape {policy.shape}, for a batch of shape {batch.shape}; pass one, or one each."
        ) from None


def _joint_reply(part: Part, values: np.ndarray, policy: np.ndarray) -> Kernel:
    """In a weakly tractable set, the one member that is worst for all states together."""
    return part.uncertainty.assemble(part.uncertainty.lowest(policy, part.game.seen(values[0])))


def _search(part: Part, policy: np.ndarray, start: np.ndarray, values: np.ndarray) -> Search:
    game = part.game
    rewards = game.sign * np.where(game.rewards > -np.inf, game.rewards, 0)
    tolerance = 2 * float(game.enough(values)[0]) / (1 - game.gamma)
    return Search(
        part.uncertainty, rewards, part.next_rewards, policy * game.live.T, game.gamma, start, tolerance
    )


def _other_bound(
    batch: Batch, part: Part, values: np.ndarray, policy: np.ndarray, temperature: float
) -> tuple[Kernel, np.ndarray]:
    """The worst member found for a policy, and the optimum (1, S) if that member were known to be true."""
    sign, states = batch.sign, part.uncertainty.states
    search = _search(part, policy, np.full(states, 1 / states), values)
    trial = search.worst_found(sign * values[0], -np.inf if temperature else float(sign * values.mean()))
    kernel = part.uncertainty.assemble(trial.point)
    rewards = sign * (search.rewards + mean_outcomes(trial.kernel, np.zeros(states), part.next_rewards))
    rules: dict[str, Any] = {"action_mask": batch.allowed, "terminal": ~batch.live}
    best = tabular.solve(trial.kernel, rewards, batch.gamma, temperature, tol=batch.tol / 4, **rules).values
    return kernel, np.where(sign * (best - values) <= search.tolerance, values, best)
