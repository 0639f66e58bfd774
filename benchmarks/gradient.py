"""One decision-focused gradient through ``tabular.solve`` and ``tabular.evaluate``, beside JAX.

    python benchmarks/gradient.py BASELINES [STATES ACTIONS PREFERENCES]

BASELINES is a folder with ``instances.py`` and ``jax_gradient.py``, the implicit-differentiation
baseline. Both sides run on one core, in alternating rounds, and must agree on the gradient.
"""

import importlib
import os
import sys
import time

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import numpy as np
import torch

from rdf_agents import tabular


def milliseconds(gradient, logits, seconds=1.0):
    """The mean time of a gradient, alternating two models so that a warm start has work to do."""
    count, start = 0, time.perf_counter()
    while count % 2 or time.perf_counter() - start < seconds:
        gradient(logits[count % 2])
        count += 1
    return (time.perf_counter() - start) / count * 1e3


def ours(peer, true, rewards):
    true, rewards, solution = torch.from_numpy(true), torch.from_numpy(rewards), None

    def gradient(logits):
        nonlocal solution
        solution = tabular.solve(logits.softmax(-1), rewards, peer.GAMMA, peer.TEMPERATURE, init=solution)
        values = tabular.evaluate(true, rewards, solution.policy, peer.GAMMA)
        return torch.autograd.grad(values.mean(1).sum(), logits)[0]

    return gradient


def theirs(peer, true, rewards):
    true, rewards = peer.jnp.asarray(true), peer.jnp.asarray(rewards)
    warm = 0 * rewards

    def gradient(logits):
        nonlocal warm
        result, warm = peer.jax.block_until_ready(peer.gradient(logits, true, rewards, warm))
        return result

    return gradient


def main(baselines, *size):
    sys.path.insert(0, baselines)
    peer = importlib.import_module("jax_gradient")
    torch.set_num_threads(1)
    size = tuple(map(int, size)) or (24, 4, 12)
    true, rewards, logits = peer.gradient_problem(*size, seed=7)
    sides = [
        (ours(peer, true, rewards), [torch.from_numpy(x).requires_grad_() for x in logits]),
        (theirs(peer, true, rewards), [peer.jnp.asarray(x) for x in logits]),
    ]
    mine, other = (np.asarray(gradient(models[1])) for gradient, models in sides)
    np.testing.assert_allclose(mine, other, atol=1e-3 * np.abs(other).max())
    rounds = np.array([[milliseconds(*side) for side in sides] for _ in range(5)])
    mine, other = np.median(rounds, axis=0)
    print(f"{' x '.join(map(str, size))}: rdf-rl {mine:.3g} ms, JAX {other:.3g} ms, ratio {other / mine:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
