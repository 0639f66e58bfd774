"""What ``solve`` and ``evaluate`` return."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rdf_agents.robust.sets.base import Kernel, UncertaintySet
from rdf_agents.tabular import LowRank, Solution


@dataclass
class RobustSolution(Solution):
    """A ``tabular.Solution`` against nature.

    The robust optimum from each state lies between ``lower`` and ``upper`` (..., S). If ``exact``, both
    equal ``values``. If not, ``values``, ``q_values`` and ``policy`` solve the s-rectangular extension:
    ``values`` is then only a bound, the one that ``policy`` is sure to reach.
    ``transitions`` is the member of the set that nature plays against ``policy``.
    """

    exact: bool
    lower: Any
    upper: Any
    transitions: Any = field(repr=False)


@dataclass
class Evaluation:
    """A policy's worst-case return from the start lies between ``lower`` and ``upper``.

    If ``exact``, they are equal. ``transitions`` is the worst member of the set that was found, and
    attains ``upper``. ``state_bounds`` (..., S) is what dynamic programming gives from each state: a
    lower bound, which is the worst case itself if the set is tractable for these rewards.
    Against ``nature="max"``, swap lower and upper in all of this.
    """

    lower: Any
    upper: Any
    exact: bool
    state_bounds: np.ndarray = field(repr=False)
    transitions: Any = field(repr=False)

    @property
    def value(self) -> Any:
        """The worst-case return. Raises ValueError if only bounds are known."""
        if not self.exact:
            raise ValueError(f"The return is only known to lie between {self.lower} and {self.upper}.")
        return self.lower


def present_kernels(uncertainty: UncertaintySet, kernels: list[Kernel], shape: tuple[int, ...]) -> Any:
    """The parts' kernels in the caller's form, with leading axes ``shape``. Sparse ones come as a list."""
    states, actions = uncertainty.states, uncertainty.actions
    if isinstance(kernels[0], LowRank):
        stacks = (np.stack(arrays) for arrays in zip(*kernels, strict=True))
        return LowRank(*(stack.reshape(shape + stack.shape[1:]) for stack in stacks))
    if not uncertainty.sparse:
        return np.concatenate([kernel.toarray() for kernel in kernels]).reshape(
            *shape, states, actions, states
        )
    for kernel in kernels:
        kernel.eliminate_zeros()
    if not shape:
        return kernels[0]
    size = states * actions
    return [kernel[first : first + size] for kernel in kernels for first in range(0, kernel.shape[0], size)]
