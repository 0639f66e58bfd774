"""``compare``: every method on one task, over seeds."""

import dataclasses
from collections.abc import Iterable, Mapping
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rdf_agents import RDF
from rdf_agents.preferences import Points, Preferences
from rdf_agents.studies.export import KEPT, claim
from rdf_agents.studies.outcome import Outcome
from rdf_agents.studies.runs import Run, World, execute
from rdf_agents.studies.study import ORACLE, Study
from rdf_agents.studies.tasks import PRESETS, agent_arguments, open_task
from rdf_gym import HypotensionEnv, Trajectories
from rdf_gym.checks import check_count, check_number


class Method(NamedTuple):
    """``"MLE"``, ``"DF"`` or ``"RDF"``, with the settings in which it differs from the study's."""

    agent: str
    settings: Mapping[str, Any] = {}


def compare(
    task: Any,
    *,
    seeds: int | Iterable[int] = 5,
    deltas: Iterable[float | None] = (0.98, 1.0),
    oracle: int = 6,
    extra: Mapping[str, Method] | None = None,
    updates: int | None = None,
    truth: Any = None,
    task_options: Mapping[str, Any] | None = None,
    out: str | PathLike | None = None,
    jobs: int = -1,
    scheduler: Any = None,
    progress_bar: bool = False,
    **settings: Any,
) -> Study:
    """Train MLE, DF without and with its likelihood term, RDF and DF-Oracle, and score their policies.

    :param task: what the command line takes, or an environment, or ``Trajectories``.
    :param seeds: how many, counted from 0, or the seeds themselves.
    :param deltas: RDF is trained at each of these, besides its own ``delta``.
    :param oracle: at how many deployment preferences DF-Oracle is trained; 0 leaves it out.
    :param extra: more methods, by name.
    :param updates: for each DF and RDF; by default what the agent chooses.
    :param truth: an environment in which to score agents that learn from logs.
    :param task_options: keywords of the environment or the table.
    :param out: a folder for the tables, the report, and the finished runs from which a study resumes.
    :param jobs: processes on this machine; -1 is one for each core.
    :param scheduler: the address or ``Client`` of a Dask cluster, to run there instead.
    :param settings: keywords of the agents, such as ``model``, ``planner`` and ``delta``.
    """
    for name in settings.keys() & {"seed", "env"}:
        raise ValueError(f"compare sets each agent's {name}; pass {'seeds' if name == 'seed' else 'task'}.")
    chosen, (name, env) = _seeds(seeds), _open(task, task_options or {})
    settings = agent_arguments(name, env, **settings)
    probe = RDF(**settings)
    del settings["env"]
    methods = _methods(probe.delta, deltas, extra or {})
    if (
        truth is None
        and name == "mimic"
        and env.unwrapped.synthetic
        and "subgroup" not in (task_options or {})
    ):
        truth = HypotensionEnv()
    weights, mass = probe.deployment.points(probe.settings.n_preferences)
    points = Points(np.vstack([probe.preference, weights]), np.append(0, mass))
    anchors = _spread(weights, check_count("oracle", oracle, 0))
    focused = [Method("DF", {"preference": w, "deployment": Preferences(samples=[w])}) for w in anchors]
    plan = [
        _run(method, settings, updates, seed) for seed in chosen for method in (*methods.values(), *focused)
    ]

    folder = None if out is None else claim(Path(out))
    world, title = World(env, truth, points), name if progress_bar else None
    done = execute(world, plan, folder and folder / KEPT, jobs, scheduler, title)
    step = len(methods) + len(focused)
    outcomes = {method: done[place::step] for place, method in enumerate(methods)}
    used = {method: _record(run, task_options) for method, run in zip(methods, plan, strict=False)}
    if focused:
        trained_at = np.vstack([probe.preference, anchors])
        outcomes[ORACLE] = [
            _oracle(
                [own, *done[place * step + len(methods) : (place + 1) * step]], trained_at, points.weights
            )
            for place, own in enumerate(outcomes["DF"])
        ]
        used[ORACLE] = used["DF"] | {"preference": trained_at}
    goal = {"preference": probe.preference, "deployment": str(probe.deployment), "gamma": probe.gamma}
    used = {method: goal | own for method, own in used.items()}
    study = Study(name, points, chosen, outcomes, used, PRESETS[name].units if name in PRESETS else {})
    if folder is not None:
        study.save(folder)
    return study


