"""Compile the algorithms of ``bellman`` whole, for small dense problems.

There a solve takes less time than a few dozen NumPy calls. Inside numba ``Fused`` stands in for the
operator and ``kernels`` for its backend, so the same source runs as Python and as machine code.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_attribute, overload_method, register_jitable

from rdf_agents.tabular import kernels

# Numba would otherwise insist that an overload and its implementation have the same annotations.
LENIENT: dict[str, Any] = {"strict": False}


class Fused(NamedTuple):
    """The transitions (B, S * A, S) of a ``Dense`` operator."""

    rows: np.ndarray


def fusible(algorithm: Callable[..., Any]) -> Callable[..., Any]:
    """Run ``algorithm(operator, ...)`` compiled where the operator has a fused form."""
    machine_code = kernels.compiled(algorithm)

    def run(operator: Any, *arguments: Any) -> Any:
        if operator.fused is None:
            return algorithm(operator, *arguments)
        return machine_code(operator.fused, *arguments)

    run.__doc__ = algorithm.__doc__
    return run


# Marks a helper that fusible algorithms call.
helper = register_jitable(error_model="numpy")


def _method(function: Callable[..., Any]) -> None:
    def implementation(self: Any, *arguments: Any) -> Callable[..., Any] | None:
        return function if self.instance_class is Fused else None

    overload_method(types.NamedUniTuple, function.__name__, **LENIENT)(implementation)


@overload_attribute(types.NamedUniTuple, "backend", **LENIENT)
def _backend(self: Any) -> Callable[..., Any] | None:
    return (lambda self: kernels) if self.instance_class is Fused else None


@helper
def _products(left: np.ndarray, right: np.ndarray, flip: bool) -> np.ndarray:
    """Each model's block of the rows ``left`` (N, X), times its matrix in ``right`` or the transpose."""
    models, block = len(right), len(left) // len(right)
    result = np.empty((len(left), right.shape[1 if flip else 2]))
    for model in range(models):
        start, stop = model * block, (model + 1) * block
        if flip:
            np.dot(left[start:stop], right[model].T, result[start:stop])
        else:
            np.dot(left[start:stop], right[model], result[start:stop])
    return result


@_method
def expect(self: Fused, *arguments: Any) -> np.ndarray:
    (values,) = arguments
    return _products(values, self.rows, True).reshape(len(values), values.shape[1], -1)


@_method
def propagate(self: Fused, *arguments: Any) -> np.ndarray:
    (flow,) = arguments
    return _products(flow.reshape(len(flow), -1), self.rows, False)


@_method
def system(self: Fused, *arguments: Any) -> np.ndarray:
    flow, _ = arguments
    return kernels.lu_factor(self.rows, flow)


@_method
def solve(self: Fused, *arguments: Any) -> np.ndarray:
    factors, right, _, transpose = arguments
    return kernels.lu_solve(factors, right, transpose)
