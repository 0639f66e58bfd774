"""Reward bases of continuous tasks, as data that a checkpoint can hold.

They are functions of ``z = (1, observation, action features, next observation)``, of length Z.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rdf_agents.task.networks import Network, like

# A fit that leaves less of a basis unexplained than this is exact, up to single precision.
EXACT = 1e-5
MAX_QUADRATIC_TERMS = 2000
MAX_PIECES, MAX_PIECE_TERMS = 4, 100


@dataclass(eq=False)
class Rewards:
    """A sum of R pieces. Piece r pays ``z @ forms[r, k] @ z`` where ``low[r] < observation <= high[r]``."""

    # (R, K, Z, Z), symmetric.
    forms: np.ndarray
    # (R, D)
    low: np.ndarray
    high: np.ndarray
    # What the pieces leave unexplained, as a function of z.
    network: Network | None = None

    @classmethod
    def everywhere(cls, form: np.ndarray, features: int) -> "Rewards":
        """One piece (K, Z, Z) that pays at every observation of that many features."""
        return cls(form[None], np.full((1, features), -np.inf), np.full((1, features), np.inf))

    def __add__(self, other: "Rewards") -> "Rewards":
        pairs = (self.forms, other.forms), (self.low, other.low), (self.high, other.high)
        forms, low, high = map(np.concatenate, pairs)
        return Rewards(forms, low, high, self.network)

    def __call__(self, z: Tensor) -> Tensor:
        """The bases (N, K) at ``z`` (N, Z)."""
        paid = torch.zeros(len(z), self.forms.shape[1], dtype=z.dtype, device=z.device)
        for form, low, high in zip(self.forms, self.low, self.high, strict=True):
            if form[:, 1:, 1:].any():
                piece = ((z @ like(z, form)[0]) * z).sum(-1).T
            else:
                piece = z @ like(z, (2 * form[:, 0] - form[:, 0] * np.eye(z.shape[1])[0]).T)[0]
            for feature in np.flatnonzero(np.isfinite(low) | np.isfinite(high)).tolist():
                value = z[:, 1 + feature, None]
                piece = piece * ((value > low[feature]) & (value <= high[feature]))
            paid = paid + piece
        return paid if self.network is None else paid + self.network(z)

    def misses(self, z: np.ndarray, bases: np.ndarray) -> np.ndarray:
        """What (N, K) samples paid beyond these rewards."""
        return bases - self(torch.as_tensor(z)).numpy()

    def has_steps(self, clock: int | None) -> bool:
        """Whether the rewards jump along any feature but the clock."""
        bounded = np.isfinite(self.low).any(axis=0) | np.isfinite(self.high).any(axis=0)
        return bool(bounded[np.arange(len(bounded)) != clock].any())

    def constant(self) -> np.ndarray | None:
        """The bases (K,), if every step pays the same."""
        varies = self.network is not None or self.has_steps(None) or self.forms[..., 1:].any()
        return None if varies else self.forms[..., 0, 0].sum(axis=0)


def symmetric_forms(coefficients: np.ndarray) -> np.ndarray:
    """The forms (..., Z, Z) of linear functions (..., Z)."""
    forms = np.zeros((*coefficients.shape, coefficients.shape[-1]))
    forms[..., 0, :] = coefficients
    return (forms + forms.mT) / 2


def unexplained(misses: np.ndarray, bases: np.ndarray) -> np.ndarray:
    """The share (K,) of each basis's mean square that a fit misses."""
    return (misses**2).mean(axis=0) / ((bases**2).mean(axis=0) + 1e-300)


def fit_form(z: np.ndarray, bases: np.ndarray, known: int) -> tuple[np.ndarray, bool]:
    """A form (K, Z, Z) for samples ``z`` (N, Z) and ``bases`` (N, K), and whether it is exact.

    Each basis takes the simplest family that fits it exactly, so that a reward of the current state is
    not credited to the next one, which the model predicts. Failing that, it takes the best by the
    Bayesian information criterion.

    :param known: how many entries of ``z`` are known before the step.
    """
    forms, best = np.zeros((bases.shape[1], z.shape[1], z.shape[1])), np.full(bases.shape[1], np.inf)
    for terms in _families(z.shape[1], known, min(MAX_QUADRATIC_TERMS, max(len(z) / 2, 1))):
        found, error = _least_squares(z, bases, terms)
        criterion = len(z) * np.log(np.maximum(error, EXACT**2)) + terms.shape[1] * np.log(len(z))
        criterion[error <= EXACT**2] = -np.inf
        better = criterion < best
        forms[better], best[better] = found[better], criterion[better]
        if (best == -np.inf).all():
            break
    return forms, bool((best == -np.inf).all())