def _seeds(seeds: Any) -> list[int]:
    if isinstance(seeds, Integral) or not isinstance(seeds, Iterable):
        return list(range(check_count("seeds", seeds)))
    chosen = [check_count("a seed", seed, 0) for seed in seeds]
    if len(set(chosen)) < max(len(chosen), 1):
        raise ValueError(f"seeds is {chosen}; pass one or more, all different.")
    return chosen


def _open(task: Any, options: Mapping[str, Any]) -> tuple[str, Any]:
    """A name for the task, which shows no folder of the user's, and its environment or logs."""
    if isinstance(task, str | PathLike):
        env = open_task(fspath(task), **options)
        return (f"logs of {Path(task).name}" if isinstance(env, Trajectories) else fspath(task)), env
    if options:
        raise ValueError("task_options apply to a task given by name; this one is built already.")
    if not hasattr(task, "observation_space"):
        raise TypeError(f"task is a {type(task).__name__}; pass a name, an environment or Trajectories.")
    if isinstance(task, Trajectories):
        return "logs", task
    return getattr(getattr(task, "spec", None), "id", type(task.unwrapped).__name__), task


def _methods(
    own: float | None, deltas: Iterable[float | None], extra: Mapping[str, Method]
) -> dict[str, Method]:
    methods = {
        "MLE": Method("MLE"),
        "DF, no likelihood": Method("DF", {"likelihood": 0}),
        "DF": Method("DF"),
        "RDF": Method("RDF", {"delta": own}),
    }
    for given in deltas:
        delta = None if given is None else check_number("a delta", given, 0, 1)
        if delta != own:
            methods["RDF, no constraint" if delta is None else f"RDF, delta {delta:.10g}"] = Method(
                "RDF", {"delta": delta}
            )
    for name, (agent, settings) in extra.items():
        if name in (*methods, ORACLE) or agent not in ("MLE", "DF", "RDF"):
            raise ValueError(f"extra has {name!r} as {agent!r}; pass a new name, and 'MLE', 'DF' or 'RDF'.")
        methods[name] = Method(agent, ({"delta": own} if agent == "RDF" else {}) | dict(settings))
    return methods


def _run(method: Method, shared: dict[str, Any], updates: int | None, seed: int) -> Run:
    settings = shared | dict(method.settings)
    if method.agent != "RDF":
        # They play no part, so another delta need not train these again.
        settings = {name: value for name, value in settings.items() if name not in ("delta", "multiplier")}
    return Run(method.agent, settings, None if method.agent == "MLE" else updates, seed)


def _record(run: Run, task_options: Mapping[str, Any] | None) -> dict[str, Any]:
    options = {
        name: Path(value).name if name == "path" else value for name, value in (task_options or {}).items()
    }
    return {"agent": run.agent, "updates": run.updates, **run.settings, "task_options": options}


def _spread(weights: np.ndarray, count: int) -> np.ndarray:
    """At most ``count`` of the ``weights`` (W, K), at even places in their order."""
    return weights[np.unique(np.linspace(0, len(weights) - 1, count).round().astype(int))]


def _oracle(outcomes: list[Outcome], trained_at: np.ndarray, weights: np.ndarray) -> Outcome:
    """At each preference, the best of several DF models. Logs flatter, so there it is the nearest."""
    if outcomes[0].held_out:
        choice = np.abs(trained_at[:, None] - weights).sum(-1).argmin(0)
    else:
        choice = np.argmax([outcome.scores for outcome in outcomes], axis=0)
    picked = {
        name: np.array([getattr(outcomes[model], name)[row] for row, model in enumerate(choice)])
        for name in ("returns", "bases", "scores")
    }
    # It is many models, so it has no one table, error or course to show.
    nothing = {
        "actions": np.zeros(0),
        "course": np.zeros(0),
        "tables": {},
        "errors": {},
        "held_out": {},
        "bounds": {},
    }
    return dataclasses.replace(outcomes[0], **picked, **nothing)  # type: ignore[arg-type]
