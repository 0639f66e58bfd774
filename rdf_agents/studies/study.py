"""The results of a comparison, as tables."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from rdf_agents.preferences import Points, Preferences
from rdf_agents.studies.export import claim, write_table, write_text
from rdf_agents.studies.fingerprint import versions
from rdf_agents.studies.outcome import Outcome
from rdf_agents.studies.references import BEHAVIOUR, OPTIMUM

ORACLE = "DF-Oracle"


@dataclass(eq=False, repr=False)
class Study:
    """What ``compare`` gives. Print it, or read ``summary``, ``differences`` and ``table``."""

    task: str
    # The learning preference, with no mass, and then the deployment preferences: W in all.
    points: Points
    seeds: list[int]
    # For each method that learns: an outcome for each of the N seeds, and what it was given.
    outcomes: dict[str, list[Outcome]]
    settings: dict[str, dict[str, Any]]
    # By the name of a basis or a feature.
    units: Mapping[str, str]

    @property
    def labels(self) -> dict[str, Any]:
        return self.outcomes["MLE"][0].labels

    @cached_property
    def returns(self) -> dict[str, np.ndarray]:
        """The returns (N, W) of the methods, and then of the trivial policies and the optimum."""
        curves = {name: np.array([one.returns for one in runs]) for name, runs in self.outcomes.items()}
        fitted, missing = self.outcomes["MLE"], np.full(len(self.points.mass), np.nan)
        names = dict.fromkeys(name for one in fitted for name in one.references)
        return curves | {
            name: np.array([one.references.get(name, missing) for one in fitted]) for name in names
        }

    @cached_property
    def regrets(self) -> dict[str, np.ndarray]:
        """The optimum less each return (N, W); NaN where the optimum is unknown."""
        return {name: self.returns.get(OPTIMUM, np.nan) - curves for name, curves in self.returns.items()}

    @cached_property
    def scaled(self) -> dict[str, np.ndarray]:
        """The paper's scores (N, W). In a simulator, 0 is the worst return seen at a preference and 1 the
        best. From logs, 1 is the logged behaviour's."""
        every = np.concatenate(list(self.returns.values()))
        low, high = np.fmin.reduce(every), np.fmax.reduce(every)
        if not self.labels["simulated"]:
            usual = self.returns.get(BEHAVIOUR, np.nan)
            # A ratio would turn the order round where returns are negative.
            size = np.where(usual == 0, np.nan, np.abs(usual))
            return {name: 1 + (curves - usual) / size for name, curves in self.returns.items()}
        span = np.where(high - low > 1e-9 * np.abs(high), high - low, np.inf)
        return {name: 1 - (high - curves) / span for name, curves in self.returns.items()}

    @cached_property
    def by_seed(self) -> pd.DataFrame:
        """Each method's averages over the deployment preferences, and its values at the learning one."""
        mass, columns = self.points.mass, dict[str, np.ndarray]()
        for average, learning, curves in (
            ("j_avg", "j_learning", self.returns),
            ("regret", "regret_learning", self.regrets),
            ("scaled", "scaled_learning", self.scaled),
        ):
            values = np.concatenate(list(curves.values()))
            columns |= {average: values @ mass, learning: values[:, 0]}
        return pd.DataFrame(
            columns, pd.MultiIndex.from_product([self.returns, self.seeds], names=["method", "seed"])
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The means of ``by_seed``, their standard errors, and how many seeds gave an estimate."""
        groups = self.by_seed.groupby("method", sort=False)
        table = groups.agg(["mean", "sem"])
        table.columns = [name + "_se" * (kind == "sem") for name, kind in table.columns]
        return table.assign(seeds=groups.j_avg.count())

    @cached_property
    def differences(self) -> pd.DataFrame:
        """RDF less each other method, seed by seed: the mean, its standard error and its 95% interval."""
        gaps = self.by_seed.loc["RDF"].sub(self.by_seed.drop("RDF", level="method"), level="seed")[
            ["j_avg", "j_learning", "scaled"]
        ]
        long = (
            gaps.melt(var_name="measure", ignore_index=False).groupby(["method", "measure"], sort=False).value
        )
        table = long.agg(difference="mean", se="sem", seeds="count")
        reach = stats.t.ppf(0.975, table.seeds - 1) * table.se
        return table.assign(low=table.difference - reach, high=table.difference + reach)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each method, seed and preference, with the settings and versions that made it."""
        weights, mass = self.points
        shared = {"phase": np.where(np.arange(len(mass)), "deployment", "learning"), "mass": mass}
        shared |= {
            f"weight on {name}": column for name, column in zip(self.labels["bases"], weights.T, strict=True)
        }
        about = {"synthetic": self.labels["synthetic"], "versions": json.dumps(versions())}
        return pd.concat(
            [
                pd.DataFrame(
                    {"task": self.task, "method": name, "seed": seed, **shared, "return": curves[place]}
                    | {"regret": self.regrets[name][place], "scaled": self.scaled[name][place]}
                    | {"settings": json.dumps(self.settings.get(name, {}), default=_described), **about}
                )
                for name, curves in self.returns.items()
                for place, seed in enumerate(self.seeds)
            ],
            ignore_index=True,
        )

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """From logs: each run's gain over the logged behaviour on its test patients, with the diagnostics."""
        return pd.DataFrame(
            {"method": name, "seed": seed, "group": group, **row}
            for name, runs in self.outcomes.items()
            for seed, one in zip(self.seeds, runs, strict=True)
            for group, row in one.held_out.items()
        )

    @property
    def shown(self) -> dict[str, Outcome]:
        """The first seed's outcome of each method that is a single model."""
        return {name: runs[0] for name, runs in self.outcomes.items() if name != ORACLE}

    def save(self, folder: str | PathLike) -> None:
        """Write the tables and ``report.html``."""
        from rdf_agents.studies.report import render

        folder = claim(Path(folder))
        tables = {
            "results": self.table,
            "summary": self.summary.reset_index(),
            "differences": self.differences.reset_index(),
            "models": self._models(),
            "policies": self._policies(),
            "held-out": self.held_out,
        }
        for name, table in tables.items():
            if len(table):
                write_table(folder / f"{name}.csv", table.assign(synthetic=self.labels["synthetic"]))
            else:
                (folder / f"{name}.csv").unlink(missing_ok=True)
        write_text(folder / "report.html", render(self))

    def __repr__(self) -> str:
        from rdf_agents.studies.findings import findings, overview

        return "\n".join([overview(self).to_string(), "", *findings(self)])

    def _models(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "method": name,
                "seed": self.seeds[0],
                "row": row_name(row),
                "column": str(column),
                "value": value,
            }
            for name, one in self.shown.items()
            for table in one.tables.values()
            for row, values in table.iterrows()
            for column, value in values.items()
        )

    def _policies(self) -> pd.DataFrame:
        states, actions = self.labels["states"], self.labels["actions"]
        return pd.DataFrame(
            {"method": name, "seed": self.seeds[0], "preference": ", ".join(f"{w:.6g}" for w in weights)}
            | ({"state": states[place]} if states else {"step": place})
            | {"action": actions[action]}
            for name, one in self.shown.items()
            for weights, row in zip(self.points.weights[1:], one.actions[1:], strict=True)
            for place, action in enumerate(row)
            if action >= 0
        )


def row_name(key: Any) -> str:
    """A model's row in words."""
    return ": ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _described(value: Any) -> Any:
    """A setting that JSON cannot hold. An object's own text could show data, so only its name is given."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return vars(value) if isinstance(value, Preferences) else getattr(value, "__name__", type(value).__name__)
