"""Reward bases of continuous tasks, as data that a checkpoint can hold.

They are functions of ``z = (1, observation, action features, next observation)``, of length Z.
"""

from dataclasses import dataclass

import numpy as np

# A fit that leaves less of a basis unexplained than this is exact, up to single precision.
EXACT = 1e-5
MAX_QUADRATIC_TERMS = 2000


@dataclass(eq=False)
class Rewards:
    """A sum of R pieces. Piece r pays ``z @ forms[r, k] @ z`` where ``low[r] < observation <= high[r]``."""

    # (R, K, Z, Z), symmetric.
    forms: np.ndarray
    # (R, D)
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def everywhere(cls, form: np.ndarray, features: int) -> "Rewards":
        """One piece (K, Z, Z) that pays at every observation of that many features."""
        return cls(form[None], np.full((1, features), -np.inf), np.full((1, features), np.inf))


def symmetric_forms(coefficients: np.ndarray) -> np.ndarray:
    """The forms (..., Z, Z) of linear functions (..., Z)."""
    forms = np.zeros((*coefficients.shape, coefficients.shape[-1]))
    forms[..., 0, :] = coefficients
    return (forms + forms.mT) / 2


def fit_form(z: np.ndarray, bases: np.ndarray, known: int) -> tuple[np.ndarray, bool]:
    """A form (K, Z, Z) for samples ``z`` (N, Z) and ``bases`` (N, K), and whether it is exact.

    Each basis takes the simplest family that fits it exactly, so that a reward of the current state is
    not credited to the next one, which the model predicts. Failing that, it takes the best by the
    Bayesian information criterion.

    :param known: how many entries of ``z`` are known before the step.
    """
    size = z.shape[1]
    rows, columns = np.triu_indices(size)
    linear, before = rows == 0, columns < known
    families = [columns == 0, linear & before, linear, before, np.ones(len(rows), bool)]
    forms, best = np.zeros((bases.shape[1], size, size)), np.full(bases.shape[1], np.inf)
    for terms in families:
        if terms.sum() > min(MAX_QUADRATIC_TERMS, max(len(z) / 2, 1)):
            continue
        design = z[:, rows[terms]] * z[:, columns[terms]]
        units = np.sqrt((design**2).mean(axis=0)) + 1e-300
        coefficients = np.linalg.lstsq(design / units, bases, rcond=1e-7)[0] / units[:, None]
        error = ((design @ coefficients - bases) ** 2).mean(axis=0) / ((bases**2).mean(axis=0) + 1e-300)
        criterion = len(z) * np.log(np.maximum(error, EXACT**2)) + terms.sum() * np.log(len(z))
        criterion[error <= EXACT**2] = -np.inf
        for basis in np.flatnonzero(criterion < best):
            forms[basis], best[basis] = 0, criterion[basis]
            forms[basis, rows[terms], columns[terms]] = coefficients[:, basis]
        if (best == -np.inf).all():
            break
    return (forms + forms.mT) / 2, bool((best == -np.inf).all())
