"""The linear system of a fixed policy, which every step of solving and differentiating needs."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from rdf_agents.tabular.backends import Array, Backend

# Takes right-hand sides (N, S) and whether to transpose; solves (I - P_flow) x = right.
DirectSolver = Callable[[Array, bool], Array]

# The smallest residual that float64 can show, as a share of the largest value.
ROUNDING = 64 * np.finfo(np.float64).eps


class PolicySystem:
    """Solves ``x = right + discount * P_policy @ x``, or its transpose.

    Large problems try BiCGSTAB, which never forms the matrix, and factorise only if that stalls.

    :param flow: (N, S, A), the policy times each state's discount.
    :param drift: ``gamma / (1 - gamma)`` where all states share one discount, else 0.
    """

    def __init__(self, operator: Any, flow: Array, drift: float) -> None:
        self.operator, self.flow, self.drift = operator, flow, drift
        self._direct: DirectSolver | None = None

    def solve(self, right: Array, tolerance: Array, transpose: bool) -> Array:
        """The solution (N, S), with a residual of at most ``tolerance`` (N,)."""
        operator, flow = self.operator, self.flow

        def multiply(x: Array) -> Array:
            return x - self._follow(x, transpose)

        if self._direct is None and operator.patience:
            with np.errstate(all="ignore"):
                x = _bicgstab(operator.backend, multiply, self._deflate, right, tolerance, operator.patience)
            if x is not None:
                return x
        if self._direct is None:
            self._direct = operator.factorize(flow)
        return self._direct(right, transpose)

    @cached_property
    def _follow(self) -> Callable[[Array, bool], Array]:
        return self.operator.follower(self.flow)

    def _deflate(self, x: Array) -> Array:
        """Moves the eigenvalue ``1 - gamma`` of constant vectors to 1: the slow mode of every chain."""
        return x + self.drift * x.mean(-1)[:, None] if self.drift else x


def _bicgstab(
    backend: Backend,
    multiply: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    right: Array,
    tolerance: Array,
    iterations: int,
) -> Array | None:
    """N systems at once, sharing each product. None if any of them has not converged."""
    xp = backend.xp

    def dot(a: Array, b: Array) -> Array:
        return xp.linalg.vecdot(a, b)[:, None]

    def ratio(top: Array, bottom: Array) -> Array:
        return xp.where(active & (bottom != 0), top / bottom, 0.0)

    # Sparse rewards would soon leave the usual shadow, the first residual, orthogonal to later ones.
    shadow = backend.array(np.random.default_rng(0).standard_normal((1, right.shape[1])))
    x, residual, direction, rho = 0 * right, right, right, dot(shadow, right)
    for _ in range(iterations):
        active = ~(backend.largest(residual) <= tolerance)[:, None]
        if not active.any():
            # The updated residual can drift from the true one.
            allowed = 2 * xp.maximum(tolerance, ROUNDING * backend.largest(x))
            return x if (backend.largest(right - multiply(x)) <= allowed).all() else None
        step = precondition(direction)
        image = multiply(step)
        alpha = ratio(rho, dot(shadow, image))
        residual = residual - alpha * image
        correction = precondition(residual)
        response = multiply(correction)
        omega = ratio(dot(response, residual), dot(response, response))
        x += alpha * step + omega * correction
        residual -= omega * response
        rho, previous = dot(shadow, residual), rho
        direction = residual + ratio(rho * alpha, previous * omega) * (direction - omega * image)
    return None
