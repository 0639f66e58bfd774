"""A walk in the plane, where the best height is just under a cliff."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rdf_gym.envs.base import Draws, PreferenceEnv, State

STEP_RIGHT, STEP_UP, EDGE = 1.5, 5.0, 25.0
STRIP, INSIDE, OUTSIDE = 2.5, 5.0, -1.0
CLIFF, CURVATURE, GROUND, FALLEN = 13.0, 20 / 17, -1.0, -201.0


class World2DEnv(PreferenceEnv):
    """The 2D-World of Sharma et al., section 6.2. No one step length describes both axes.

    ## Action Space
    0 adds 1.5 to x, and 1 adds 5 to y.

    ## Observation Space
    The position (x, y).

    ## Rewards
    Both are paid on the position being left.

    0. strip: 5 where ``x <= 2.5``, and -1 elsewhere.
    1. height: ``20 / 17 y**2 - 1`` where ``y <= 13``, and -201 beyond that cliff.

    ## Starting State
    (0, 0).

    ## Episode End
    It terminates when x or y exceeds 25. The paper gives no discount; ours is 0.9.
    """

    gamma = 0.9
    deployment = (0.8, 1.0)
    observation_names = ("x", "y")
    action_names = ("right", "up")
    behaviour = (0.5, 0.5)

    def __init__(
        self, preference: ArrayLike = 1.0, vector_reward: bool = False, render_mode: str | None = None
    ) -> None:
        super().__init__(("strip", "height"), preference, vector_reward, render_mode)
        farthest = EDGE + np.array([STEP_RIGHT, STEP_UP])
        self.observation_space = gym.spaces.Box(np.zeros(2), farthest, dtype=np.float64)
        self.action_space = gym.spaces.Discrete(2)

    def begin(self, draws: Draws) -> State:
        return 0.0, 0.0

    def advance(self, state: State, action: Any, draws: Draws) -> tuple[State, np.ndarray, Any]:
        x, y = state
        strip = (x <= STRIP) * INSIDE + (x > STRIP) * OUTSIDE
        height = (y <= CLIFF) * (CURVATURE * y**2 + GROUND) + (y > CLIFF) * FALLEN
        x, y = x + STEP_RIGHT * (action == 0), y + STEP_UP * (action == 1)
        return (x, y), np.array((strip, height)).T, (x > EDGE) | (y > EDGE)

    def observe(self, state: State) -> np.ndarray:
        return np.array(state).T

    def reward_pieces(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Quadratic forms (4, K, 6, 6) in (1, x, y, up, x', y'), and the bounds (4, 2) where each pays."""
        forms, low, high = np.zeros((4, 2, 6, 6)), np.full((4, 2), -np.inf), np.full((4, 2), np.inf)
        forms[range(4), (0, 0, 1, 1), 0, 0] = INSIDE, OUTSIDE, GROUND, FALLEN
        forms[2, 1, 2, 2] = CURVATURE
        high[0, 0] = low[1, 0] = STRIP
        high[2, 1] = low[3, 1] = CLIFF
        return forms, low, high

    def ending_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The bounds (2,) that an observation must keep within for the episode to go on."""
        return np.full(2, -np.inf), np.full(2, EDGE)

    def picture(self, states: list[State], actions: list[int]) -> np.ndarray:
        from rdf_gym.pictures import draw_plane

        ticks = np.linspace(0, EDGE, 501)
        bases = self.advance((ticks, ticks), 0, self.np_random)[1]
        return draw_plane(np.array(states), ticks, bases, self.preference)
