"""Bounds on each transition probability."""

from typing import Any

import numpy as np

from rdf_agents.robust.layout import Layout, reachable, read_distributions, read_rows
from rdf_agents.robust.loops.rows import pour
from rdf_agents.robust.sets.balls import read_radius
from rdf_agents.robust.sets.base import NextRewards
from rdf_agents.robust.sets.rows import RowNature, RowSet
from rdf_gym import checks

# Differences of probability below this are rounding.
_ROUNDING = 1e-12


class Intervals(RowSet):
    """The kernels with ``lower <= kernel <= upper``: dense (S, A, S), or SciPy sparse (S * A, S).

    Bounds may stick out of [0, 1]. An entry missing from a sparse bound is 0.
    """

    entry_arrays = ("floor", "room")
    row_arrays = ("slack",)

    def __init__(self, lower: Any, upper: Any) -> None:
        (low, shape), (high, other_shape) = read_rows("lower", lower), read_rows("upper", upper)
        if shape != other_shape:
            raise ValueError(f"lower has shape {shape} and upper {other_shape}; pass the same for both.")
        layout = Layout.of(abs(low) + abs(high), shape, checks.is_sparse(lower) or checks.is_sparse(upper))
        self._bound(layout, layout.take(low), layout.take(high))

    def _bound(self, layout: Layout, lower: np.ndarray, upper: np.ndarray) -> None:
        super().__init__(layout)
        lower = np.maximum(lower, 0)
        for entry in np.flatnonzero(lower > upper + _ROUNDING)[:1]:
            raise ValueError(
                f"The bounds cross at {layout.name_entry(entry)}: lower is {lower[entry]:g} and upper is "
                f"{upper[entry]:g}. Pass lower <= upper."
            )
        least, most = (layout.matrix(bound) @ np.ones(self.states) for bound in (lower, upper))
        for row in np.flatnonzero(np.maximum(least - 1, 1 - most) > checks.SUM_TOLERANCE)[:1]:
            raise ValueError(
                f"The set is empty at {layout.name_row(row)}: lower sums to {least[row]:.6g} and upper to "
                f"{most[row]:.6g}. Widen the bounds until 1 lies between."
            )
        # Bounds that miss 1 by rounding leave one row, which is scaled to fit.
        if ((least > 1) | (most < 1)).any():
            lower = np.where(layout.spread(most < 1), upper, lower)
            lower /= layout.spread(np.where(most < 1, most, np.maximum(least, 1)))
        self.floor, self.room = lower, np.maximum(upper - lower, 0)
        self.slack = np.where(most < 1, 0, np.maximum(1 - least, 0))

    def is_rectangular(self, level: str, among: np.ndarray | None = None) -> bool:
        return True

    def movable(self) -> np.ndarray:
        choices = self.layout.reduce(np.add, (self.room > _ROUNDING).astype(int))
        surplus = self.layout.reduce(np.add, self.room) - self.slack
        return (choices > 1) & (np.minimum(self.slack, surplus) > _ROUNDING)

    def make_nature(self, next_rewards: NextRewards) -> "IntervalNature":
        return IntervalNature(self, next_rewards)


class LInfBall(Intervals):
    """The kernels with every entry within ``radius`` of the nominal. Its arguments are ``L1Ball``'s."""

    def __init__(self, nominal: Any, radius: Any, keep_support: bool = True, *, support: Any = None) -> None:
        matrix, shape = read_distributions("nominal", nominal)
        layout = reachable(matrix, shape, checks.is_sparse(nominal), keep_support, support, alike=False)
        centre, radii = (
            layout.take(matrix),
            layout.spread(np.minimum(read_radius(radius, layout, (), "sa"), 1)),
        )
        self._bound(layout, centre - radii, centre + radii)


class IntervalNature(RowNature):
    def __init__(self, intervals: Intervals, next_rewards: NextRewards) -> None:
        super().__init__(intervals.layout, next_rewards)
        self.bounds = intervals.floor, intervals.room, intervals.slack

    def fill(self, rows: np.ndarray, weights: np.ndarray) -> None:
        pour(self.indptr, rows, self.sorted_entries(rows), *self.bounds, self.reply)
