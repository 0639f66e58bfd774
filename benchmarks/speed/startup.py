"""Imports, the command line, and compilation into an empty cache."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import seconds, show

IMPORT = (
    "import time, gymnasium; start = time.perf_counter(); import rdf_gym; print(time.perf_counter() - start)"
)
FIRST_USE = """
import time, gymnasium
from rdf_agents import RDF
start = time.perf_counter()
RDF("{}", "rdf_gym/{}-v0").learn(4).plan(0.6)
print(time.perf_counter() - start)
"""


def printed(code, **variables):
    run = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, check=True
    )
    return float(run.stdout)


if __name__ == "__main__":
    show("import rdf_gym, after gymnasium", np.median([printed(IMPORT) for _ in range(5)]))
    command = [Path(sys.executable).with_name("rdf-rl"), "--help"]
    show("rdf-rl --help", *seconds(lambda: subprocess.run(command, capture_output=True, check=True)))
    for model, name in (("linear", "Cancer"), ("low-rank", "SyntheticMDP")):
        with TemporaryDirectory() as cache:
            for run in ("first", "second"):
                show(
                    f"{run} use of {model} on {name}",
                    printed(FIRST_USE.format(model, name), NUMBA_CACHE_DIR=cache),
                )
