"""The panels that the report and the paper's figures share. Each draws a study on the axes it is given."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, PowerNorm
from matplotlib.figure import Figure

from rdf_agents.figures import MAX_LABELS, STYLES, style
from rdf_agents.studies.measure import EVERYONE
from rdf_agents.studies.references import OPTIMUM
from rdf_agents.studies.study import Study, row_name
from rdf_gym.pictures import GREY

MARKERS = "osD^vPX<>"
LOOK = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.titlesize": 11,
    "legend.frameon": False,
    "legend.fontsize": 9,
}


def drawing() -> Any:
    """The context in which figures are made and saved."""
    return rc_context(LOOK)  # type: ignore[arg-type]


def panels(columns: int = 1, rows: int = 1, **options: Any) -> tuple[Figure, list[Axes]]:
    """Each panel is narrow enough to be read on a phone."""
    figure = Figure(figsize=(4.4 * columns, 0.8 + 3.3 * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def add_legend(figure: Figure) -> Figure:
    """One legend below all the panels, which keep their height."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        for handle, name in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(name, handle)
    if entries:
        columns = min(len(entries), int(figure.get_figwidth() / 2.1))
        figure.set_figheight(figure.get_figheight() - 0.6 + 0.2 * -(-len(entries) // columns))
        figure.legend(
            entries.values(),
            [brief(name, 26) for name in entries],
            loc="outside lower center",
            ncols=columns,
            handlelength=2.6,
        )
    return figure


def logarithmic(axis: Any, linear_below: float | None = None) -> None:
    """A log scale, or one that also has zero. Its usual labels are formulas, which are switched off."""
    scale = {"value": "log"} if linear_below is None else {"value": "symlog", "linthresh": linear_below}
    getattr(axis.axes, f"set_{axis.axis_name}scale")(**scale)
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")
    if linear_below is not None:
        top = 1.5 * max(axis.get_data_interval()[1], linear_below)
        axis.axes.set(**{f"{axis.axis_name}lim": (-linear_below / 10, top)})


def brief(name: Any, most: int = 40) -> str:
    """A user's name, cut to fit a figure."""
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in str(name)).split())
    return text if len(text) <= most else text[: most - 1] + "…"


def with_unit(study: Study, name: str, otherwise: str = "") -> str:
    unit = study.units.get(name, otherwise)
    return brief(name, 28) + (f" ({unit})" if unit else "")


def look(study: Study, method: str) -> dict[str, Any]:
    """The colour, dashes and label of a method."""
    others = [name for name in study.returns if name not in STYLES]
    return style(method, others.index(method) if method in others else 0) | {"label": method}


def marked(study: Study, method: str) -> dict[str, Any]:
    marker = MARKERS[list(study.returns).index(method) % len(MARKERS)]
    return look(study, method) | {"marker": marker, "linestyle": "none"}


def draw_curves(axes: Axes, study: Study, curves: Mapping[str, np.ndarray], label: str) -> None:
    """The mean of ``curves`` (N, W) against the preference, in a band of one standard error."""
    weights = study.points.weights
    order, lines = 1 + weights[1:, 0].argsort(), weights.shape[1] == 2 and len(weights) > 2
    for place, (method, values) in enumerate(curves.items()):
        mean, error = pd.DataFrame(values[:, order]).agg(["mean", "sem"]).to_numpy()
        if np.isnan(mean).all():
            continue
        own = look(study, method) if lines else marked(study, method) | {"markersize": 3}
        # Methods often tie. A curve that later ones would hide is drawn wider.
        hiding = sum(np.allclose(values, other) for other in list(curves.values())[place + 1 :])
        width = (2 if method in study.outcomes else 1.3) + 1.8 * hiding
        axes.plot(weights[order, 0], mean, linewidth=width, **own)
        if lines:
            axes.fill_between(
                weights[order, 0], mean - error, mean + error, color=own["color"], alpha=0.15, linewidth=0
            )
    axes.axvline(weights[0, 0], color=GREY, linewidth=6, alpha=0.25, label="learning preference", zorder=0)
    axes.set(xlabel=f"preference: weight on {brief(study.labels['bases'][0], 26)}", ylabel=label)


def draw_returns(axes: Axes, study: Study, methods: Iterable[str] | None = None) -> None:
    curves = {method: study.returns[method] for method in methods or study.returns}
    draw_curves(axes, study, curves, f"{kind_of_return(study)} (reward)")


def draw_shortfall(axes: Axes, study: Study, methods: Iterable[str] | None = None) -> None:
    """The regret, or the gain over the MLE where the optimum is unknown."""
    methods, known = list(methods or study.outcomes), OPTIMUM in study.returns
    curves = (
        study.regrets if known else {name: study.returns[name] - study.returns["MLE"] for name in methods}
    )
    label = "regret (reward; lower is better)" if known else "gain over the MLE (reward)"
    draw_curves(axes, study, {name: curves[name] for name in methods}, label)


def draw_delta(axes: Axes, study: Study, methods: Iterable[str] | None = None) -> None:
    """Each seed's return at the learning preference against its mean over the range."""
    for method in methods or study.outcomes:
        rows = study.by_seed.loc[method]
        axes.plot(
            rows.j_learning,
            rows.j_avg,
            fillstyle="none",
            markersize=7,
            markeredgewidth=1.4,
            **marked(study, method),
        )
    axes.locator_params(nbins=5)
    axes.set(
        xlabel="return at the learning preference (reward)", ylabel="mean return over the range (reward)"
    )


