"""The ``rgb_array`` pictures of the environments."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import CenteredNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch

# The Okabe-Ito colours, which stay distinct under colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
GREY = "#999999"


def draw_treatment(observations: np.ndarray, doses: Sequence[int], horizon: int) -> np.ndarray:
    """The tumour now, beside its course and the doses so far. ``observations`` is (months + 1, 5)."""
    concentration, tissues, months = observations[:, 0], observations[:, 1:4], observations[:, 4]
    colours, diameters = (RED, SKY, GREY), tissues.sum(axis=1)
    top = max(1.4 * diameters[0], 1.02 * diameters.max())
    figure = _figure()
    axes = figure.subplot_mosaic("AB;AC", width_ratios=(2, 3), height_ratios=(2, 1))

    for layer, colour in enumerate(colours):
        axes["A"].add_patch(Circle((0, 0), tissues[-1, layer:].sum() / 2, color=colour))
    axes["A"].add_patch(Circle((0, 0), diameters[0] / 2, fill=False, linestyle="--", label="at the start"))
    axes["A"].set(xlim=(-top / 2, top / 2), ylim=(-top / 2, top / 2), aspect="equal")
    axes["A"].set_title(f"Month {months[-1]:.0f}: {diameters[-1]:.1f} mm")
    axes["A"].legend(loc="lower center", frameon=False)
    axes["A"].set_axis_off()

    labels = ("damaged", "quiescent", "proliferative")
    axes["B"].stackplot(months, tissues.T[::-1], colors=colours[::-1], labels=labels)
    axes["B"].set(xlim=(0, horizon), ylim=(0, top), ylabel="diameter (mm)")
    axes["B"].legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    axes["C"].bar(months[:-1], doses, width=0.85, align="edge", color=ORANGE, label="dose")
    axes["C"].plot(months, concentration, color=BLUE, label="concentration")
    axes["C"].set(xlim=(0, horizon), ylim=(0, max(4.5, concentration.max())), xlabel="month", ylabel="drug")
    axes["C"].legend(loc="upper right", ncols=2, frameon=False)
    return _pixels(figure)


def draw_plane(path: np.ndarray, ticks: np.ndarray, bases: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The path (steps + 1, 2) over a map of the reward, beside the two bases.

    ``bases`` (N, 2) holds the first as a function of x and the second as one of y, at ``ticks`` (N,).
    """
    figure, edge = _figure(), ticks[-1]
    axes = figure.subplot_mosaic("AB;AC", width_ratios=(3, 2))
    rewards = weights[0] * bases[:, 0] + weights[1] * bases[:, 1:]
    ground = axes["A"].imshow(
        rewards, cmap="RdBu", norm=CenteredNorm(), origin="lower", extent=(0, edge, 0, edge), alpha=0.8
    )
    figure.colorbar(ground, ax=axes["A"], label="reward")
    axes["A"].plot(*path.T, marker="o", markersize=4, color="black")
    axes["A"].scatter(path[-1, 0], path[-1, 1], s=120, color=ORANGE, edgecolors="black", zorder=3)
    span = (-1, 1.25 * edge)
    axes["A"].set(xlim=span, ylim=span, xlabel="x", ylabel="y", title=f"Step {len(path) - 1}")
    for axis, (panel, name) in enumerate((("B", "strip"), ("C", "height"))):
        axes[panel].plot(ticks, bases[:, axis], color=BLUE)
        axes[panel].axvline(path[-1, axis], color=ORANGE)
        axes[panel].set(xlim=span, xlabel="xy"[axis], ylabel=name)
    return _pixels(figure)


