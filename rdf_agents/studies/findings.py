"""What a study found, and how sure it is, in plain words."""

import math

import numpy as np
import pandas as pd

from rdf_agents.studies.measure import EVERYONE
from rdf_agents.studies.references import BEHAVIOUR, OPTIMUM, SEEING
from rdf_agents.studies.study import Study

BASELINES = ("MLE", "DF", "DF, no likelihood")
PLAIN = {"DF, no likelihood": "DF without its likelihood term"}
SYNTHETIC = "The logs are synthetic: they come from a simulator, and say nothing of real patients."


def number(value: float, error: float = math.nan) -> str:
    """A value, with its standard error if it has one."""
    if math.isnan(value):
        return "unknown"
    digits = 3 if abs(value) < 10 else 2 if abs(value) < 1000 else 1
    form = ".2e" if 1e-6 < abs(value) < 1e-3 else f"z,.{digits}f"
    return f"{value:{form}}" + ("" if math.isnan(error) else f" ± {error:{form}}")


def overview(study: Study) -> pd.DataFrame:
    """The summary as text: means and standard errors over the seeds."""
    summary = study.summary.round({"scaled": 3, "scaled_se": 3})
    titles = {
        "j_avg": "mean return",
        "j_learning": "at learning preference",
        "regret": "mean regret",
        "scaled": "scaled",
    }
    columns = {
        title: list(map(number, summary[name], summary[f"{name}_se"]))
        for name, title in titles.items()
        if name == "j_avg" or summary[name].notna().any()
    }
    return pd.DataFrame(columns, summary.index)


def difference(study: Study, method: str, measure: str = "j_avg") -> str:
    """RDF less a method, with its 95% interval."""
    row = study.differences.loc[method, measure]
    return number(row.difference) + (
        f" (95% interval {number(row.low)} to {number(row.high)})" if row.seeds > 1 else ""
    )


def findings(study: Study) -> list[str]:
    """Sentences, of which the first is the headline."""
    lines = _compared(study) if study.labels["simulated"] else []
    if len(study.held_out):
        lines += _estimated(study)
    return [*lines, *[SYNTHETIC] * study.labels["synthetic"]]


def _compared(study: Study) -> list[str]:
    means, count = study.summary.j_avg, len(study.seeds)
    verdicts: dict[str, list[str]] = {}
    for method in BASELINES:
        verdicts.setdefault(_verdict(study, method), []).append(PLAIN.get(method, method))
    clauses = [f"{verdict} {_listed(methods)}" for verdict, methods in verdicts.items()]
    lines = [f"Over the deployment preferences, RDF {'; it '.join(clauses)}."]
    rival, trivial = (
        means[list(BASELINES)].idxmax(),
        means.drop([*study.outcomes, OPTIMUM, SEEING], errors="ignore"),
    )
    lines.append(
        f"Its mean return less that of the strongest, {PLAIN.get(rival, rival)}, is "
        f"{difference(study, rival)}. At the learning preference, its return less DF's is "
        f"{difference(study, 'DF', 'j_learning')}."
    )
    if OPTIMUM in means:
        lines.append(
            f"It falls {number(study.summary.regret['RDF'])} short of the optimum, {number(means[OPTIMUM])}."
        )
    best = trivial.idxmax()
    lines.append(f"It {_verdict(study, best)} the best simple policy, “{best}”: {difference(study, best)}.")
    lines.append(
        f"The intervals show how training varies over {count} seeds. Each policy was scored in the "
        "simulator, so the result is only as true as that is."
        if count > 1
        else "There was one seed, so nothing shows how much of this is chance."
    )
    return lines


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _verdict(study: Study, method: str) -> str:
    row, size = study.differences.loc[method, "j_avg"], np.abs(study.summary.j_avg).max()
    if max(abs(row.difference), 0 if row.seeds < 2 else row.se) <= 1e-7 * size:
        return "ties with"
    if row.seeds < 2:
        return "scored above" if row.difference > 0 else "scored below"
    return (
        "does better than"
        if row.low > 0
        else "does worse than"
        if row.high < 0
        else "is not clearly different from"
    )


def _estimated(study: Study) -> list[str]:
    table = study.held_out
    rows = table[(table.method == "RDF") & (table.group == EVERYONE)]
    first, count = rows.iloc[0], len(rows)
    better, worse = (int((rows.reliable & side).sum()) for side in (rows.gain > 0, rows.gain < 0))
    if rows.gain.isna().all():
        return [f"These logs cannot say whether any policy is better than the {BEHAVIOUR}.", first.note]
    verdict = (
        "beats" if better > count / 2 else "is worse than" if worse > count / 2 else "is not shown to beat"
    )
    found = f"the gain is {number(first.gain)} (95% interval {number(first.low)} to {number(first.high)}). "
    return [
        f"On held-out patients, RDF's policy {verdict} the {BEHAVIOUR}.",
        f"Splits of the patients that show a reliable gain: {better} of {count}; a reliable loss: {worse}. "
        f"In the first, {'' if math.isnan(first.gain) else found}{first.note}",
        "The splits share their patients, so their agreement is no independent evidence. If something "
        "unrecorded guided treatment, every estimate from these logs can be wrong.",
    ]
