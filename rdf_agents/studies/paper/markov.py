"""Whether the state before the last one still helps to predict the next."""

from typing import NamedTuple

import numpy as np

from rdf_gym import Trajectories

# A figure on fewer patients could single one out.
MIN_PATIENTS = 11
RESAMPLES = 1000


class Dependence(NamedTuple):
    """Each is an estimate and its 95% interval, (3,)."""

    # The chance of the outcome after staying in the state, and after arriving from another.
    stayed: np.ndarray
    arrived: np.ndarray
    # The second less the first. It is zero in a Markov process.
    difference: np.ndarray


def dependence(logs: Trajectories, state: int, action: int, outcome: np.ndarray) -> Dependence | None:
    """For steps that take ``action`` in ``state``. None if either kind of step has too few patients.

    :param outcome: (S,), true for the next states that count.
    """
    rows = np.flatnonzero((logs.observation == state) & (logs.action == action) & (logs.step > 0))
    patients, patient = np.unique(logs.patient[rows], return_inverse=True)
    steps, events = np.zeros((2, len(patients), 2))
    cells = patient, (logs.observation[rows - 1] != state).astype(int)
    np.add.at(steps, cells, 1)
    np.add.at(events, cells, outcome[logs.next_observation[rows]])
    if (steps > 0).sum(0).min() < MIN_PATIENTS:
        return None
    # A patient's hours are alike, so whole patients are resampled.
    draws = np.random.default_rng(0).multinomial(
        len(patients), np.ones(len(patients)) / len(patients), RESAMPLES
    )
    copies = np.vstack([np.ones(len(patients)), draws])
    stayed, arrived = (copies @ events / np.maximum(copies @ steps, 1)).T
    return Dependence(
        *(np.append(x[0], np.quantile(x[1:], [0.025, 0.975])) for x in (stayed, arrived, arrived - stayed))
    )
