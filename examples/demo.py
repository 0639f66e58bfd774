"""The main job: learn three models of chemotherapy, save one, and plan from it for a new preference."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd

import rdf_gym  # noqa: F401 (registers the environments)
from rdf_agents import DF, MLE, RDF
from rdf_agents.figures import returns_figure
from rdf_agents.studies.schedules import best_schedules, schedule_returns

out = Path("runs/demo")
env = gym.make("rdf_gym/Cancer-v0")
shared = {"tensorboard_log": out, "seed": 0}
agents = {
    "MLE": MLE("linear", env, **shared),
    "DF, no likelihood": DF("linear", env, likelihood=0, **shared),
    "DF": DF("linear", env, **shared),
    "RDF": RDF("linear", env, **shared),
}
evaluations = {name: agent.learn(tb_log_name=name).evaluate() for name, agent in agents.items()}

# The true returns at 51 preferences, beside the trivial policies and the best schedules.
weights, learning = evaluations["RDF"].preferences, agents["RDF"].preference
never, always = schedule_returns(env.unwrapped, np.repeat([[0], [1]], 30, axis=1)) @ weights.T
returns = {"never dose": never, "always dose": always}
returns |= {name: evaluation.returns for name, evaluation in evaluations.items()}
returns["optimum"] = best_schedules(env.unwrapped, weights)[0]
table = pd.DataFrame(returns, index=weights[:, 0].round(2))
summary = {
    "return at w = 0.75": table.loc[0.75],
    "mean return": table.mean(),
    "mean regret": table["optimum"].mean() - table.mean(),
}
print(pd.DataFrame(summary).round(2), end="\n\n")

regrets = {name: returns["optimum"] - evaluation.returns for name, evaluation in evaluations.items()}
figure = returns_figure(weights, regrets, env.unwrapped.reward_names, learning)
figure.axes[0].set(ylabel="regret: optimal less true return", title="Planning again from a linear model")
figure.savefig(out / "regret.png", dpi=130)

# Deployment needs the file alone.
agents["RDF"].save(out / "cancer")
deployed = RDF.load(out / "cancer")
print(deployed.model, deployed.plan(0.615), sep="\n\n")
print(f"\nThe plot and the checkpoint are in {out}. For the logs: tensorboard --logdir {out}")
