"""A simulated ICU stay whose true returns can be computed."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rdf_gym.checks import check_count
from rdf_gym.data import icu
from rdf_gym.envs import physiology
from rdf_gym.envs.base import Draws, PreferenceEnv, State
from rdf_gym.envs.tabular import TabularEnv


class HypotensionEnv(PreferenceEnv):
    """Hourly care of a hypotensive patient, with the states, actions and bases of the MIMIC-IV cohort.

    It is a benchmark, not a clinical model. A hidden severity drives every organ, so the observations
    are not Markov. ``transitions`` (H, A, H), ``reward_bases`` (H, A, K), ``start`` and ``terminal``
    describe the H = 162 hidden states, and ``observed`` (H,) gives each one's observation. The exact
    values of a policy (24, A) are therefore those of ``policy[observed]``.

    ## Action Space
    2 × vasopressor + bolus. ``behaviour`` (24, A) is a clinician-like policy that sees only the
    observation, so its logs have no hidden confounding. ``action_mask`` (24, A) allows what it does at
    least 3% of the time. ``info`` holds the current row of each.

    ## Observation Space
    12 × O2 + 6 × MAP + 3 × GCS + creatinine, where each is a level and 0 is healthy.

    ## Rewards
    0. pressure and kidneys: 60 − 10 (MAP + creatinine), of the state being left.
    1. lungs and brain: 60 − 10 (O2 + GCS).

    ## Starting State
    A mix of recovering patients, ill patients and patients in shock.

    ## Episode End
    It never terminates, and is truncated after ``horizon`` steps. The discount is 0.97, and exact values
    run on past the horizon. ``collect`` censors each stay after 24 to 72 steps.

    ## Arguments
    ``subgroup`` admits only patients in "coma" (GCS below 8) or with "acute hypotension" (MAP below 65).
    The preference defaults to 0.25 and 0.75 for these, and otherwise to 1.
    """

    gamma = icu.GAMMA
    deployment = icu.DEPLOYMENT
    state_names = icu.STATE_NAMES
    action_names = icu.ACTION_NAMES
    record_lengths = (24, 72)

    def __init__(
        self,
        preference: ArrayLike | None = None,
        vector_reward: bool = False,
        render_mode: str | None = None,
        *,
        subgroup: str | None = None,
        horizon: int = 72,
    ) -> None:
        preference = icu.group_preference(subgroup, preference)
        super().__init__(icu.REWARD_NAMES, preference, vector_reward, render_mode)
        self.max_episode_steps = check_count("horizon", horizon)
        self.observation_space = gym.spaces.Discrete(icu.N_STATES)
        self.action_space = gym.spaces.Discrete(icu.N_ACTIONS)
        self.observed = physiology.OBSERVED.copy()
        self.behaviour = physiology.behaviour()
        self.action_mask = self.behaviour >= icu.MIN_SUPPORT
        start = physiology.start()
        if subgroup is not None:
            start = start * self.subgroups((np.arange(len(start)),))[subgroup][0]
        hidden = TabularEnv(
            physiology.transitions(), icu.BASES[self.observed], start / start.sum(), self.gamma
        )
        self.transitions, self.reward_bases = hidden.transitions, hidden.reward_bases
        self.start, self.terminal, self._hidden = hidden.start, hidden.terminal, hidden

    def begin(self, draws: Draws) -> State:
        return self._hidden.begin(draws)

    def advance(self, state: State, action: Any, draws: Draws) -> tuple[State, np.ndarray, Any]:
        return self._hidden.advance(state, action, draws)

    def observe(self, state: State) -> Any:
        return self.observed[state[0]]

    def describe(self, state: State) -> dict[str, Any]:
        return describe_care(self.observe(state), self.action_mask, self.behaviour, synthetic=True)

    def subgroups(self, state: State) -> dict[str, tuple[Any, float]]:
        """For each subgroup, whether a patient admitted in this state belongs, and its preference."""
        return icu.subgroups(physiology.MAP_MMHG[state[0]], physiology.GCS_SCORE[state[0]])

    def picture(self, states: list[State], actions: list[int]) -> np.ndarray:
        return picture_care([self.observe(state) for state in states], actions, "a synthetic stay")


def describe_care(
    observation: Any, mask: np.ndarray, behaviour: np.ndarray, synthetic: bool
) -> dict[str, Any]:
    """The ``info`` of both ICU environments."""
    return {
        "action_mask": mask.take(observation, axis=0).view(np.int8),
        "behaviour": behaviour.take(observation, axis=0),
        "synthetic": np.full(len(observation), synthetic) if observation.ndim else synthetic,
    }


def picture_care(observations: list[int], actions: list[int], source: str) -> np.ndarray:
    """The picture of both ICU environments."""
    from rdf_gym.pictures import draw_stay

    return draw_stay(icu.LEVELS[observations], actions, icu.LEVEL_NAMES, 72, source)
