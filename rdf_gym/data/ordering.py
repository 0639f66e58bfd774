"""Putting a table's rows in order of episode and time."""

import numpy as np

from rdf_gym.data import columns
from rdf_gym.data.table import Table


def sorted_rows(table: Table, episode: np.ndarray, step: str | None, check: bool) -> np.ndarray:
    """The indices (rows,) that sort the table. A repeated step is refused; with ``check``, a gap too."""
    if step is None:
        return np.argsort(episode, kind="stable")
    times = table.numbers(step)
    counted = np.isfinite(times).any()
    if counted:
        times = columns.numbers(table, step, np.arange(len(table)))
    else:
        times = table.seconds(step)
        problem = "the cell is neither a number nor a time written like 2024-01-31 14:00"
        table.refuse(step, np.flatnonzero(~np.isfinite(times)), problem)
    order = np.lexsort((times, episode))
    within = np.diff(episode[order]) == 0
    earlier, later = order[:-1][within], order[1:][within]
    gaps = times[later] - times[earlier]
    table.refuse(step, later[gaps == 0], "its episode has this step twice; delete one, or check episode=")
    if check and len(gaps):
        late = gaps > 1.01 * gaps.min()
        if late.any():
            # A date belongs to the patient, but a step's number does not.
            number = times[later[late].min()] - gaps.min()
            missing = f"step {number:g}" if counted and abs(number) < 10_000 else "a step"
            problem = (
                f"{missing} of its episode is missing; add it, or pass check_steps=False if steps are uneven"
            )
            table.refuse(step, later[late], problem)
    return order
