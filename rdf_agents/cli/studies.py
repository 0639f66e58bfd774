"""``compare`` and ``reproduce``."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rdf_agents.cli import options
from rdf_agents.cli.options import option

Jobs = Annotated[int, option("Processes on this machine; one for each core by default.")]
Scheduler = Annotated[
    str | None, option("The address of a Dask cluster to run on instead.", metavar="ADDRESS")
]


def compare(
    task: options.Task,
    seeds: Annotated[str, option("How many, counted from 0, or a list such as 3,4,5; 5 by default.")] = "5",
    model: options.Model = None,
    planner: options.Planner = None,
    preference: options.Preference = None,
    deployment: options.Deployment = None,
    delta: Annotated[float | None, option("The delta of the RDF that the others are set against.")] = None,
    deltas: Annotated[str, option("More deltas to train at; 0.98,1 by default.")] = "0.98,1",
    oracle: Annotated[int, option("The preferences at which DF-Oracle trains; 6 by default.")] = 6,
    gamma: options.Gamma = None,
    rank: options.Rank = None,
    updates: options.Updates = None,
    settings: options.Settings = None,
    task_options: options.TaskOptions = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    out: Annotated[
        Path | None, option("The folder to write, and to resume from; in runs/ by default.")
    ] = None,
) -> None:
    """Compare MLE, DF and RDF over seeds, and write tables and a report. Run it again to resume."""
    from rdf_agents import studies

    named = {"model": model, "planner": planner, "preference": preference, "deployment": deployment}
    folder = out or Path("runs", f"compare-{Path(task).name.split('.')[0]}")
    study = studies.compare(
        task,
        seeds=_numbers(seeds) if "," in seeds else options.value(seeds),
        deltas=_numbers(deltas),
        oracle=oracle,
        updates=updates,
        task_options=options.keywords(task_options),
        out=folder,
        jobs=jobs,
        scheduler=scheduler,
        progress_bar=sys.stderr.isatty(),
        **options.agent_keywords(settings, rank, delta=delta, gamma=gamma, **named),
    )
    print(study, f"\nOpen {folder / 'report.html'}. The tables are beside it.", sep="\n")


def reproduce(
    experiment: Annotated[
        str | None, typer.Argument(help="synthetic, world2d, cancer, multiplier or icu; all by default.")
    ] = None,
    quick: Annotated[bool, option("Two seeds and short training: a check, not a result.", "--quick")] = False,
    seeds: Annotated[int | None, option("How many; 10 by default.")] = None,
    mimic: Annotated[
        Path | None, option("A MIMIC-IV folder or extracted cohort; else synthetic stays.")
    ] = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    out: Annotated[
        Path | None, option("The folder to write, and to resume from; in runs/ by default.")
    ] = None,
) -> None:
    """Draw the paper's figures and tables, and print what they measure. Run it again to resume."""
    from rdf_agents import studies

    folder = out or Path("runs", "paper" + "-quick" * quick)
    shared: dict[str, Any] = {"jobs": jobs, "scheduler": scheduler, "progress_bar": sys.stderr.isatty()}
    found = studies.reproduce(experiment, folder, quick=quick, seeds=seeds, mimic=mimic, **shared)
    for name, text in found.items():
        print(f"== {name} ==", text, "", sep="\n")
    print(f"The figures, tables and reports are in {folder}.")


def _numbers(text: str) -> list[Any]:
    return [options.value(part.strip()) for part in text.split(",") if part.strip()]
