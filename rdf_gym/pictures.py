"""The ``rgb_array`` pictures of the environments."""

from collections.abc import Sequence

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Circle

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
    places = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    figure = _figure()
    axes = figure.subplot_mosaic("AB;AC", width_ratios=(5, 4))

    ring, size = axes["A"], float(np.clip(6000 / count, 6, 300))
    dots = ring.scatter(*places[~terminal].T, s=size, c=rewards.max(axis=1)[~terminal], cmap="cividis")
    ring.scatter(*places[terminal].T, s=size, marker="X", color="black")
    ring.scatter(*places[now], s=2 * size + 60, facecolors="none", edgecolors=RED, linewidths=2.5)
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
    for action in shown:
        axes["C"].plot(onward[action], drawstyle="steps-mid", color=_colour(action))
    axes["C"].set(xlabel="next state", ylabel="probability", ylim=(0, None))
    axes["C"].locator_params(axis="x", integer=True)
    return _pixels(figure)


def _colour(action: int) -> str:
    return COLOURS[action % len(COLOURS)]


def _figure() -> Figure:
    return Figure(figsize=(8, 4), dpi=100, layout="constrained")


def _pixels(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3].copy()
