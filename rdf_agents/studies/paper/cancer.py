"""Figures 3 and 6 to 10, Table 1 and appendix D.1.2: the cancer simulator."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rdf_agents.figures import style
from rdf_agents.studies import plots
from rdf_agents.studies.comparison import Method
from rdf_agents.studies.findings import number
from rdf_agents.studies.paper.bench import Bench, mean_and_error
from rdf_agents.studies.study import Study

PAPERS_DF, TRACED_RDF = "DF, no likelihood", "RDF, delta 0.92"
TABLED = ("MLE", PAPERS_DF, "DF", "RDF")
MULTIPLIERS = (0, 1, 10, 100)
# Appendix D.1.2's MLE, as printed: one row for each of C, P, Q and D, on 1, C, P, Q, D, t and the dose.
PRINTED_MLE = (
    (0.00, 0.76, 0.00, 0.00, 0.00, 0.00, 0.76),
    (0.95, -0.47, 0.93, -0.01, -0.02, 0.01, -0.62),
    (3.02, -1.76, -0.35, 0.97, -0.08, 0.07, -2.45),
    (-2.66, 1.36, 0.30, 0.04, 1.06, -0.05, 1.89),
)


def cancer(bench: Bench) -> list[str]:
    study = bench.compare("cancer", deltas=(0.92, 0.98, 1))
    methods = [name for name in study.outcomes if name != TRACED_RDF]
    figure, (returns, regret, doses, delta) = plots.panels(2, 2)
    plots.draw_returns(returns, study, [*methods, "always dose", "random", "optimum"])
    plots.draw_shortfall(regret, study, methods)
    _draw_doses(doses, study)
    for method in methods:
        rows = study.by_seed.loc[method]
        delta.plot(rows.regret_learning, rows.regret, fillstyle="none", **plots.marked(study, method))
    delta.set(
        xlabel="regret at the learning preference (reward)", ylabel="mean regret over the range (reward)"
    )
    for axis in (regret.yaxis, delta.xaxis, delta.yaxis):
        plots.logarithmic(axis, 0.1)
    titles = (
        "(a) returns",
        "(a) the same as regret",
        "(b) every seed's policies",
        "(c) one mark for each seed",
    )
    for axes, title in zip(figure.axes, titles, strict=True):
        axes.set_title(title)
    bench.figure("03", figure, "Cancer; RDF has delta 0.95 unless another is named")
    for name, method in (("07", TRACED_RDF), ("08", PAPERS_DF), ("09", TRACED_RDF), ("10", PAPERS_DF)):
        _trajectories(bench, study, name, method, of_tumour=name < "09")
    return [str(study), "", *_identifiability(study), *_dosing(study), *_tables(bench, study)]


def multiplier(bench: Bench) -> list[str]:
    """With a fixed multiplier there is no floor, so each run's model is the one with the best Lagrangian."""
    values = MULTIPLIERS[::2] if bench.quick else MULTIPLIERS
    extra = {f"RDF, multiplier {value}": Method("RDF", {"multiplier": value, "delta": 0}) for value in values}
    study = bench.compare("cancer", deltas=(), oracle=0, extra=extra)
    chosen = np.array(
        [
            [one.tradeoff[(one.tradeoff @ [value, 1]).argmax()] for one in study.outcomes[name]]
            for name, value in zip(extra, values, strict=True)
        ]
    )
    learning, average = np.moveaxis(chosen, -1, 0)
    kept = learning / study.returns["DF"][:, 0].max()
    figure, (left, right) = plots.panels(2)
    for axes, curve, marker, label in (
        (left, kept, "o", None),
        (right, learning, "s", "at the learning preference"),
        (right, average, "^", "mean over the range"),
    ):
        mean, error = pd.DataFrame(curve.T).agg(["mean", "sem"]).to_numpy()
        axes.errorbar(
            list(map(str, values)), mean, error, marker=marker, capsize=3, label=label, **style("RDF")
        )
    left.set(xlabel="multiplier λ", ylabel="delta reached (share of DF's best)")
    right.set(xlabel="multiplier λ", ylabel="true return (reward)")
    bench.figure("06", figure, "Cancer: RDF with a fixed multiplier")
    columns = {"delta reached": kept, "at learning preference": learning, "mean return": average}
    table = pd.DataFrame({name: list(map(mean_and_error, rows)) for name, rows in columns.items()})
    return [table.set_axis(pd.Index(map(str, values), name="multiplier")).to_string()]


