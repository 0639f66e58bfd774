"""Learning from logs, scored against the truth.

python benchmarks/logs.py calibration        what is claimed where actions do nothing, and where they help
python benchmarks/logs.py gains TASK MODEL   true and claimed gains, on Hypotension or IcuSepsis
python benchmarks/logs.py scaling            training time at 6,000 and 60,000 stays
"""

import sys
import time

import gymnasium as gym
import numpy as np
import pandas as pd

from rdf_agents import MLE, RDF, tabular
from rdf_gym import HypotensionEnv, Trajectories, collect

GAMMA, STAYS, HOURS = 0.97, 2000, 72
# By observed grade of illness.
TREATED = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
BASES = np.stack([60 - 10 * (np.arange(6) // 2), 60 - 10 * (np.arange(6) % 3)], axis=1).astype(float)


def ward(effect):
    """Transitions (2, 6, 2, 6) by hidden frailty, grade and action. Treatment helps by ``effect``."""
    transitions = np.zeros((2, 6, 2, 6))
    for frail, grade, action in np.ndindex(2, 6, 2):
        better, worse = 0.2 - 0.1 * frail + effect * action, 0.1 + 0.1 * frail
        moves = [max(grade - 1, 0), grade, min(grade + 1, 5)]
        np.add.at(transitions[frail, grade, action], moves, [better, 1 - better - worse, worse])
    return transitions


def ward_logs(transitions, seed):
    """Frail patients stay longer."""
    rng = np.random.default_rng(seed)
    frail, grade = rng.integers(2, size=STAYS), rng.integers(6, size=STAYS)
    lengths, rows = rng.integers(12 + 24 * frail, HOURS + 1), []
    for hour in range(HOURS):
        action = (rng.random(STAYS) < TREATED[grade]).astype(int)
        then = (transitions[frail, grade, action].cumsum(1)[:, :-1] < rng.random((STAYS, 1))).sum(1)
        rows.append(np.stack([np.arange(STAYS), grade, action, then])[:, hour < lengths])
        grade = then
    stay, grade, action, then = np.concatenate(rows, axis=1)
    spaces = {"observation_space": gym.spaces.Discrete(6), "action_space": gym.spaces.Discrete(2)}
    return Trajectories.from_arrays(stay, grade, action, BASES[grade], then, 0 * stay, **spaces, gamma=GAMMA)


def ward_gain(transitions, agent, weights):
    rewards = (weights @ BASES.T)[..., None].repeat(2, -1)
    planned = np.eye(2)[[agent.plan(w).predict(np.arange(6))[0] for w in weights]]
    ours, theirs = (
        np.mean([tabular.evaluate(world, rewards, policy, GAMMA) for world in transitions])
        for policy in (planned, np.c_[1 - TREATED, TREATED])
    )
    return ours - theirs


def calibration():
    for effect in (0.0, 0.05, 0.15):
        transitions, rows = ward(effect), []
        for seed in range(100):
            agent = RDF("tabular", ward_logs(transitions, seed), seed=seed).learn()
            found = agent.evaluate()
            truth, (low, high) = ward_gain(transitions, agent, found.preferences), found.gain_interval
            rows.append((found.reliable and found.gain > 0, low <= truth <= high, truth, found.gain))
        claims, covered, truth, gain = np.sum(rows, axis=0)
        print(
            f"effect {effect}: {claims:.0f} claims, {covered:.0f} covered; "
            f"true gain {truth / 100:.2f}, claimed {gain / 100:.2f}"
        )


def behaviour_return(env, weights):
    policy = env.behaviour[getattr(env, "observed", slice(None))]
    values = tabular.evaluate(
        env.transitions, env.reward_bases @ weights.mean(0), policy, env.gamma, terminal=env.terminal
    )
    return values @ env.start


def gains(task, model):
    env, rows = gym.make(f"rdf_gym/{task}-v0").unwrapped, []
    w = np.linspace(*env.deployment, 11)
    usual = behaviour_return(env, np.c_[w, 1 - w])
    options = {"rank": 4 if task == "IcuSepsis" else 2} if model == "low-rank" else {}
    methods = {"MLE": (MLE, None), "paper": (RDF, "cwpdis"), "default": (RDF, None)}
    for seed in range(20):
        logs, truth = collect(env, STAYS, seed=seed), {}
        for name, (kind, estimator) in methods.items():
            agent = kind(model, logs, estimator=estimator, model_kwargs=options, seed=seed).learn()
            truth[name], found = agent.evaluate(w, env).j_avg - usual, agent.evaluate(w)
            low, high = found.gain_interval or (np.nan, np.nan)
            claimed = agent.training_gain() if estimator else found.gain
            rows.append((name, truth[name], truth[name] - truth["MLE"], claimed, low <= truth[name] <= high))
    table = pd.DataFrame(rows, columns=["method", "true", "over MLE", "claimed", "covered"])
    print(table.groupby("method", sort=False).agg(["mean", "sem"]).round(4).to_string())


def scaling():
    RDF("tabular", collect(HypotensionEnv(), 100), seed=0).learn(5)
    for stays in (6000, 60_000):
        logs, start = collect(HypotensionEnv(), stays, seed=1), time.perf_counter()
        RDF("tabular", logs, seed=0).learn()
        print(f"{stays:,} stays: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    {"calibration": calibration, "gains": gains, "scaling": scaling}[sys.argv[1]](*sys.argv[2:])
