"""Large solves and a study on two cores, beside one."""

from functools import partial

import instances
import torch
from timing import clock, seconds, show

from rdf_agents import tabular
from rdf_agents.studies import compare


def solve(threads, transitions, rewards):
    torch.set_num_threads(threads)
    tabular.solve(transitions, rewards, 0.99)


def study(jobs):
    start = clock()
    compare("cancer", jobs=jobs)
    return clock() - start


if __name__ == "__main__":
    for name, transitions, size in (
        ("dense 716 x 25", instances.dense(716, 25, seed=5), (716, 25)),
        ("garnet(10000, 4, 10)", instances.garnet(10_000, 4, 10, seed=5)[0], (10_000, 4)),
        ("grid 100 x 100", instances.grid(100), (10_000, 4)),
    ):
        rewards = instances.mixed_rewards(*size, seed=5)
        two, one = seconds(*(partial(solve, threads, transitions, rewards) for threads in (2, 1)))
        show(f"{name}, two threads", two, "one thread", one)
    show("compare('cancer'), two processes", study(2), "one process", study(1))
