"""``extract-mimic``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rdf_agents.cli.options import keywords, option


def extract_mimic(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="MIMIC-IV 2.2 or 3.1, as downloaded.")],
    out: Annotated[Path, option("The table to write: .csv, .csv.gz or .parquet.")],
    rules: Annotated[
        list[str] | None,
        option("A rule or limit, such as fill=forward or memory_mb=4000.", "--set", metavar="KEY=VALUE"),
    ] = None,
) -> None:
    """Write the hypotension cohort, one row an hour, and count what each rule removed."""
    from rich.console import Console
    from rich.progress import Progress

    import rdf_gym

    console, stages = Console(stderr=True), dict[str, Any]()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:

        def show(stage: str, fraction: float) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage, total=1)
                if not console.is_terminal:
                    console.print(stage, markup=False)
            bars.update(stages[stage], completed=fraction)

        extraction = rdf_gym.extract_mimic(folder, out, progress=show, **keywords(rules))
    print(extraction, f"\nWrote {extraction.path}", sep="\n")