def _treatments(study: Study, method: str) -> tuple[np.ndarray, np.ndarray]:
    """The doses, and the tumour's shrinkage in percent, of each seed's policies (N, W)."""
    diameters = np.array([one.course[1:, :, 1:].sum(-1) for one in study.outcomes[method]])
    doses = np.array([one.actions[1:].sum(-1) for one in study.outcomes[method]])
    return doses, 100 * (1 - diameters[..., -1] / diameters[..., 0])


def _draw_doses(axes: Axes, study: Study) -> None:
    for method in TABLED:
        doses, shrinkage = _treatments(study, method)
        axes.plot(shrinkage.ravel(), doses.ravel(), fillstyle="none", **plots.marked(study, method))
    axes.locator_params(axis="y", integer=True)
    axes.set(xlabel="shrinkage of the tumour (%)", ylabel="doses given (of 30)")


def _trajectories(bench: Bench, study: Study, name: str, method: str, of_tumour: bool) -> None:
    figure, panels = plots.panels(3, 2, sharex=True, sharey=True)
    outcome, own = study.shown[method], plots.look(study, method)
    label = "tumour diameter (mm)" if of_tumour else "drug concentration (doses)"
    for axes, row in zip(panels, np.linspace(1, len(outcome.returns) - 1, 6).astype(int), strict=True):
        course = outcome.course[row, :, 1:].sum(-1) if of_tumour else outcome.course[row, :, 0]
        months = np.flatnonzero(outcome.actions[row])
        axes.plot(course, linewidth=2, **own)
        axes.plot(months, course[months], "v", color="black", markersize=4, label="dose")
        axes.set(
            title=f"weight on shrinkage {study.points.weights[row, 0]:g}",
            xlabel="time (months)",
            ylabel=label,
        )
        axes.label_outer()
    bench.figure(name, figure, f"Cancer: the first seed of {method}")


def _identifiability(study: Study) -> list[str]:
    lines = []
    for method in (PAPERS_DF, "DF"):
        rows = study.by_seed.loc[method]
        tied = rows[rows.j_learning >= 0.99 * rows.j_learning.max()].j_avg
        lines.append(
            f"{method}: {len(tied)} of {len(rows)} seeds come within 1% of the best at the learning "
            f"preference, and their mean returns run from {number(tied.min())} to {number(tied.max())}."
        )
    return lines


def _dosing(study: Study) -> list[str]:
    lines = []
    for method in TABLED:
        doses, shrinkage = _treatments(study, method)
        ends = [
            f"{doses[:, end].mean():.1f} doses shrink it {shrinkage[:, end].mean():.1f}%" for end in (0, -1)
        ]
        few = ((doses >= 4) & (doses <= 6)).mean()
        lines.append(
            f"{method}: at 0.5, {ends[0]}; at 1, {ends[1]}; {few:.0%} of its policies give 4 to 6 doses."
        )
    return lines


def _tables(bench: Bench, study: Study) -> list[str]:
    """Means over the seeds, without the month, which every model counts exactly."""
    coefficients = {
        name: pd.DataFrame([one.tables["coefficients"].iloc[:-1].stack() for one in study.outcomes[name]])
        for name in TABLED
    }
    means = pd.DataFrame({name: seeds.mean() for name, seeds in coefficients.items()}).rename_axis(
        ["next", "input"]
    )
    spreads = pd.DataFrame({f"{name}: se": seeds.sem() for name, seeds in coefficients.items()})
    means["MLE, as printed"] = np.ravel(PRINTED_MLE)
    errors = pd.DataFrame(
        {name: pd.DataFrame([one.errors for one in study.outcomes[name]]).mean() for name in TABLED}
    )
    bench.table("d-1-2", pd.concat([means, spreads], axis=1).rename_axis(means.index.names))
    bench.table("1a", means.loc["concentration"])
    bench.table("1b", errors.rename_axis("outcome"))
    lines = ["", "Table 1a: the next concentration", (means.loc["concentration"].round(3) + 0.0).to_string()]
    lines += ["", "Table 1b: root-mean-square errors on fresh episodes", errors.round(3).to_string(), ""]
    for name in (PAPERS_DF, "RDF"):
        above = ((coefficients[name] - coefficients["MLE"])["concentration"] > 1e-9).sum()
        lines.append(
            f"{name}: of {len(study.seeds)} seeds, {above['concentration']} put more weight than the MLE "
            f"on the last concentration, and {above['month']} on the month."
        )
    gap = np.sqrt(np.mean((means["MLE"] - means["MLE, as printed"]) ** 2))
    return [
        *lines,
        f"The MLE's coefficients differ from the printed ones by {number(gap)} in root mean square.",
    ]
