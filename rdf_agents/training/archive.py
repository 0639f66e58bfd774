"""The models worth keeping among those that training met."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(eq=False)
class Candidate:
    """A model, with the true returns of its deployed policies."""

    j_learning: float
    j_avg: float
    # The mean of the returns, each divided by what is at stake at its preference.
    score: float = field(repr=False)
    # (W,) and (P,)
    returns: np.ndarray = field(repr=False)
    theta: np.ndarray = field(repr=False)
    # The largest delta whose constraint it meets.
    delta: float = 1.0
    # What the planner needs, besides theta, to act as it did.
    memory: dict[str, np.ndarray] = field(default_factory=dict, repr=False)


@dataclass(eq=False)
class Archive:
    # The maximum-likelihood model.
    fitted: Candidate
    # The first model to reach the best return at the learning preference: DF's choice.
    focused: Candidate
    # The models that no other beats on both returns, best at the learning preference first.
    front: list[Candidate]
    # Whether the returns can flatter, so that a model must pass validation to be deployed.
    guarded: bool = False

    @classmethod
    def of(cls, fitted: Candidate, guarded: bool = False) -> "Archive":
        return cls(fitted, fitted, [fitted], guarded)

    def add(self, new: Candidate) -> None:
        # Rounding must not count as progress, or ties would go to whichever model came last.
        margin = 1e-9 * max(abs(new.j_learning), abs(new.j_avg))
        if new.j_learning > self.focused.j_learning + margin:
            self.focused = new
        if not any(_covers(old, new, margin) for old in self.front):
            kept = [old for old in self.front if not _covers(new, old, margin)]
            self.front = sorted([*kept, new], key=lambda candidate: -candidate.j_learning)
            best = self.front[0].j_learning
            for candidate in self.front:
                shortfall = best - candidate.j_learning
                candidate.delta = 1 - shortfall / abs(best) if best else (-np.inf if shortfall else 1.0)

    def floor(self, delta: float | None) -> float:
        """The least return at the learning preference that the constraint allows."""
        best = self.front[0].j_learning
        return -np.inf if delta is None else best - (1 - delta) * abs(best)

    def best(self, delta: float | None) -> Candidate:
        """RDF's choice: the best ``j_avg`` that meets the constraint."""
        floor = self.floor(delta)
        return [candidate for candidate in self.front if candidate.j_learning >= floor][-1]


def _covers(one: Candidate, other: Candidate, margin: float) -> bool:
    return one.j_learning >= other.j_learning - margin and one.j_avg >= other.j_avg - margin
