"""``train`` and ``plan``."""

import itertools
import sys
import zipfile
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

import typer

from rdf_agents.cli import options
from rdf_agents.cli.options import option

IN_FOLDER = "model.zip"


class Agent(StrEnum):
    mle = "mle"
    df = "df"
    rdf = "rdf"


def train(
    task: options.Task,
    agent: Annotated[Agent, typer.Option(case_sensitive=False, help="The objective.")] = Agent.rdf,
    model: options.Model = None,
    planner: options.Planner = None,
    preference: options.Preference = None,
    deployment: options.Deployment = None,
    delta: Annotated[
        float | None, option("The share of DF's return to keep; --set delta=None drops it.")
    ] = None,
    gamma: options.Gamma = None,
    rank: options.Rank = None,
    updates: options.Updates = None,
    seed: int = 0,
    settings: options.Settings = None,
    task_options: options.TaskOptions = None,
    out: Annotated[Path | None, option("The checkpoint to write; a new one in runs/ by default.")] = None,
    tensorboard_log: Annotated[Path | None, option("A folder for TensorBoard's logs.")] = None,
) -> None:
    """Learn a model, print it with its returns, and save it. Ctrl-C saves the best so far."""
    import rdf_agents
    from rdf_agents.agents.checkpoint import target
    from rdf_agents.studies.tasks import agent_arguments, open_task

    named = {"model": model, "planner": planner, "preference": preference, "deployment": deployment}
    given = options.agent_keywords(settings, rank, delta=delta, gamma=gamma, **named)
    arguments = agent_arguments(task, open_task(task, **options.keywords(task_options)), **given)
    learner = getattr(rdf_agents, agent.upper())(
        **{"seed": seed, "tensorboard_log": tensorboard_log} | arguments
    )
    path = _new_name(f"{Path(task).name.split('.')[0]}-{agent}") if out is None else _in_folder(out)
    path = target(path)
    if path.exists() and not zipfile.is_zipfile(path):
        raise FileExistsError(f"{path} is not a checkpoint, and would be lost; pass another --out.")
    # A folder that cannot be written should fail now, and not after training.
    path.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=path.parent).close()
    try:
        learner.learn(updates, progress_bar=sys.stdout.isatty())
    except KeyboardInterrupt:
        if learner.archive is not None:
            learner.save(path)
            print(f"Interrupted. Saved the best model so far to {path}")
        raise
    learner.save(path)
    print(learner.model, "", learner.evaluate(), f"Saved {path}", sep="\n")


def plan(
    checkpoint: Annotated[Path, typer.Argument(help="A file from train or from save().")],
    preference: options.Preference = None,
) -> None:
    """Print the policy for a preference, from the saved model alone."""
    from rdf_agents import RDF

    agent = RDF.load(_in_folder(checkpoint))
    print(agent.policy if preference is None else agent.plan(options.value(preference)))


def _in_folder(path: Path) -> Path:
    return path / IN_FOLDER if path.is_dir() else path


def _new_name(stem: str) -> Path:
    paths = (Path("runs", f"{stem}-{number}.zip") for number in itertools.count(1))
    return next(path for path in paths if not path.exists())
