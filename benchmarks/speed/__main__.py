"""Time each feature as users call it, beside a peer in the same run.

    python benchmarks/speed BASELINES [SECTION ...]

BASELINES is a folder with ``instances.py`` and ``jax_gradient.py``. Each section runs in a process of its
own, on one core, except ``cores``.
"""

import os
import subprocess
import sys
from pathlib import Path

SECTIONS = ("gradient", "solving", "environments", "deployment", "startup", "cores", "gpu")

baselines, *chosen = sys.argv[1:]
cores = sorted(os.sched_getaffinity(0))
for section in chosen or SECTIONS:
    os.sched_setaffinity(0, cores if section in ("cores", "gpu") else cores[-1:])
    print(f"\n{section}", flush=True)
    script = Path(__file__).with_name(f"{section}.py")
    subprocess.run([sys.executable, script], env=os.environ | {"PYTHONPATH": baselines}, check=True)
