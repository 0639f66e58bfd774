"""What the paper's experiments share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from rdf_agents.studies.comparison import compare
from rdf_agents.studies.export import write_table
from rdf_agents.studies.findings import number
from rdf_agents.studies.plots import add_legend
from rdf_agents.studies.study import Study
from rdf_gym.files import replacing

QUICK_UPDATES = 40


@dataclass
class Bench:
    """Where one experiment writes, and how hard it works."""

    folder: Path
    quick: bool
    seeds: int
    mimic: Any
    running: dict[str, Any]
    # What a reader must know of every figure, such as that its data are synthetic.
    caveats: list[str] = field(default_factory=list)

    def compare(self, task: Any, oracle: int = 6, **options: Any) -> Study:
        effort: dict[str, Any] = (
            {"updates": QUICK_UPDATES, "oracle": min(oracle, 2)} if self.quick else {"oracle": oracle}
        )
        return compare(task, seeds=self.seeds, out=self.folder, **effort, **self.running, **options)

    def figure(self, name: str, figure: Figure, title: str) -> None:
        caveats = ", ".join([*self.caveats, *["quick run"] * self.quick])
        figure.suptitle(title + f" ({caveats})" * bool(caveats), wrap=True)
        with replacing(self.folder / f"figure-{name}.png") as draft:
            add_legend(figure).savefig(draft, dpi=130)

    def table(self, name: str, table: pd.DataFrame) -> None:
        write_table(self.folder / f"table-{name}.csv", table.reset_index())


def mean_and_error(values: Any) -> str:
    """Over the seeds."""
    series = pd.Series(values, dtype=float)
    return number(series.mean(), series.sem())
