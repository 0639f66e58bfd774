"""What a batch of policies does over time: in the simulator if there is one, and else by the model."""

from typing import Any, NamedTuple

import numpy as np

from rdf_agents import tabular
from rdf_agents.returns import Simulator
from rdf_agents.tabular.backends import to_numpy
from rdf_agents.task import FiniteTask
from rdf_agents.task.plan import Plan

MAX_STEPS = 72


class Course(NamedTuple):
    names: list[str]
    # (W, T, F), the mean of each feature; NaN once every episode has ended.
    values: np.ndarray
    # (W, rows): each state's action; without states, those of one episode and -1 after its end.
    actions: np.ndarray


def follow(model: Any, plan: Plan, simulator: Simulator | None) -> Course:
    """The features are the observation's, or with finitely many states the reward bases of a step."""
    task = model.task
    if isinstance(task, FiniteTask):
        actions = plan.act(np.broadcast_to(np.arange(len(task.codes)), (*plan.shape, len(task.codes))), None)[
            0
        ]
        paid = _simulate(task, plan, simulator).bases.mean(2) if simulator else _expect(model, actions)
        return Course(list(task.reward_names), paid.swapaxes(0, 1), actions[:, ~task.terminal])
    seen, taken, _, alive = _simulate(task, plan, simulator) if simulator else _imagine(model, plan)
    names = [name for place, name in enumerate(task.observation_names) if place != task.clock]
    values = _mean(
        np.delete(seen, [] if task.clock is None else task.clock, -1), np.vstack([alive[:1], alive])
    )
    if task.discrete_actions:
        return Course(names, values, np.where(alive, taken, -1)[..., 0].T)
    controls = np.pad(_mean(taken, alive), ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    return Course(
        [*names, *task.action_names], np.dstack([values, controls]), np.zeros((len(values), 0), int)
    )


class _Steps(NamedTuple):
    """N encoded episodes of each policy: the leading axes are (T, W, N), with one observation more."""

    observations: np.ndarray
    actions: np.ndarray
    bases: np.ndarray
    alive: np.ndarray


def _simulate(task: Any, plan: Plan, simulator: Simulator) -> _Steps:
    count, taken = 4 if simulator.native is None else 200, []
    shape = (plan.shape[1], count if isinstance(task, FiniteTask) else min(count, 8))

    def encoded(observations: np.ndarray) -> np.ndarray:
        rows = task.encode(observations)
        return rows.reshape(*shape, *rows.shape[1:])

    def act(observations: np.ndarray) -> np.ndarray:
        taken.append(plan.act(encoded(observations)[None], None)[0])
        return task.decode(np.concatenate(taken[-1]))

    brief = Simulator(simulator.env, simulator.native, simulator.n_bases, min(simulator.horizon, MAX_STEPS))
    episodes = brief.run(act, np.indices(shape)[1].ravel(), seed=0)
    return _Steps(
        np.array([encoded(step) for step in episodes.observations]),
        np.array(taken),
        episodes.bases.reshape(len(taken), *shape, -1),
        episodes.alive.reshape(-1, *shape),
    )


def _imagine(model: Any, plan: Plan) -> _Steps:
    """One episode of each policy in the model, from the mean of the first observations."""
    task = model.task
    seen, taken = [np.tile(task.start.mean, (plan.shape[1], 1))], []
    for _ in range(min(task.horizon, MAX_STEPS)):
        taken.append(plan.act(seen[-1][None, :, None], None)[0, :, 0])
        seen.append(model.predict(seen[-1], taken[-1]).clip(-1e12, 1e12))
    alive = np.ones((len(taken), plan.shape[1], 1), bool)
    return _Steps(np.array(seen)[:, :, None], np.array(taken)[:, :, None], np.zeros(0), alive)


def _expect(model: Any, actions: np.ndarray) -> np.ndarray:
    """The bases (T, W, K) that a finite model expects of each step, under ``actions`` (W, S)."""
    task, operator = model.task, tabular.prepare(model(model.current()))
    policy, paid = np.eye(operator.actions)[actions] * ~task.terminal[:, None], []
    present = np.tile(task.start, (len(actions), 1))
    for _ in range(MAX_STEPS):
        flow = present[..., None] * policy
        paid.append(np.tensordot(flow, task.reward_bases))
        present = to_numpy(operator.propagate(operator.backend.array(flow)))
    return np.array(paid)


def _mean(values: np.ndarray, alive: np.ndarray) -> np.ndarray:
    """``values`` (T, W, N, F), averaged over the episodes still alive, as (W, T, F)."""
    counts = alive.sum(2)[..., None]
    return ((values * alive[..., None]).sum(2) / np.where(counts, counts, np.nan)).swapaxes(0, 1)