def draw_front(axes: Axes, study: Study) -> None:
    """The models among which delta chooses: those of the first seed's RDF that no other beats."""
    learning, average = study.shown["RDF"].tradeoff.T
    axes.plot(learning, average, ".-", color=GREY, label="RDF's trade-off")
    draw_delta(axes, study, [name for name in study.shown if study.settings[name]["agent"] == "RDF"])


def draw_bases(axes: Axes, study: Study, pair: tuple[int, int] = (0, 1)) -> None:
    """The first seed's policies, by their returns in two bases."""
    for method, outcome in study.shown.items():
        axes.plot(*outcome.bases[1:, pair].T, fillstyle="none", **marked(study, method))
    first, second = (with_unit(study, study.labels["bases"][basis], "reward") for basis in pair)
    axes.locator_params(nbins=5)
    axes.set(xlabel=f"return in {first}", ylabel=f"return in {second}")


def draw_course(axes: Axes, study: Study, feature: int, row: int = 0) -> None:
    """One feature over time, for the first seed's policies at one of the preferences."""
    for method, outcome in study.shown.items():
        axes.plot(outcome.course[row, :, feature], **look(study, method))
    name = with_unit(
        study, study.labels["features"][feature], "reward per step" if study.labels["states"] else ""
    )
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel=f"time ({study.units.get('step', 'steps')})", ylabel=textwrap.fill(name, 34))


def draw_gains(axes: Axes, study: Study, group: str = EVERYONE) -> None:
    """The first seed's gain on held-out patients with its 95% interval, and what the training logs claim."""
    table = study.held_out
    rows = table[(table.seed == study.seeds[0]) & (table.group == group)]
    for place, row in enumerate(rows.itertuples()):
        own: dict[str, Any] = marked(study, row.method) | {"label": None}
        axes.hlines(place, row.low, row.high, color=own["color"], linewidth=2)
        axes.plot(row.gain, place, **own)
        if np.isnan(row.gain):
            axes.text(
                0.5,
                place - 0.2,
                "no estimate",
                ha="center",
                color="#555555",
                transform=axes.get_yaxis_transform(),
            )
    if group == EVERYONE:
        axes.plot(rows.training_gain, range(len(rows)), "x", color="black", label="on the training logs")
    axes.axvline(0, color=GREY, linewidth=1)
    axes.set_yticks(range(len(rows)), [textwrap.fill(brief(name), 16) for name in rows.method])
    axes.set(xlabel="gain over the logged\nbehaviour (reward)", ylim=(len(rows) - 0.5, -0.5))


def kind_of_return(study: Study) -> str:
    return "true return" if study.labels["simulated"] else "estimated return"


def model_figure(tables: Mapping[str, pd.DataFrame], kind: str) -> Figure:
    """Heat maps of models with the same rows and columns, side by side on one scale."""
    first = next(iter(tables.values()))
    (rows, columns), probabilities = first.shape, kind != "coefficients"
    row_names, column_names = (
        [brief(row_name(key), 66) for key in index] for index in (first.index, first.columns)
    )
    margins = [0.062 * max(map(len, names)) for names in (row_names, column_names)]
    width = np.clip((0.16 if probabilities else 0.55) * columns, 2, 5)
    size = (
        1.5 + margins[0] + len(tables) * width,
        1.2 + margins[1] + np.clip(0.3 * rows, 1.2, 3 if rows < 21 else 0.14 * min(rows, 100)),
    )
    figure = Figure(figsize=size, layout="constrained")
    every = figure.subplots(1, len(tables), sharey=True, squeeze=False)[0]
    largest = max(np.abs(table.to_numpy()).max() for table in tables.values()) or 1
    # A root shows the rare transitions, which are where models differ.
    colours = (
        {"cmap": "Blues", "norm": PowerNorm(0.5, 0, largest)}
        if probabilities
        else {"cmap": "RdBu_r", "norm": CenteredNorm(0, largest)}
    )
    for axes, (title, table) in zip(every, tables.items(), strict=True):
        image = axes.imshow(table.to_numpy(), aspect="auto", interpolation="nearest", **colours)
        for axis, names, most in ((axes.xaxis, column_names, MAX_LABELS), (axes.yaxis, row_names, 100)):
            places = range(0, len(names), -(-len(names) // most))
            axis.set_ticks(
                places, [names[place] for place in places], fontsize=8, rotation=90 * (axis is axes.xaxis)
            )
        axes.set(title=brief(title), xlabel=first.columns.name)
        if not probabilities and columns <= 9 and rows <= 12:
            for (row, column), value in np.ndenumerate(table.to_numpy()):
                colour = "white" if abs(value) > 0.6 * largest else "black"
                axes.text(column, row, f"{value:z.2f}", ha="center", va="center", fontsize=8, color=colour)
    every[0].set_ylabel(": ".join(map(str, first.index.names)))
    figure.colorbar(
        image, ax=every, label="probability" if probabilities else "coefficient", aspect=max(20, 4 * size[1])
    )
    return figure