def draw_walk(
    path: Sequence[int],
    actions: Sequence[int],
    onward: np.ndarray,
    rewards: np.ndarray,
    terminal: np.ndarray,
    state_names: Sequence[str],
    action_names: Sequence[str],
) -> np.ndarray:
    """The states on a ring with the last moves, beside what each action would do now.

    ``onward`` (A, S) holds the current state's transitions, ``rewards`` is (S, A) and ``terminal`` (S,).
    """
    count, now = len(terminal), path[-1]
    angles = np.pi / 2 - 2 * np.pi * np.arange(count) / count
    x, y = np.cos(angles), np.sin(angles)
    places = np.stack([x, y], axis=1)
    figure = _figure()
    axes = figure.subplot_mosaic("AB;AC", width_ratios=(5, 4))

    ring, size = axes["A"], float(np.clip(6000 / count, 6, 300))
    dots = ring.scatter(x[~terminal], y[~terminal], s=size, c=rewards.max(axis=1)[~terminal], cmap="cividis")
    ring.scatter(x[terminal], y[terminal], s=size, marker="X", color="black")
    ring.scatter(x[now], y[now], s=2 * size + 60, facecolors="none", edgecolors=RED, linewidths=2.5)
    moves = list(zip(path, path[1:], actions, strict=False))[-6:]
    for age, (source, target, action) in enumerate(reversed(moves)):
        style = {"arrowstyle": "-|>", "color": _colour(action), "alpha": 0.7**age, "shrinkA": 9, "shrinkB": 9}
        ring.annotate("", places[target], places[source], arrowprops=style | {"linewidth": 2})
    for state in range(0, count, -(-count // 30)):
        ring.annotate(str(state), 1.2 * places[state], ha="center", va="center", fontsize=8)
    ring.set(xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), aspect="equal")
    ring.set_title(f"Step {len(actions)}: {state_names[now]}", parse_math=False)
    ring.set_axis_off()
    figure.colorbar(dots, ax=ring, location="left", shrink=0.6, label="best reward of the state")

    shown = np.arange(min(len(action_names), len(COLOURS)))
    axes["B"].bar(shown, rewards[now, shown], color=COLOURS)
    axes["B"].set_xticks(shown, action_names[: len(shown)], parse_math=False)
    axes["B"].set(ylabel="reward now", ylim=(min(rewards.min(), 0), max(rewards.max(), 0) or 1))
    for action in shown.tolist():
        axes["C"].plot(onward[action], drawstyle="steps-mid", color=_colour(action))
    axes["C"].set(xlabel="next state", ylabel="probability", ylim=(0, None))
    axes["C"].locator_params(axis="x", integer=True)
    return _pixels(figure)


def draw_stay(
    levels: np.ndarray, actions: Sequence[int], level_names: Sequence[Sequence[str]], hours: int, source: str
) -> np.ndarray:
    """A chart of an ICU stay so far. ``levels`` (steps + 1, 4) holds O2, MAP, GCS and creatinine."""
    given = np.array(divmod(np.array(actions, dtype=int), 2))
    # Fixed margins keep the chart still while its labels change.
    figure = _figure(layout=None)
    figure.subplots_adjust(left=0.2, right=0.98, top=0.88, bottom=0.13, hspace=0.1)
    organs, treatments = figure.subplots(2, sharex=True, height_ratios=(2, 1))

    colours = ListedColormap(["#DDEBF5", ORANGE, RED])
    organs.pcolormesh(levels.T, cmap=colours, vmin=0, vmax=2, edgecolors="white", linewidth=0.5)
    now = [names[level] for names, level in zip(level_names, levels[-1], strict=True)]
    organs.set_yticks(np.arange(4) + 0.5, now)
    organs.set(ylim=(4, 0), xlim=(0, max(hours, len(actions)) + 1))
    organs.set_title(f"Hour {len(actions)} of {source}", loc="left")
    keys = [
        Patch(color=colours(level), label=name) for level, name in enumerate(("ok", "abnormal", "severe"))
    ]
    organs.legend(
        handles=keys, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, handlelength=1
    )
    for row, colour in enumerate((PURPLE, BLUE)):
        treatments.bar(np.flatnonzero(given[row]) + 1, 0.8, 0.9, row + 0.1, align="edge", color=colour)
    treatments.set_yticks((0.5, 1.5), ("vasopressor", "bolus"))
    treatments.set(ylim=(2, 0), xlabel="hour")
    return _pixels(figure)


def draw_sepsis(
    sofa: np.ndarray, doses: np.ndarray, clinicians: np.ndarray, allowed: np.ndarray, title: str
) -> np.ndarray:
    """Organ failure (visited states,) and doses (2, steps) so far, beside the clinicians' choices now.

    ``clinicians`` and ``allowed`` are (fluid levels, vasopressor levels).
    """
    figure = _figure()
    axes = figure.subplot_mosaic("AC;BC", width_ratios=(3, 2))
    steps, span = np.arange(doses.shape[1]), (-0.5, max(20, len(sofa)))

    axes["A"].plot(sofa, marker="o", color=RED)
    axes["A"].set(xlim=span, ylim=(0, 20), ylabel="SOFA score", title=title)
    axes["B"].bar(steps + 0.25, doses[0], 0.4, color=BLUE)
    axes["B"].bar(steps + 0.65, doses[1], 0.4, color=PURPLE)
    axes["B"].set(xlim=span, ylim=(0, 5.5), yticks=range(5), xlabel="step", ylabel="dose level")
    keys = [Patch(color=BLUE, label="fluid"), Patch(color=PURPLE, label="vasopressor")]
    axes["B"].legend(handles=keys, loc="upper right", ncols=2, frameon=False)
    for name in "AB":
        axes[name].locator_params(axis="x", integer=True)

    grid = axes["C"].imshow(clinicians, cmap="Greens", vmin=0, vmax=1, origin="lower")
    axes["C"].scatter(*np.nonzero(~allowed.T), marker="x", color=GREY)
    axes["C"].set(xlabel="vasopressor level", ylabel="fluid level", title="Choices now (× is masked)")
    figure.colorbar(grid, ax=axes["C"], location="bottom", shrink=0.8, label="clinicians' probability")
    return _pixels(figure)


def _colour(action: int) -> str:
    return COLOURS[action % len(COLOURS)]


def _figure(layout: Literal["constrained"] | None = "constrained") -> Figure:
    return Figure(figsize=(8, 4), dpi=100, layout=layout)


def _pixels(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3].copy()
