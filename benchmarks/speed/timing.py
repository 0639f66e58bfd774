"""Timing in alternating rounds, so that a noisy machine treats both sides alike."""

import os
import time

import numpy as np

# CPU time lets a profile run on a busy machine. Figures for the docs use the wall clock.
clock = time.process_time if os.environ.get("CLOCK") == "cpu" else time.perf_counter


def seconds(*functions, rounds=5, least=0.3):
    """The median time of a call of each function, after one call to warm up."""

    def one_round(function):
        count, start = 0, clock()
        while clock() - start < least:
            for _ in range(1 + count // 4):
                function()
            count += 1 + count // 4
        return (clock() - start) / count

    for function in functions:
        function()
    return np.median([[one_round(function) for function in functions] for _ in range(rounds)], axis=0)


def show(name, ours, peer=None, theirs=None):
    line = f"  {name:<44}{_text(ours):>10}"
    print(
        line if peer is None else f"{line}   {peer:<28}{_text(theirs):>10}   {theirs / ours:5.2f} x",
        flush=True,
    )


def _text(duration):
    size, unit = (1, "s") if duration >= 1 else (1e3, "ms") if duration >= 1e-3 else (1e6, "us")
    return f"{duration * size:.3g} {unit}"
