"""What logs can promise: the nominal, the worst-case and the certified return against the preference."""

from pathlib import Path

import numpy as np

from rdf_agents import MLE, robust, tabular
from rdf_agents.figures import returns_figure
from rdf_gym import SyntheticMDPEnv, collect

env = SyntheticMDPEnv(n_states=8)
agent = MLE("tabular", collect(env, 20_000, seed=0), planner="robust-vi", seed=0).learn()
task, nominal = agent.task, agent.model.probabilities()

w = np.linspace(0, 1, 11)
weights = np.c_[w, 1 - w]
rewards = task.rewards(weights)
policies = np.eye(2)[[agent.plan(each).predict(np.arange(8))[0] for each in w]]
ball = robust.L1Ball(nominal, agent.planner.radius)
curves = {
    "truth": agent.evaluate(w, env).returns,
    "nominal": tabular.evaluate(nominal, rewards, policies, task.gamma) @ task.start,
    "worst case in the planner's ball": robust.evaluate(
        ball, rewards, policies, task.gamma, task.start
    ).value,
    "certified at 95%": np.array([agent.certify(each) for each in w]),
}
for name, returns in curves.items():
    print(f"{name:>33}", returns[::2].round(1))
print(agent.certify(0.5))

figure = returns_figure(weights, curves, task.reward_names, agent.preference)
for line, colour in zip(figure.axes[0].lines, ("black", "#0072B2", "#E69F00", "#D55E00"), strict=False):
    line.set_color(colour)
figure.axes[0].set_ylabel("return")
figure.axes[0].legend(frameon=False)
Path("runs").mkdir(exist_ok=True)
figure.savefig("runs/worst_case.png", dpi=130)
