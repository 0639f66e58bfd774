"""Sample a finite environment by heading for the state-action pairs that are least known."""

from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from rdf_agents import tabular
from rdf_agents.returns import BudgetSpent, Simulator, chance
from rdf_agents.returns.exact import frequencies
from rdf_agents.task import Samples
from rdf_agents.task.finite import Grid

# An environment that has neither varied nor drawn a random number is taken to be deterministic after so
# many tries of every pair, and so many steps.
CONFIRMATIONS, CONFIRMING_STEPS = 4, 1000
MAX_TRIES = 4096
# The steps to spend, unless the agent has a cap.
STEPS = 500_000
# Episodes in a row that may fail to reach a wanted pair.
PATIENCE = 100
RESTART, FOUND = 0, 1


def explore(simulator: Simulator, rng: np.random.Generator) -> tuple[Samples, dict[int, Any]]:
    """Samples whose observations are grid positions, and the action masks that ``info`` gave."""
    explorer, tries = _Explorer(simulator), 1
    cap = simulator.max_steps
    simulator.max_steps = STEPS if cap == np.inf else cap
    simulator.env.reset(seed=int(rng.integers(2**30)))
    position = chance.position(simulator.env)
    with suppress(BudgetSpent):
        while tries <= MAX_TRIES:
            explorer.try_all(tries)
            confirmed = tries >= CONFIRMATIONS and len(explorer.log) >= CONFIRMING_STEPS
            if confirmed and position == chance.position(simulator.env) and not explorer.varies():
                break
            tries *= 4 if tries < CONFIRMATIONS else 2
    simulator.max_steps = cap
    if not explorer.log:
        simulator.spend(1)
    samples = Samples(*map(np.array, zip(*explorer.log, strict=True)))
    if not np.isfinite(samples.bases).all():
        raise ValueError("The environment gave a reward that is NaN or infinite; it must be finite.")
    return samples, explorer.masks


class _Explorer:
    """States are numbered as they are met, after two of its own: RESTART and FOUND."""

    def __init__(self, simulator: Simulator) -> None:
        self.simulator, space = simulator, simulator.env.action_space
        self.actions, self.first_action = int(space.n), int(space.start)  # type: ignore[attr-defined]
        self.grid: Any = Grid.of(simulator.env.observation_space)
        self.codes: dict[Any, int] = {}
        self.states: dict[int, int] = {}
        self.masks: dict[int, Any] = {}
        # How often each action was tried in each state; infinitely often where it is not allowed.
        self.tried = [[np.inf] * self.actions, [np.inf] * self.actions]
        self.moves: Counter[tuple[int, int]] = Counter()
        self.log: list[tuple[Any, ...]] = []
        # The way to the nearest wanted pair, and the states that had one when it was planned.
        self.route: list[int] = []
        self.goals: list[bool] = []

    def varies(self) -> bool:
        outcomes = {(code, action, bases.tobytes(), *rest) for code, action, bases, *rest, _ in self.log}
        starts = {state for pair, state in self.moves if pair == 0}
        return len(starts) > 1 or len(outcomes) > len({outcome[:2] for outcome in outcomes})

    def try_all(self, tries: int) -> None:
        """Play until every pair within reach has been tried so often."""
        fruitless, self.route = 0, []
        while fruitless < PATIENCE and (not self.log or min(map(min, self.tried)) < tries):
            fruitless = 0 if self._episode(tries) else fruitless + 1

    def _episode(self, tries: int) -> bool:
        """Whether it tried a wanted pair."""
        env, fruitful = self.simulator.env, False
        observation, info = env.reset()
        code = self._code(observation)
        state = self._state(code, info)
        self.moves[RESTART, state] += 1
        for step in range(self.simulator.horizon):
            tried = self.tried[state]
            action = tried.index(min(tried))
            if tried[action] < tries:
                fruitful = True
            elif state >= len(self.route) or self.goals[state]:
                if not self._plan(tries):
                    break
                action = self.route[state]
            else:
                action = self.route[state]
            if action < 0:
                break
            self.simulator.spend(1)
            observation, _, terminated, truncated, info = env.step(action + self.first_action)
            before, code = code, self._code(observation)
            self.log.append((before, action, info["vector_reward"], code, bool(terminated), step))
            tried[action] += 1
            pair, state = state * self.actions + action, RESTART if terminated else self._state(code, info)
            self.moves[pair, state] += 1
            if terminated or truncated:
                break
        return fruitful

    def _plan(self, tries: int) -> bool:
        """Route to the nearest wanted pair; -1 where only a reset leads to one. False if none is left."""
        tried = np.array(self.tried)
        wanted, size = tried < tries, len(tried)
        if not wanted.any():
            return False
        (pairs, successors), counts = np.array(list(self.moves)).T, list(self.moves.values())
        successors = np.where(wanted.ravel()[pairs], FOUND, successors)
        transitions = frequencies(sparse.coo_array((counts, (pairs, successors)), (tried.size, size)).tocsr())
        allowed = tried < np.inf
        allowed[[RESTART, FOUND], 0] = True
        rewards = wanted * np.where(
            tried == 0, 0.02, 1.0
        )  # An untried pair loops, so it pays again and again.
        solution = tabular.solve(transitions, rewards, 0.98, tol=1e-9, action_mask=allowed)
        self.route = np.where(solution.values > 1e-8, solution.policy.argmax(1), -1).tolist()
        self.goals = list(wanted.sum(axis=1) > 0)
        return True

    def _code(self, observation: Any) -> int:
        key = np.asarray(observation).tobytes()
        if key not in self.codes:
            self.codes[key] = int(self.grid.codes(observation)[0])
        return self.codes[key]

    def _state(self, code: int, info: dict[str, Any]) -> int:
        if code not in self.states:
            self.states[code] = len(self.tried)
            mask = np.asarray(info.get("action_mask", np.ones(self.actions))) != 0
            self.masks[code] = mask = mask if mask.any() else ~mask
            self.tried.append(np.where(mask, 0, np.inf).tolist())
        return self.states[code]
