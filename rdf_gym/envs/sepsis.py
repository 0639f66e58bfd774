"""The ICU-Sepsis benchmark, with the cost of treatment as a second basis."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rdf_gym.checks import check_count
from rdf_gym.envs.base import Draws, State
from rdf_gym.envs.tabular import TabularEnv

DEATH, SURVIVAL, ABSORBING = 713, 714, 715
LEVELS = 5
FLUID, VASOPRESSOR = np.divmod(np.arange(LEVELS**2), LEVELS)


class IcuSepsisEnv(TabularEnv):
    """The decision problem that Choudhary, Gupta and Thomas estimated from records of patients with sepsis.

    Its tables come from their ``icu-sepsis`` package: ``pip install 'rdf-rl[sepsis]'``. Survival is
    0.7801 under random actions, 0.7818 under the clinicians' policy and 0.8751 at best.

    ## Action Space
    5 × fluid level + vasopressor level, each from 0 to 4. ``info["action_mask"]`` allows the actions
    that were seen often enough. The others follow averaged dynamics, under which giving nothing looks
    free. ``behaviour`` (S, A) is the clinicians' policy, which does take masked actions at times.

    ## Observation Space
    ``Discrete(716)``: 713 clusters of patients, then death, survival and an absorbing state.

    ## Rewards
    0. survival: 1 on entering that state. ``reward_bases`` holds its probability.
    1. treatment: −0.1 (fluid level + vasopressor level) / 8.

    ## Starting State
    The benchmark's own distribution over clusters.

    ## Episode End
    It terminates on death or survival, and is truncated after ``horizon`` steps. There is no discount.

    ## Arguments
    The preference defaults to 1, survival alone, and deployment is from 0.5 to 1.
    """

    action_mask: np.ndarray

    def __init__(
        self,
        preference: ArrayLike = 1.0,
        vector_reward: bool = False,
        render_mode: str | None = None,
        *,
        horizon: int = 500,
    ) -> None:
        tables = _load_tables()
        transitions = tables.transitions.toarray().reshape(ABSORBING + 1, LEVELS**2, -1)
        bases = np.stack(np.broadcast_arrays(transitions[..., SURVIVAL], -0.1 * (FLUID + VASOPRESSOR) / 8), 2)
        bases[DEATH:] = 0
        super().__init__(
            tables.transitions,
            bases,
            tables.start,
            1.0,
            preference,
            vector_reward,
            render_mode,
            deployment=(0.5, 1.0),
            action_mask=tables.mask,
            reward_names=("survival", "treatment"),
            state_names=[*(f"cluster {index}" for index in range(DEATH)), "death", "survival", "absorbing"],
            action_names=[f"fluid {a}, vasopressor {b}" for a, b in zip(FLUID, VASOPRESSOR, strict=True)],
            max_episode_steps=check_count("horizon", horizon),
        )
        self.transitions = transitions
        self.terminal[DEATH:] = True
        self.behaviour, self.sofa = tables.clinicians.copy(), tables.sofa.copy()

    def advance(self, state: State, action: Any, draws: Draws) -> tuple[State, np.ndarray, Any]:
        successor, bases, ended = super().advance(state, action, draws)
        bases.T[0] = successor[0] == SURVIVAL
        return successor, bases, ended

    def picture(self, states: list[State], actions: list[int]) -> np.ndarray:
        from rdf_gym.pictures import draw_sepsis

        path = np.array([int(state) for (state,) in states])
        now, alive = path[-1], path[path < DEATH]
        choices = self.behaviour[now].reshape(LEVELS, LEVELS) * (now < DEATH)
        allowed = self.action_mask[now].reshape(LEVELS, LEVELS)
        doses = np.array([FLUID[actions], VASOPRESSOR[actions]])
        return draw_sepsis(
            self.sofa[alive], doses, choices, allowed, f"Step {len(actions)}: {self.state_names[now]}"
        )


class _Tables(NamedTuple):
    transitions: Any
    start: np.ndarray
    mask: np.ndarray
    clinicians: np.ndarray
    sofa: np.ndarray


@cache
def _load_tables() -> _Tables:
    """The benchmark's files, with transitions as sparse (S * A, S)."""
    from scipy.sparse import csr_array

    # Importing the package would import the retired gym, so only its files are read.
    package = find_spec("icu_sepsis")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("IcuSepsis-v0 needs the benchmark's tables: pip install 'rdf-rl[sepsis]'")
    assets = Path(package.origin).parent / "envs" / "assets"
    with np.load(assets / "dynamics.npz") as arrays:
        transitions = csr_array(arrays["tx_mat"].reshape(-1, ABSORBING + 1))
        start, clinicians, sofa = arrays["d_0"], arrays["expert_policy"], arrays["sofa_scores"]
    clinicians[DEATH:] = 1 / LEVELS**2
    mask = np.zeros(clinicians.shape, dtype=bool)
    _counts, *lines = (assets / "admissible_actions.txt").read_text(encoding="ascii").splitlines()
    for allowed, line in zip(mask, lines, strict=True):
        allowed[list(map(int, line.split()))] = True
    return _Tables(transitions, start, mask, clinicians, sofa)