def fit_pieces(z: np.ndarray, bases: np.ndarray, basis: int, features: int) -> Rewards | None:
    """A few pieces along one feature that fit one of the bases exactly, if there are any."""
    for terms in _families(z.shape[1], z.shape[1] - features, MAX_PIECE_TERMS):
        for feature in range(features):
            order = z[:, 1 + feature].argsort()
            if found := _split(z[order], bases[order, basis, None], terms, z[order, 1 + feature]):
                pieces, edges = found
                forms = np.zeros((len(pieces), bases.shape[1], z.shape[1], z.shape[1]))
                low, high = (np.full((len(pieces), features), bound) for bound in (-np.inf, np.inf))
                forms[:, basis], low[1:, feature], high[:-1, feature] = pieces, edges, edges
                return Rewards(forms, low, high)
    return None


def fit_remainder(z: np.ndarray, misses: np.ndarray) -> Network | None:
    """A network for what simpler rewards miss (N, K), unless held-out samples show that to be noise."""
    held = np.arange(len(z)) % 5 == 0
    if held.all():
        return None
    units = misses.std(axis=0) + 1e-30
    network = Network.fit(z[~held], misses[~held], units, torch.nn.functional.mse_loss)
    left = misses[held] - network(torch.as_tensor(z[held])).numpy()
    helps = unexplained(left, misses[held]) < 0.9
    network.units = units * helps
    return network if helps.any() else None


def _families(size: int, known: int, most: float) -> Iterator[np.ndarray]:
    """The rows and columns (2, terms) of each family of forms with at most ``most`` terms, simplest first."""
    terms = np.array(np.triu_indices(size))
    linear, before = terms[0] == 0, terms[1] < known
    families = terms[1] == 0, linear & before, linear, before, terms[0] >= 0
    return (terms[:, family] for family in families if family.sum() <= most)


def _least_squares(z: np.ndarray, bases: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best forms (K, Z, Z) on these terms, and the share (K,) that they miss."""
    design, forms = z[:, terms[0]] * z[:, terms[1]], np.zeros((bases.shape[1], z.shape[1], z.shape[1]))
    units = np.sqrt((design**2).mean(axis=0))
    units[units == 0] = np.inf
    coefficients = np.linalg.lstsq(design / units, bases, rcond=1e-7)[0] / units[:, None]
    forms[:, terms[0], terms[1]] = coefficients.T
    return (forms + forms.mT) / 2, unexplained(design @ coefficients - bases, bases)


def _split(
    z: np.ndarray, paid: np.ndarray, terms: np.ndarray, along: np.ndarray
) -> tuple[list[np.ndarray], list[float]] | None:
    """Forms (Z, Z) and the edges between them, taking each time the longest run that fits exactly."""
    ends, start = [*(np.flatnonzero(np.diff(along)) + 1).tolist(), len(z)], 0
    pieces: list[np.ndarray] = []
    edges: list[float] = []

    def fails(end: int) -> bool:
        return bool(_least_squares(z[start:end], paid[start:end], terms)[1][0] > EXACT**2)

    while len(pieces) < MAX_PIECES:
        # A piece with hardly more samples than terms would fit anything.
        ends = [end for end in ends if end >= start + 5 * terms.shape[1]]
        if not ends or fails(ends[0]):
            break
        end = ends[bisect_left(ends, True, key=fails) - 1]
        pieces.append(_least_squares(z[start:end], paid[start:end], terms)[0][0])
        if end == len(z):
            return pieces, edges
        edges.append((along[end - 1] + along[end]) / 2)
        start = end
    return None
