"""Say whether dynamic programming is exact on a set, and prove it where it is not."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rdf_agents.robust.problems import pose, read_policy
from rdf_agents.robust.sets.base import Nature, UncertaintySet, as_rows, check_set, mean_outcomes
from rdf_gym.checks import check_count

# For values in [0, 1], a smaller gap could be the rounding of a linear program.
_CLEAR_GAP = 1e-8
# Once a gap is found, this many more trials look for a wider one.
_FURTHER_TRIALS = 8
_WITNESS_GAMMA = 0.9


@dataclass(frozen=True)
class Witness:
    """A problem on which dynamic programming gives ``dp_value``, though no member of the set gives the
    ``policy`` (S, A) a return below ``true_at_least``. The ``rewards`` (S, A) ignore the next state.
    """

    policy: np.ndarray = field(repr=False)
    rewards: np.ndarray = field(repr=False)
    gamma: float
    start: np.ndarray = field(repr=False)
    dp_value: float
    true_at_least: float


@dataclass(frozen=True)
class Diagnosis:
    """``verdict`` is "tractable", "weakly tractable", "not tractable" or "unknown"; ``reason`` explains it.

    The two tests of rectangularity are None where they could not be decided.
    """

    verdict: str
    reason: str
    s_rectangular: bool | None
    sa_rectangular: bool | None
    witness: Witness | None = None

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason}"


def diagnose(uncertainty: UncertaintySet, trials: int = 100, seed: int = 0) -> Diagnosis:
    """Whether dynamic programming finds the true worst case on this set.

    Structure can prove that it does. A search over ``trials`` random policies and values can only
    prove that it does not, so a fruitless search gives "unknown".
    """
    check_set("uncertainty", uncertainty)
    trials = check_count("trials", trials)
    by_state = uncertainty.is_rectangular("s")
    by_pair = by_state and uncertainty.is_rectangular("sa")
    if by_state:
        unit, name = ("state and action", "sa") if by_pair else ("state", "s")
        reason = (
            f"nature chooses for each {unit} separately (the set is {name}-rectangular), so dynamic "
            "programming is exact for all rewards."
        )
        return Diagnosis("tractable", reason, by_state, by_pair)
    doubt = "may be" if by_state is None else "is"
    limit = f"For some rewards that depend on the next state it {doubt} only a lower bound."
    if uncertainty.is_weakly_tractable():
        reason = (
            "one kernel is always the worst for every state at once, so dynamic programming is exact for "
            f"rewards that ignore the next state. {limit}"
        )
        return Diagnosis("weakly tractable", reason, by_state, by_pair)
    witness = _find_witness(uncertainty, trials, np.random.default_rng(seed))
    if witness is None:
        reason = (
            f"{trials} trials found no error in dynamic programming for rewards that ignore the next state, "
            f"which does not prove that there is none. {limit}"
        )
        return Diagnosis("unknown", reason, by_state, by_pair)
    reason = (
        "the states' worst cases conflict, so dynamic programming gives only a lower bound. On the witness "
        f"it is too low by at least {witness.true_at_least - witness.dp_value:.3g}."
    )
    return Diagnosis("not tractable", reason, False, False, witness)


def solvability_gap(uncertainty: UncertaintySet, policy: Any, values: Any) -> float:
    """How far one kernel falls short of being the worst for all states at once.

    The gap is the least sum over states of the next state's mean value, minus the sum of each state's own
    least. A set is weakly tractable exactly when it is 0 for every ``policy`` (S, A) and ``values`` (S,).
    """
    check_set("uncertainty", uncertainty)
    batch = pose(uncertainty, np.zeros((uncertainty.states, uncertainty.actions)), 0.0)
    policy = read_policy(batch, policy)
    if policy.ndim != 2:
        raise ValueError(f"policy has shape {policy.shape}; pass one policy.")
    return _gap(uncertainty, uncertainty.nature(), policy, batch.per_state("values", values)[0])[0]


def _gap(
    uncertainty: UncertaintySet, nature: Nature, policy: np.ndarray, values: np.ndarray
) -> tuple[float, np.ndarray]:
    """The gap, and each state's own least mean (S,)."""
    apart = (policy * nature.respond(values[None], policy)).sum(-1)
    kernel = as_rows(uncertainty.assemble(uncertainty.lowest(policy, values)))
    together = (policy * mean_outcomes(kernel, values, None)).sum(-1)
    return max(float((together - apart).sum()), 0.0), apart


def _find_witness(uncertainty: UncertaintySet, trials: int, rng: np.random.Generator) -> Witness | None:
    states, nature = uncertainty.states, uncertainty.nature()
    witness, widest, trial = None, _CLEAR_GAP, 0
    while trial < trials:
        # Some sets fail only under randomised policies, and some only where one state stands out.
        policy = rng.dirichlet(np.full(uncertainty.actions, rng.choice([0.3, 3.0])), states)
        values = rng.random(states) ** rng.choice([1 / states, 1, states])
        values = (values - values.min()) / (np.ptp(values) or 1)
        gap, apart = _gap(uncertainty, nature, policy, values)
        if gap > widest:
            # These rewards make ``values`` the fixed point, and every state starts 1 / S of the episodes.
            rewards = np.repeat((values - _WITNESS_GAMMA * apart)[:, None], uncertainty.actions, axis=1)
            dp_value, start = float(values.mean()), np.full(states, 1 / states)
            witness = Witness(
                policy, rewards, _WITNESS_GAMMA, start, dp_value, dp_value + _WITNESS_GAMMA * gap / states
            )
            widest, trials = gap, min(trials, trial + 1 + _FURTHER_TRIALS)
        trial += 1
    return witness
