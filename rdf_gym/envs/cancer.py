"""Chemotherapy for low-grade glioma."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rdf_gym.checks import check_count, check_number
from rdf_gym.envs.base import Draws, PreferenceEnv, State

START_PROLIFERATIVE, START_QUIESCENT = 7.13, 41.2


class CancerEnv(PreferenceEnv):
    """The tumour growth inhibition model of Ribba et al. (2012), in monthly steps.

    It is a benchmark, not a clinical model.

    ## Action Space
    0 waits and 1 gives a dose.

    ## Observation Space
    The drug's concentration C; proliferative, quiescent and damaged quiescent tissue P, Q and D in mm;
    and the month. The tumour's diameter is M = P + Q + D.

    ## Rewards
    0. shrinkage, in mm: ``c1 (M - M')``, plus ``M0 - M'`` in the last month.
    1. side effects: ``-c2 C'``.

    ## Starting State
    (0, 7.13, 41.2, 0, 0).

    ## Episode End
    It terminates after ``horizon`` months. There is no discount.

    ## Arguments
    ``lambda_P`` is the growth rate, ``k_PQ`` and ``k_QpP`` the rates from P to Q and from D to P,
    ``delta_Qp`` the clearance of D, ``KDE`` the drug's decay, ``potency`` its effect and ``K`` the
    largest diameter. ``noise`` and ``start_variation`` are standard deviations of the logarithm of
    mean-one factors on each tissue, drawn every month and once per patient.
    """

    gamma = 1.0
    deployment = (0.5, 1.0)
    observation_names = ("concentration", "proliferative", "quiescent", "damaged", "month")
    action_names = ("wait", "dose")
    behaviour = (0.8, 0.2)

    def __init__(
        self,
        preference: ArrayLike = 0.75,
        vector_reward: bool = False,
        render_mode: str | None = None,
        *,
        lambda_P: float = 0.121,
        k_PQ: float = 0.0295,
        k_QpP: float = 0.0031,
        delta_Qp: float = 0.00867,
        potency: float = 0.729,
        KDE: float = 0.24,
        K: float = 100.0,
        c1: float = 0.1,
        c2: float = 0.5,
        horizon: int = 30,
        noise: float = 0.0,
        start_variation: float = 0.0,
    ) -> None:
        super().__init__(("shrinkage", "side effects"), preference, vector_reward, render_mode)
        self.lambda_P = check_number("lambda_P", lambda_P, 0, 1)
        self.k_PQ = check_number("k_PQ", k_PQ, 0, 1)
        self.k_QpP = check_number("k_QpP", k_QpP, 0, 1)
        self.delta_Qp = check_number("delta_Qp", delta_Qp, 0, 1 - k_QpP)
        self.KDE = check_number("KDE", KDE, 0, 0.999)
        # A stronger drug would kill more tissue in a month than there is.
        self.potency = check_number("potency", potency, 0, (1 - k_PQ) / (1 - KDE))
        self.K = check_number("K", K, START_PROLIFERATIVE + START_QUIESCENT)
        self.c1, self.c2 = check_number("c1", c1), check_number("c2", c2)
        self.horizon = check_count("horizon", horizon)
        self.noise = check_number("noise", noise, 0, 1)
        self.start_variation = check_number("start_variation", start_variation, 0, 1)
        unbounded = float(np.finfo(np.float32).max)
        high = np.array([horizon, unbounded, unbounded, unbounded, horizon])
        self.observation_space = gym.spaces.Box(np.zeros(5), high, dtype=np.float64)
        self.action_space = gym.spaces.Discrete(2)

    def begin(self, draws: Draws) -> State:
        p, q = _varied((START_PROLIFERATIVE, START_QUIESCENT), self.start_variation, draws)
        return 0.0, p, q, 0.0, 0.0, p + q

    def advance(self, state: State, action: Any, draws: Draws) -> tuple[State, np.ndarray, Any]:
        c, p, q, d, month, first_diameter = state
        diameter = p + q + d
        c = (1 - self.KDE) * (c + action)
        killed = self.potency * self.KDE * c
        growth = 1 + self.lambda_P - self.k_PQ - self.lambda_P / self.K * diameter - killed
        # Noise can push the diameter so far past K that growth would turn negative.
        p = p * growth * (growth > 0.0) + self.k_QpP * d
        q = q * (1.0 - killed) + self.k_PQ * p
        d = d * (1 - self.k_QpP - self.delta_Qp) + killed * q
        p, q, d = _varied((p, q, d), self.noise, draws)
        month = month + 1.0
        ended, new_diameter = month >= self.horizon, p + q + d
        shrinkage = self.c1 * (diameter - new_diameter) + ended * (first_diameter - new_diameter)
        return (c, p, q, d, month, first_diameter), np.array((shrinkage, -self.c2 * c)).T, ended

    def observe(self, state: State) -> np.ndarray:
        return np.array(state[:5]).T

    def reward_coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        """The bases of every step (K, 12), and what the last step adds, on (1, state, dose, next state)."""
        tissue, next_concentration, next_tissue = slice(2, 5), 7, slice(8, 11)
        every, last = np.zeros((2, 2, 12))
        every[0, tissue], every[0, next_tissue] = self.c1, -self.c1
        every[1, next_concentration] = -self.c2
        last[0, 0], last[0, next_tissue] = START_PROLIFERATIVE + START_QUIESCENT, -1
        return every, last

    def picture(self, states: list[State], actions: list[int]) -> np.ndarray:
        from rdf_gym.pictures import draw_treatment

        return draw_treatment(np.array([self.observe(state) for state in states]), actions, self.horizon)


def _varied(tissues: State, spread: float, draws: Draws) -> State:
    if not spread:
        return tissues
    return tuple(size * np.exp(spread * draws.standard_normal() - spread**2 / 2) for size in tissues)
