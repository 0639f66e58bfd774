"""Everything that a study asks of one trained agent."""

from typing import Any

import numpy as np
import pandas as pd

from rdf_agents.agents import catalogue
from rdf_agents.agents.analysis import AnalysedAgent
from rdf_agents.models import LowRankModel
from rdf_agents.planners import ValueIteration
from rdf_agents.preferences import Points
from rdf_agents.returns import Evaluation, Returns
from rdf_agents.returns.logged import LoggedReturns
from rdf_agents.studies.courses import follow
from rdf_agents.studies.outcome import Outcome
from rdf_agents.studies.references import references, reported
from rdf_agents.task import Counts, FiniteTask
from rdf_agents.task.plan import Plan

MAX_TABLE_ENTRIES = 20_000
EVERYONE = "all patients"


def measure(agent: AnalysedAgent, env: Any, truth: Any, points: Points, with_references: bool) -> Outcome:
    """:param env: what the agent learned from.
    :param truth: a simulator in which to score it instead, or None.
    """
    own, task, plan = agent.problem(), agent.task, agent.plans(points.weights)
    if own.simulator is not None:
        # The cap is on training, which may have used it up.
        own.simulator.max_steps = np.inf
    judge = own if truth is None else agent.problem(truth)
    evaluation = judge.returns.report(plan, *points)
    returns = np.append(evaluation.j_learning, evaluation.returns)
    bases = _by_basis(judge.returns, plan, points.weights.shape) + 0 * returns[:, None]
    course, (tested_on, errors) = follow(agent.model, plan, judge.simulator), _errors(agent, env)
    if not tested_on and judge.simulator is None:
        # A predicted course starts at the patients' mean, and so few patients would show through it.
        course = course._replace(names=[], values=course.values[..., :0])
    labels = {
        "model": catalogue.name_of(agent.model_spec),
        "planner": catalogue.name_of(agent.planner_spec),
        "bases": task.reward_names,
        "actions": task.action_names,
        "states": np.array(task.state_names)[~task.terminal] if isinstance(task, FiniteTask) else None,
        "features": course.names,
        "simulated": judge.simulator is not None,
        "synthetic": getattr(own.returns, "synthetic", False),
        "tested_on": tested_on,
    }
    scores = own.returns.score(plan, points.weights)[0]
    tradeoff = np.array([(model.j_learning, model.j_avg) for model in agent.tradeoff])
    outcome = Outcome(
        returns, bases, scores, course.actions, course.values, labels, tradeoff, _tables(agent.model), errors
    )
    if isinstance(own.returns, LoggedReturns):
        estimate = evaluation if truth is None else own.returns.report(plan, *points)
        outcome.held_out = _held_out(agent, env, estimate, own.returns.training_gain(plan, *points))
    exact = agent.known_truth()
    if exact and exact.markov and task.gamma < 1 and type(agent.planner) is ValueIteration:
        outcome.bounds = agent.q_bounds(points.weights)._asdict()
    if with_references:
        native = judge.simulator and judge.simulator.native
        outcome.references = references(task, judge.returns, native, points.weights)
    return outcome


def _by_basis(returns: Returns, plan: Plan, shape: tuple[int, ...]) -> np.ndarray:
    """Each policy's return (W, K) in each basis."""
    singles = [np.tile(basis, (shape[0], 1)) for basis in np.eye(shape[1])]
    if not isinstance(returns, LoggedReturns):
        return np.transpose([reported(returns, plan, weights) for weights in singles])
    if returns.test is None:
        return np.full(shape, np.nan)
    # A report of its own could choose another trace, and the bases would no longer add up to the return.
    return np.transpose(
        [returns.test.returns(plan, weights, False).numpy(force=True)[0] for weights in singles]
    )


def _tables(model: Any) -> dict[str, pd.DataFrame]:
    """The model as tables, if they are small enough to look at."""
    if not isinstance(model.task, FiniteTask):
        return {"coefficients": model.table()}
    if model.task.action_mask.size * model.states <= MAX_TABLE_ENTRIES:
        return {"transitions": model.table()}
    return {"factors": model.parts()[1]} if isinstance(model, LowRankModel) else {}


def _errors(agent: Any, env: Any) -> tuple[str, dict[str, float]]:
    """The data on which predictions were tested, and the error of each feature, or the log loss."""
    problem, model, task = agent.problem(), agent.model, agent.task
    finite = isinstance(task, FiniteTask)
    data: Any
    if isinstance(problem.returns, LoggedReturns):
        if problem.returns.test is None:
            return "", {}
        source, data = "held-out patients", problem.returns.test.part.samples
        if finite:
            # The state after a last step is a convention, not a prediction.
            going = ~data.terminated
            pairs = task.states_at(data.observation[going]) * model.actions + data.action[going]
            data = Counts(pairs, task.states_at(data.next_observation[going]), np.ones(len(pairs)))
    elif finite:
        source, data = "the true transitions" if agent.known_truth() else "the training samples", problem.data
    else:
        source, data = "fresh episodes", agent.problem(env).data
    if finite:
        return source, {"next state": model.error(data)}
    misses = model.predict(data.observation, data.action) - data.next_observation
    errors = enumerate(zip(task.observation_names, np.sqrt(np.mean(misses**2, axis=0)), strict=True))
    return source, {name: error for place, (name, error) in errors if place != task.clock}


def _held_out(agent: AnalysedAgent, env: Any, estimate: Evaluation, training_gain: float) -> dict[str, dict]:
    logs = getattr(getattr(env, "unwrapped", None), "dataset", env)
    groups = {
        name: agent.evaluate(subgroup=name) for name, group in logs.subgroups.items() if group.episodes.any()
    }
    rows = {}
    for name, found in ({EVERYONE: estimate} | groups).items():
        low, high = found.gain_interval or (np.nan, np.nan)
        rows[name] = {"gain": np.nan if found.gain is None else found.gain, "low": low, "high": high}
        rows[name] |= {"reliable": bool(found.reliable), "note": found.note}  # type: ignore[dict-item]
        rows[name] |= found.diagnostics._asdict() if found.diagnostics else {}
    rows[EVERYONE]["training_gain"] = training_gain
    return rows
