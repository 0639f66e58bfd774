"""The preferences that a model must be ready for, as ranges or as weighted samples."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rdf_gym import checks

MAX_PREFERENCES = 100_000


class Points(NamedTuple):
    """Preferences ``weights`` (W, K), each with its ``mass`` (W,) in an average."""

    weights: np.ndarray
    mass: np.ndarray


@dataclass(eq=False)
class Preferences:
    """A distribution over preferences, given in one of two ways.

    :param low: (K,), each basis's least weight; 0 by default.
    :param high: (K,), each basis's greatest weight; 1 by default. Preferences are uniform between the bounds.
    :param samples: (W, K) preferences, or W numbers with two bases.
    :param weights: (W,), how much each sample counts; equal by default.
    """

    low: Any = None
    high: Any = None
    samples: Any = None
    weights: Any = None

    def __post_init__(self) -> None:
        bounded = self.low is not None or self.high is not None
        if bounded == (self.samples is not None) or (bounded and self.weights is not None):
            raise ValueError("Pass Preferences either bounds (low, high) or samples with their weights.")
        if bounded:
            self.low, self.high = _tight_bounds(self.low, self.high)
        else:
            self.samples = weight_rows(self.samples)
            self.weights = _mass(self.weights, len(self.samples))

    @classmethod
    def parse(cls, deployment: Any, n_bases: int) -> "Preferences":
        """From ``"simplex"``, ``(low, high)`` for the first of two bases, or a ``Preferences``."""
        if isinstance(deployment, cls):
            if deployment.n_bases != n_bases:
                raise ValueError(f"deployment has {deployment.n_bases} bases; the rewards have {n_bases}.")
            return deployment
        if isinstance(deployment, str) and deployment == "simplex":
            return cls(np.zeros(n_bases))
        if n_bases != 2 or np.shape(deployment) != (2,):
            raise ValueError(
                f"deployment is {deployment!r} for {n_bases} bases; pass 'simplex', a Preferences object, "
                "or (low, high) with two bases."
            )
        low = checks.check_number("deployment's low end", deployment[0], 0, 1)
        high = checks.check_number("deployment's high end", deployment[1], low, 1)
        return cls([low, 1 - high], [high, 1 - low])

    @property
    def n_bases(self) -> int:
        return (self.low if self.samples is None else self.samples).shape[-1]

    def points(self, count: int | None = None, seed: int = 0) -> Points:
        """The samples, or ``count`` points: a grid of 51 with two bases, 128 quasi-random ones beyond."""
        if self.samples is not None:
            return Points(self.samples, self.weights)
        if count is None:
            count = 51 if self.n_bases == 2 else 128
        count = checks.check_count("the number of preferences", count, 1, MAX_PREFERENCES)
        free = np.flatnonzero(self.high - self.low > 1e-12)
        if len(free) < 2:
            return Points(self.low[None] / self.low.sum(), np.ones(1))
        shares, mass = _shares((self.high - self.low)[free], 1 - self.low.sum(), count, seed)
        weights = np.tile(self.low, (count, 1))
        weights[:, free] += shares
        return Points(weights, mass / mass.sum())

    def __str__(self) -> str:
        if self.samples is not None:
            return f"{len(self.samples)} samples"
        bounds = [f"[{low:g}, {high:g}]" for low, high in zip(self.low, self.high, strict=True)]
        return bounds[0] if self.n_bases == 2 else " ".join(bounds)


def weight_rows(preferences: ArrayLike, n_bases: int | None = None) -> np.ndarray:
    """Checked weights (W, K) from a list of preferences."""
    rows = checks.finite_array("preferences", preferences)
    if rows.ndim not in (1, 2) or not 0 < len(rows) <= MAX_PREFERENCES:
        raise ValueError(f"preferences has shape {rows.shape}; pass a list of 1 to {MAX_PREFERENCES:,}.")
    n_bases = n_bases or (2 if rows.ndim == 1 else rows.shape[1])
    if rows.ndim == 1 and n_bases > 2:
        raise ValueError(
            f"preferences is {rows.tolist()}; pass a list of preferences, as in [{rows.tolist()}]."
        )
    return np.array([checks.preference_weights(row, n_bases) for row in rows])


def _tight_bounds(low: Any, high: Any) -> tuple[np.ndarray, np.ndarray]:
    """The bounds (K,) that some preference attains."""
    low = checks.finite_array("low", np.zeros(np.shape(high)) if low is None else low)
    high = checks.finite_array("high", np.ones(low.shape) if high is None else high)
    if low.ndim != 1 or low.shape != high.shape or not low.size:
        raise ValueError(f"low is {low.tolist()} and high {high.tolist()}; pass one of each for every basis.")
    if low.min() < 0 or (low > high).any() or low.sum() > 1 + 1e-9 or high.sum() < 1 - 1e-9:
        raise ValueError(
            f"No preference lies between low {low.tolist()} and high {high.tolist()}; "
            "pass 0 <= low <= high, with sum(low) <= 1 <= sum(high)."
        )
    # The slack stops rounding from moving a bound that is tight already.
    least, most = 1 - high.sum() + high, 1 - low.sum() + low
    low = np.where(least > low + 1e-12, np.minimum(least, high), low)
    return low, np.where(most < high - 1e-12, np.maximum(most, low), high)


def _mass(weights: Any, count: int) -> np.ndarray:
    mass = checks.finite_array("weights", np.ones(count) if weights is None else weights)
    if mass.shape != (count,) or mass.min() < 0 or not mass.any():
        raise ValueError(f"weights must hold {count} numbers, one a sample: none negative, and not all 0.")
    return mass / mass.sum()


def _shares(room: np.ndarray, total: float, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Ways (W, K) to split ``total`` with at most ``room`` (K,) each, and their importance weights (W,)."""
    if len(room) == 2:
        quantiles = np.linspace(0, 1, count)[:, None] if count > 1 else np.full((1, 1), 0.5)
    else:
        from scipy.stats import qmc

        quantiles = qmc.Sobol(len(room) - 1, rng=seed).random_base2((count - 1).bit_length())[:count]
    shares, left, mass = np.empty((count, len(room))), np.full(count, total), np.ones(count)
    for basis, quantile in enumerate(quantiles.T):
        # On the simplex, the fraction left for m later bases has the distribution function x ** m.
        later = len(room) - 1 - basis
        least, most = np.maximum(left - room[basis], 0), np.minimum(left, room[basis + 1 :].sum())
        bottom, top = (least / left) ** later, (most / left) ** later
        rest = left * (top - quantile * (top - bottom)) ** (1 / later)
        shares[:, basis], left, mass = left - rest, rest, mass * (top - bottom)
    shares[:, -1] = left
    return shares, mass
