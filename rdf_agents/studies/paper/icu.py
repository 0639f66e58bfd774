"""Figures 4, 5 and 11 to 15: hypotension in the ICU. No figure shows a single patient."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from rdf_agents.studies import plots
from rdf_agents.studies.comparison import Method
from rdf_agents.studies.findings import number
from rdf_agents.studies.measure import EVERYONE
from rdf_agents.studies.paper.bench import Bench, mean_and_error
from rdf_agents.studies.paper.markov import MIN_PATIENTS, dependence
from rdf_agents.studies.references import BEHAVIOUR
from rdf_agents.studies.study import Study
from rdf_agents.studies.tasks import open_task
from rdf_gym import HypotensionEnv, Trajectories
from rdf_gym.data import icu as care
from rdf_gym.data.trajectories import PAPER_SPLIT
from rdf_gym.pictures import GREY

PAPERS_DF, PAPERS_RDF = "DF, CWPDIS", "RDF, CWPDIS"
LOW_MAP = care.LEVELS[:, 1] == 1
STATE_AXIS = "state: 12 O2 + 6 MAP + 3 GCS + creatinine"
TOO_FEW = "too few patients"


def icu(bench: Bench) -> list[str]:
    source = {"path": bench.mimic} if bench.mimic else {"n_stays": 600 if bench.quick else sum(PAPER_SPLIT)}
    env = open_task("mimic", **source)
    logs, papers = env.unwrapped.dataset, {"estimator": "cwpdis", "likelihood": 0}
    bench.caveats.append("synthetic stays" if logs.synthetic else f"{logs.n_episodes:,} stays")
    study = bench.compare(
        env,
        deltas=(),
        oracle=0,
        extra={PAPERS_DF: Method("DF", papers), PAPERS_RDF: Method("RDF", papers)},
        truth=HypotensionEnv() if logs.synthetic else None,
        # This grid holds both subgroups' preferences.
        n_preferences=21,
    )
    lines = [str(study), "", *_gains(study), *_performance(bench, study, logs), *_memory(bench, study, logs)]
    _cohort(bench, logs)
    for name, method in (
        ("13", "RDF"),
        ("13-cwpdis", PAPERS_RDF),
        ("14", "DF"),
        ("14-cwpdis", PAPERS_DF),
        ("15", "MLE"),
    ):
        _transitions(bench, study, name, method)
    return lines


def _gains(study: Study) -> list[str]:
    """What the training logs claim, what held-out logs show, and the truth where there is one."""
    table, columns = study.held_out, {}
    groups = {name: rows.groupby("method", sort=False) for name, rows in table.groupby("group", sort=False)}
    columns["training logs"] = groups[EVERYONE].training_gain.agg(mean_and_error)
    if study.labels["simulated"]:
        usual = study.by_seed.j_avg[BEHAVIOUR]
        columns["truth"] = pd.Series(
            {name: mean_and_error(study.by_seed.j_avg[name] - usual) for name in study.shown}
        )
    columns |= {f"held out: {name}": rows.gain.agg(mean_and_error) for name, rows in groups.items()}
    columns["reliable"] = groups[EVERYONE].reliable.sum()
    return ["The gain over the logged behaviour", pd.DataFrame(columns).to_string(), ""]


def _performance(bench: Bench, study: Study, logs: Trajectories) -> list[str]:
    figure, panels = plots.panels(3, 2)
    usual = study.returns.get(BEHAVIOUR, np.nan)
    ratios = {name: study.returns[name] / usual for name in study.outcomes}
    plots.draw_curves(
        panels[0], study, ratios, f"{plots.kind_of_return(study)} over\nthe logged behaviour's (ratio)"
    )
    panels[0].axhline(1, **plots.look(study, BEHAVIOUR))
    panels[0].set_title("(a) all patients")
    plots.draw_gains(panels[3], study)
    panels[3].set_title("(a) held out, first split")
    lines = []
    for place, (name, group) in enumerate(logs.subgroups.items(), start=1):
        plots.draw_gains(panels[place], study, name)
        panels[place].set_title(f"(b) {name}: held out")
        panels[3 + place].set_title(f"(c) {name}, w = {group.preference[0]:g}")
        if not group.episodes.any() or logs.subgroup(name).n_patients < MIN_PATIENTS:
            _blank(panels[3 + place])
            continue
        shares, agreement = _treatments(study, logs.subgroup(name))
        shares.plot.barh(stacked=True, ax=panels[3 + place], legend=False, colormap="cividis_r")
        panels[3 + place].set(xlabel="share of the logged hours", xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5))
        lines.append(f"In {name}, hours that match the logged action: {agreement}.")
    bench.figure("04", figure, "Hypotension")
    return lines


def _treatments(study: Study, logs: Trajectories) -> tuple[pd.DataFrame, str]:
    """How often the first seed's policies would take each action in a subgroup's hours, and would agree."""
    row = np.abs(study.points.weights - logs.preference).sum(1).argmin()
    chosen = {name: one.actions[row][logs.observation] for name, one in study.shown.items()}
    counts = {
        name: np.bincount(taken, minlength=care.N_ACTIONS)
        for name, taken in ({"logged": logs.action} | chosen).items()
    }
    agreement = "; ".join(f"{name} {np.mean(taken == logs.action):.0%}" for name, taken in chosen.items())
    return pd.DataFrame(counts, care.ACTION_NAMES).T / len(logs), agreement


def _memory(bench: Bench, study: Study, logs: Trajectories) -> list[str]:
    figure, (past, successors, by_action) = plots.panels(3)
    found, methods = dependence(logs, 0, 0, LOW_MAP), ("MLE", "RDF", PAPERS_RDF)
    if found is None:
        _blank(past)
        line = f"The Markov check has {TOO_FEW}."
    else:
        chance, low, high = np.transpose(found[:2])
        past.bar(
            ["healthy", "any other"],
            chance,
            yerr=np.abs([chance - low, high - chance]),
            color=GREY,
            capsize=4,
        )
        past.set(xlabel="the state an hour before", ylabel="probability of low MAP next")
        line = (
            f"Healthy and untreated, MAP is low next with probability {number(chance[0])} after a "
            f"healthy hour and {number(chance[1])} after another; the difference has the 95% interval "
            f"{number(found.difference[1])} to {number(found.difference[2])}."
        )
    for place, method in enumerate(methods):
        healthy, own = _probabilities(study, method)[0], plots.look(study, method)
        bars: dict[str, Any] = {"width": 0.28, "color": own["color"], "label": method}
        successors.bar(np.arange(care.N_STATES) + 0.28 * (place - 1), healthy[0], **bars)
        by_action.bar(np.arange(care.N_ACTIONS) + 0.28 * (place - 1), healthy @ LOW_MAP, **bars)
    names = [
        name + "\n(too rare)" * np.isnan(row[0]).item()
        for name, row in zip(care.ACTION_NAMES, healthy, strict=True)
    ]
    past.set_title("(a) logs: healthy and untreated")
    successors.set(
        title="(b) models: healthy and untreated",
        xlabel=f"next {STATE_AXIS}",
        ylabel="probability",
        ylim=(1e-4, 1),
    )
    plots.logarithmic(successors.yaxis)
    by_action.set_xticks(range(care.N_ACTIONS), names)
    by_action.set(
        title="(c) models: healthy",
        xlabel="action",
        ylabel="probability of low MAP next",
        xlim=(-0.6, care.N_ACTIONS - 0.4),
    )
    bench.figure("05", figure, "Hypotension: does the hour before still matter?")
    pairs = zip(study.outcomes["MLE"], study.outcomes["RDF"], strict=True)
    kept = sum(fitted.tables["transitions"].equals(robust.tables["transitions"]) for fitted, robust in pairs)
    return [line, f"RDF kept the MLE's model in {kept} of {len(study.seeds)} splits."]


def _cohort(bench: Bench, logs: Trajectories) -> None:
    figure, panels = plots.panels(2)
    for axes, column, size in zip(
        panels, (logs.observation, logs.action), (care.N_STATES, care.N_ACTIONS), strict=True
    ):
        patients = np.bincount(np.unique(np.c_[column, logs.patient], axis=0)[:, 0], minlength=size)
        axes.bar(
            range(size),
            np.bincount(column, minlength=size) / len(logs) * (patients >= MIN_PATIENTS),
            color=GREY,
        )
        axes.set_ylabel("share of the logged hours")
    panels[0].set_xlabel(STATE_AXIS)
    panels[1].set(xlabel="action", xticks=range(care.N_ACTIONS), xticklabels=care.ACTION_NAMES)
    bench.figure("11", figure, f"States and actions seen in at least {MIN_PATIENTS} patients")

    figure, (axes,) = plots.panels()
    figure.set_size_inches(8, 3.4)
    w = np.linspace(0, 1, 5)
    image = axes.imshow(np.c_[w, 1 - w] @ care.BASES[:, 0].T, cmap="cividis", aspect="auto", origin="lower")
    axes.set(
        xlabel=STATE_AXIS,
        ylabel=f"weight on {care.REWARD_NAMES[0]}",
        xticks=range(care.N_STATES),
        yticks=range(len(w)),
        yticklabels=w,
    )
    figure.colorbar(image, label="reward for an hour")
    bench.figure("12", figure, "The reward at five preferences")


def _transitions(bench: Bench, study: Study, name: str, method: str) -> None:
    figure, panels = plots.panels(2, 2, sharex=True, sharey=True)
    colours, probabilities = colormaps["Blues"].with_extremes(bad="#dddddd"), _probabilities(study, method)
    for action, axes in enumerate(panels):
        image = axes.imshow(probabilities[:, action], cmap=colours, norm=PowerNorm(0.5, 0, 1), aspect="auto")
        axes.set(title=care.ACTION_NAMES[action], xlabel="next state", ylabel=STATE_AXIS)
        axes.label_outer()
    figure.colorbar(image, ax=panels, label="probability; grey where the action is too rare to take")
    bench.figure(name, figure, f"The transitions of {method}, first split")


def _probabilities(study: Study, method: str) -> np.ndarray:
    """The first seed's transitions (S, A, S), with NaN for the actions that plans may not take."""
    pairs = pd.MultiIndex.from_product([care.STATE_NAMES, care.ACTION_NAMES])
    return (
        study.shown[method]
        .tables["transitions"]
        .reindex(pairs)
        .to_numpy()
        .reshape(care.N_STATES, care.N_ACTIONS, -1)
    )


def _blank(axes: Axes) -> None:
    axes.text(0.5, 0.5, TOO_FEW, ha="center", transform=axes.transAxes)
    axes.set_axis_off()
