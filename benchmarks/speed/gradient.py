"""One decision-focused gradient through ``tabular.solve`` and ``tabular.evaluate``, and a whole update."""

import itertools

import numpy as np
import torch
from instances import gradient_problem
from timing import clock, seconds, show

from rdf_agents import RDF, tabular
from rdf_gym import TabularEnv

GAMMA, TEMPERATURE = 0.95, 0.05


def ours(true, rewards, logits, device="cpu"):
    """Alternates between two models, so that a warm start has work to do."""
    true, rewards = (torch.tensor(array, device=device) for array in (true, rewards))
    models, solution = (
        itertools.cycle([torch.tensor(x, device=device, requires_grad=True) for x in logits]),
        None,
    )

    def gradient():
        nonlocal solution
        model = next(models)
        solution = tabular.solve(model.softmax(-1), rewards, GAMMA, TEMPERATURE, init=solution)
        values = tabular.evaluate(true, rewards, solution.policy, GAMMA)
        return torch.autograd.grad(values.mean(1).sum(), model)[0]

    return gradient


def theirs(true, rewards, logits):
    import jax_gradient as peer

    true, rewards = peer.jnp.asarray(true), peer.jnp.asarray(rewards)
    models, warm = itertools.cycle(map(peer.jnp.asarray, logits)), 0 * rewards

    def gradient():
        nonlocal warm
        result, warm = peer.jax.block_until_ready(peer.gradient(next(models), true, rewards, warm))
        return result

    return gradient


def update(true, rewards, updates):
    """The mean time of an update of one chain in ``learn``, scoring included, on as many preferences."""
    env = TabularEnv(true, np.stack([rewards[-1], rewards[0]], -1), np.ones(len(true)) / len(true), GAMMA)
    agent = RDF("tabular", env, n_chains=1, n_preferences=len(rewards) - 1, seed=0).learn(4)
    stamps = []
    agent.learn(updates, callback=lambda *_: stamps.append(clock()) or True)
    return np.diff(stamps).mean()


if __name__ == "__main__":
    for size, updates in (((24, 4, 12), 500), ((100, 8, 32), 100), ((716, 25, 12), 11)):
        problem, name = gradient_problem(*size, seed=7), " x ".join(map(str, size))
        sides = ours(*problem), theirs(*problem)
        mine, other = (np.asarray(side()) for side in sides)
        np.testing.assert_allclose(mine, other, atol=1e-3 * np.abs(other).max())
        mine, other = seconds(*sides, least=0.6)
        show(f"gradient, {name}", mine, "JAX", other)
        show(f"update in learn(), {name}", update(*problem[:2], updates), "its gradient", mine)
