"""Checks of users' input, shared with ``rdf_agents``. Each error names the value and the fix."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# Wide enough for float32 rows, narrow enough to catch a mistyped probability.
SUM_TOLERANCE = 1e-5


def check_number(name: str, value: Any, low: float = 0.0, high: float = math.inf) -> float:
    """Return ``value`` as a finite float in [low, high]."""
    if not (isinstance(value, (float, int, Real)) and math.isfinite(value) and low <= float(value) <= high):
        raise ValueError(f"{name} is {value!r}; pass a finite number in [{low:g}, {high:g}].")
    return float(value)


def check_count(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    """Return ``value`` as an int in [low, high]."""
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise ValueError(f"{name} is {value!r}; pass a whole number {span}.")
    return int(value)


def float_array(name: str, values: ArrayLike) -> np.ndarray:
    """Return ``values`` as a float64 array, without a copy where it is one."""
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None


def finite_array(name: str, values: ArrayLike) -> np.ndarray:
    """Return ``values`` as a float64 array with no NaN or infinity."""
    array = float_array(name, values)
    finite = np.isfinite(array)
    if not finite.all():
        index = _first(~finite)
        raise ValueError(f"{_entry(name, index)} is {array[index]}; replace it with a finite number.")
    return array


def check_distributions(name: str, rows: np.ndarray) -> None:
    """Require that the last axis of ``rows`` holds probabilities that sum to 1."""
    if not rows.min() >= 0:
        index = _first(~(rows >= 0))
        raise ValueError(f"{_entry(name, index)} is {rows[index]}; it must be a number from 0 to 1.")
    _check_sums(name, rows @ np.ones(rows.shape[-1]))


def is_sparse(array: Any) -> bool:
    """Whether this is a SciPy sparse matrix; asking SciPy would import it."""
    return hasattr(array, "tocsr")


def transition_shape(shape: tuple[int, ...], sparse: bool) -> tuple[int, int]:
    """The numbers of states and actions in dense (S, A, S) or sparse (S * A, S) transitions."""
    if 0 not in shape:
        if sparse and len(shape) == 2 and shape[0] % shape[1] == 0:
            return shape[1], shape[0] // shape[1]
        if not sparse and len(shape) == 3 and shape[0] == shape[2]:
            return shape[0], shape[1]
    raise ValueError(
        f"transitions has shape {tuple(shape)}; pass a dense (states, actions, states) array "
        "or a SciPy sparse (states * actions, states) matrix."
    )


def sparse_transitions(transitions: Any) -> Any:
    """A checked float64 CSR copy of sparse (S * A, S) transitions, with rows that sum to exactly 1."""
    from scipy.sparse import csr_array

    states, actions = transition_shape(transitions.shape, sparse=True)
    matrix = csr_array(transitions, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    for entry in np.flatnonzero(~(matrix.data >= 0))[:1]:
        row = int(np.searchsorted(matrix.indptr, entry, side="right")) - 1
        where = _entry("transitions", (*divmod(row, actions), int(matrix.indices[entry])))
        raise ValueError(f"{where} is {matrix.data[entry]}; it must be a number from 0 to 1.")
    sums = matrix.sum(axis=1)
    _check_sums("transitions", sums.reshape(states, actions))
    matrix.data /= np.repeat(sums, np.diff(matrix.indptr))
    return matrix


def check_mask(action_mask: ArrayLike, states: int, actions: int) -> np.ndarray:
    """A boolean (S, A) copy of a mask that leaves every state an action."""
    mask = finite_array("action_mask", action_mask) != 0
    if mask.shape != (states, actions):
        raise ValueError(f"action_mask has shape {mask.shape}; pass ({states}, {actions}).")
    for state in np.flatnonzero(~mask.any(axis=1))[:1]:
        raise ValueError(f"action_mask allows no action in state {state}; allow at least one.")
    return mask


def preference_weights(preference: ArrayLike, n_bases: int) -> np.ndarray:
    """The weights (K,) of one preference. With two bases a number ``w`` means ``(w, 1 - w)``."""
    weights = finite_array("preference", preference)
    if weights.ndim == 0 and n_bases == 2:
        first = check_number("preference", float(weights), 0, 1)
        return np.array([first, 1 - first])
    weights = np.atleast_1d(weights)
    if weights.shape != (n_bases,):
        raise ValueError(f"preference is {weights.tolist()}; pass one weight for each of {n_bases} bases.")
    if weights.min() < 0:
        raise ValueError(f"preference is {weights.tolist()}; its weights must not be negative.")
    if abs(weights.sum() - 1) > SUM_TOLERANCE:
        raise ValueError(
            f"preference {weights.tolist()} sums to {weights.sum():.6g}; scale its weights to sum to 1."
        )
    return weights / weights.sum()


def check_names(name: str, names: Any, count: int, stem: str) -> tuple[str, ...]:
    """``count`` labels: those given, or ``stem 0``, ``stem 1`` and so on."""
    if names is None:
        return tuple(f"{stem} {index}" for index in range(count))
    if isinstance(names, str) or len(names) != count:
        raise ValueError(f"{name} is {names!r}; pass a list of {count} names.")
    return tuple(map(str, names))


def _check_sums(name: str, sums: np.ndarray) -> None:
    wrong = np.abs(sums - 1) > SUM_TOLERANCE
    if wrong.any():
        index = _first(wrong)
        raise ValueError(f"{_entry(name, index)} sums to {sums[index]:.6g}; scale it to sum to 1.")


def _first(flags: np.ndarray) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(flags.argmax(), flags.shape)))


def _entry(name: str, index: tuple[int, ...]) -> str:
    return f"{name}{list(index)}" if index else name
