"""The figures that agents and models draw."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from rdf_gym.pictures import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY

# From Paul Tol's muted scheme, for when the Okabe-Ito colours run out.
WINE, INDIGO, VIOLET = "#882255", "#332288", "#AA4499"
DASHES = ("-", "--", ":", "-.", (0, (8, 2)), (0, (4, 1, 1, 1, 1, 1)), (0, (1, 4)))
# One colour and one dash for each method, in every figure.
STYLES = {
    "MLE": (ORANGE, ":"),
    "DF, no likelihood": (SKY, "-."),
    "DF": (BLUE, "--"),
    "RDF": (RED, "-"),
    "RDF, delta 0.98": (PURPLE, (0, (5, 1))),
    "RDF, delta 1": (WINE, (0, (3, 1, 1, 1, 1, 1))),
    "DF-Oracle": (GREEN, "-."),
    "optimum": ("black", (0, (1, 2))),
    "optimum, nothing hidden": ("black", (0, (1, 2))),
    "logged behaviour": ("#555555", "-"),
}
MAX_LABELS = 40
# A decorator for functions that draw: users' names may hold dollar signs.
literal_text = rc_context({"text.parse_math": False})


def style(method: str, variant: int = 0) -> dict[str, Any]:
    """:param variant: picks the dashes of a method that has none of its own."""
    family = VIOLET if method.startswith("RDF") else INDIGO if method.startswith(("DF", "MLE")) else GREY
    colour, dashes = STYLES.get(method, (family, DASHES[variant % len(DASHES)]))
    return {"color": colour, "linestyle": dashes}


@literal_text
def returns_figure(
    weights: np.ndarray, curves: Mapping[str, np.ndarray], names: Sequence[str], learning: np.ndarray
) -> Figure:
    """Each method's returns (W,) against the first basis's weight among ``weights`` (W, K)."""
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes, order = figure.subplots(), weights[:, 0].argsort()
    dots: dict[str, Any] = (
        {} if weights.shape[1] == 2 and len(weights) > 1 else {"linestyle": "none", "marker": "."}
    )
    for method, returns in curves.items():
        axes.plot(weights[order, 0], returns[order], label=method, linewidth=2, **style(method) | dots)
    axes.axvline(learning[0], color=GREY, linewidth=1, label="learning preference")
    axes.set(xlabel=f"weight on {names[0]}", ylabel="true return")
    axes.legend(frameon=False)
    return figure


@literal_text
def heat_map(table: Any) -> Figure:
    """A DataFrame of probabilities or coefficients."""
    values = table.to_numpy()
    rows, columns = values.shape
    size = (np.clip(3.5 + 0.45 * columns, 6, 12), np.clip(2 + 0.25 * rows, 3.5, 12))
    figure = Figure(figsize=size, layout="constrained")
    axes, signed = figure.subplots(), values.min() < 0
    colours: dict[str, Any] = (
        {"cmap": "RdBu_r", "norm": CenteredNorm()} if signed else {"cmap": "Blues", "vmin": 0}
    )
    image = axes.imshow(values, aspect="auto", interpolation="nearest", **colours)
    figure.colorbar(image, label="coefficient" if signed else "value")
    for axis, index in ((axes.xaxis, table.columns), (axes.yaxis, table.index)):
        shown = range(0, len(index), -(-len(index) // MAX_LABELS))
        labels = [", ".join(map(str, np.atleast_1d(index[place]))) for place in shown]
        axis.set_ticks(shown, labels, fontsize=8, rotation=90 * (axis is axes.xaxis))
        axis.set_label_text(", ".join(map(str, index.names)))
    if values.size <= 120:
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if abs(value) > 0.6 * np.abs(values).max() else "black"
            axes.text(column, row, f"{value:z.2f}", ha="center", va="center", fontsize=8, color=colour)
    return figure
