"""Figure 2: Theorem 1 on the synthetic problem, and the 2D-World."""

import numpy as np
from matplotlib.axes import Axes

from rdf_agents.studies import plots
from rdf_agents.studies.comparison import Method
from rdf_agents.studies.findings import number
from rdf_agents.studies.paper.bench import Bench, mean_and_error
from rdf_agents.studies.study import Study

# The paper's DF and RDF under each objective.
PAIRS = {
    "the model's Bellman error": ("DF, model-bellman", "RDF, model-bellman"),
    "the return": ("DF, no likelihood", "RDF"),
}


def synthetic(bench: Bench) -> list[str]:
    extra = {
        "DF, model-bellman": Method("DF", {"objective": "model-bellman", "likelihood": 0}),
        "RDF, model-bellman": Method("RDF", {"objective": "model-bellman", "likelihood": 0}),
    }
    study = bench.compare("synthetic", deltas=(), oracle=11, extra=extra)
    figure, panels = plots.panels(2, sharey=True)
    lines = [str(study), ""]
    for axes, (objective, pair) in zip(panels, PAIRS.items(), strict=True):
        _draw_bounds(axes, study, *pair)
        axes.set_title(f"trained on {objective}")
        focused, robust = (_bounds(study, name, "gap")[:, 1:] for name in pair)
        assured = _bounds(study, pair[1], "bound")[:, 1:] < focused
        lines.append(
            f"Trained on {objective}, the mean gap in Q is {mean_and_error(focused.mean(1))} for DF and "
            f"{mean_and_error(robust.mean(1))} for RDF. RDF's bound is below DF's gap at "
            f"{assured.mean():.0%} of the preferences."
        )
    plots.logarithmic(panels[0].yaxis)
    bench.figure("02-left", figure, "Theorem 1 on the synthetic problem")
    gap, bound, loose = (
        np.array([_bounds(study, name, kind) for name in study.shown])
        for kind in ("gap", "bound", "loose_bound")
    )
    return [
        *lines,
        f"The MLE's mean gap is {mean_and_error(_bounds(study, 'MLE', 'gap')[:, 1:].mean(1))}. "
        f"Equation 10's bound averages {number(loose.mean())}.",
        f"A bound fails in {((gap > bound + 1e-6) | (gap > loose)).sum()} of {gap.size:,} cases.",
    ]


def world2d(bench: Bench) -> list[str]:
    study = bench.compare("world2d", deltas=(0.95,), oracle=3)
    figure, (returns, shortfall) = plots.panels(2)
    plots.draw_returns(returns, study, [*study.outcomes, "optimum"])
    plots.draw_shortfall(shortfall, study)
    plots.logarithmic(shortfall.yaxis, 1)
    bench.figure("02-right", figure, f"2D-World; RDF has delta {study.settings['RDF']['delta']}")
    steps = (
        f"{name} {mean_and_error([one.tables['coefficients'].iloc[0, 0] for one in study.outcomes[name]])}"
        for name in study.shown
    )
    return [str(study), "", f"The learned step: {'; '.join(steps)}."]


def _bounds(study: Study, method: str, kind: str) -> np.ndarray:
    return np.array([one.bounds[kind] for one in study.outcomes[method]])


def _draw_bounds(axes: Axes, study: Study, focused: str, robust: str) -> None:
    gaps = {name: _bounds(study, name, "gap") for name in ("MLE", focused, robust)}
    plots.draw_curves(axes, study, gaps, "largest gap in Q (reward)")
    for name, kind, marker, label in (
        (robust, "bound", ".", "RDF's bound, equation 11"),
        (focused, "loose_bound", "+", "DF's bound, equation 10"),
    ):
        bound = _bounds(study, name, kind).mean(0)[1:]
        axes.plot(study.points.weights[1:, 0], bound, marker, color="black", markersize=4, label=label)
