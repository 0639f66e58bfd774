"""A study as one HTML file that needs nothing else."""

import base64
import io
import json
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rdf_agents.studies import plots
from rdf_agents.studies.findings import difference, findings, number, overview
from rdf_agents.studies.fingerprint import versions
from rdf_agents.studies.references import OPTIMUM
from rdf_agents.studies.study import Study

MAX_FEATURES = 8
# The slider has at most so many stops, so that the page stays small.
MAX_STOPS = 201


class Picture(NamedTuple):
    source: str
    caption: str
    # In CSS pixels.
    width: int


def render(study: Study) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    with plots.drawing(), warnings.catch_warnings():
        # A name in a script that the font lacks still shows in the page's own text.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        pictures = _pictures(study)
    return templates.get_template("page.html").render(
        study=study,
        labels=study.labels,
        findings=findings(study),
        pictures=pictures,
        tables=_tables(study),
        policies=_policies(study),
        versions=versions(),
        settings=study.table.groupby("method", sort=False).settings.first()[list(study.outcomes)].items(),
    )


def _picture(figure: Figure, caption: str) -> Picture:
    """As an image, in which a name can be nothing but a drawing."""
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=150, metadata={"Software": None})
    source = "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
    return Picture(source, caption, round(96 * figure.get_figwidth()))


def _pictures(study: Study) -> dict[str, list[Picture]]:
    def panel(draw: Callable[..., None], caption: str) -> Picture:
        figure, (axes,) = plots.panels()
        draw(axes, study)
        return _picture(plots.add_legend(figure), caption)

    labels, shown = study.labels, study.shown
    found: dict[str, list[Picture]] = {name: [] for name in ("returns", "delta", "bases", "logs")}
    if study.summary.seeds[list(shown)].any():
        found["returns"] = [
            panel(plots.draw_returns, "Every policy. Bands are one standard error over the seeds."),
            panel(plots.draw_shortfall, "The learned policies alone, magnified."),
        ]
        found["delta"] = [panel(plots.draw_delta, "One mark for each seed. Up and to the right is better.")]
        # From logs or a Bellman error, training's scores are not the returns on these axes.
        if not len(study.held_out) and study.settings["RDF"].get("objective", "return") == "return":
            found["delta"].append(
                panel(plots.draw_front, "RDF alone. The line joins the first seed's unbeaten models.")
            )
        found["bases"] = [
            panel(partial(plots.draw_bases, pair=(0, other)), "One mark for each policy of the first seed.")
            for other in range(1, min(len(labels["bases"]), MAX_FEATURES))
        ]
    found["courses"] = [
        panel(partial(plots.draw_course, feature=place), name)
        for place, name in enumerate(labels["features"][:MAX_FEATURES])
    ]
    found["models"] = [
        _picture(
            plots.model_figure({name: shown[name].tables[kind] for name in ("MLE", other)}, kind),
            f"The {kind} of {other}, beside the MLE's.",
        )
        for other in ("RDF", "DF")
        for kind in shown["MLE"].tables
    ]
    if len(study.held_out):
        found["logs"] = [
            panel(partial(plots.draw_gains, group=group), f"{group}: the first split, with 95% intervals.")
            for group in study.held_out.group.unique()[:MAX_FEATURES]
        ]
    return found


def _tables(study: Study) -> dict[str, pd.DataFrame]:
    """Tables of text, whose index is their first column."""
    others = pd.Index(study.summary.index.drop("RDF"), name="RDF less")
    measures = {"mean return": "j_avg", "at learning preference": "j_learning"}
    errors = {name: pd.DataFrame([one.errors for one in study.outcomes[name]]) for name in study.shown}
    tables = {
        "overview": overview(study),
        "differences": pd.DataFrame(
            {title: [difference(study, name, key) for name in others] for title, key in measures.items()},
            others,
        ),
        "errors": pd.DataFrame(
            {
                name: {
                    column + f" ({study.units.get(column)})" * (column in study.units): number(
                        runs[column].mean(), runs[column].sem()
                    )
                    for column in runs
                }
                for name, runs in errors.items()
            }
        ).T.rename_axis("method"),
    }
    if len(logged := study.held_out):
        first = logged[logged.seed == study.seeds[0]].set_index("method").drop(columns=["seed", "reliable"])
        first = first[[*first.columns.drop("note"), "note"]].rename(
            columns=lambda name: name.replace("_", " ")
        )
        tables["logs"] = first.map(lambda cell: number(cell) if isinstance(cell, float) else str(cell))
    return tables


def _policies(study: Study) -> dict[str, Any]:
    """What the slider shows: the first seed's policies, in the order of the first basis's weight."""
    weights = study.points.weights
    rows = np.unique(weights.round(9), axis=0, return_index=True)[1]
    rows = rows[(rows == 0) | (np.arange(len(rows)) % -(-len(rows) // MAX_STOPS) == 0)]

    def listed(values: np.ndarray) -> Any:
        """JSON has no NaN."""
        return json.loads(
            json.dumps(values[rows].tolist()),
            parse_constant=lambda _: None,
            parse_float=lambda text: float(f"{float(text):.6g}"),
        )

    usual = "reward per step" if study.labels["states"] else ""
    methods = [
        {"name": name, "colour": plots.look(study, name)["color"], "actions": one.actions[rows].tolist()}
        | {
            "returns": listed(one.returns),
            "bases": listed(one.bases),
            "course": listed(one.course[..., :MAX_FEATURES]),
        }
        for name, one in study.shown.items()
    ]
    return {
        "weights": listed(weights),
        "learning": int(np.flatnonzero(rows == 0)[0]),
        "optimum": listed(study.returns[OPTIMUM][0]) if OPTIMUM in study.returns else None,
        "methods": methods,
        "features": [
            f"{name} ({unit})" if (unit := study.units.get(name, usual)) else name
            for name in study.labels["features"][:MAX_FEATURES]
        ],
        "time": study.units.get("step", "steps"),
    } | {name: study.labels[name] for name in ("bases", "actions", "states")}
