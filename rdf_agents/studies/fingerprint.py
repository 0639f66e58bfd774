"""Digests that change whenever anything that could change a result does."""

import hashlib
import io
import platform
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

import rdf_agents
import rdf_gym

LIBRARIES = ("rdf-rl", "gymnasium", "numba", "numpy", "scikit-learn", "scipy", "stable-baselines3", "torch")
# Code that only presents results, so that editing a figure trains nothing again.
PRESENTATION = {"cli", "export.py", "figures.py", "findings.py", "paper", "plots.py", "report", "study.py"}
# What Python adds to a class by itself.
AUTOMATIC = {"__dict__", "__slotnames__", "__weakref__", "_abc_impl"}


@cache
def versions() -> dict[str, str]:
    """Of Python and the libraries, with a digest of this package's code, which may have been edited."""
    code = hashlib.sha256()
    for root in (Path(package.__path__[0]) for package in (rdf_agents, rdf_gym)):
        for path in sorted(root.rglob("*.py")):
            if PRESENTATION.isdisjoint(path.relative_to(root).parts):
                code.update(path.read_text("utf-8").encode())
    python = ".".join(platform.python_version_tuple()[:2])
    return {name: version(name) for name in LIBRARIES} | {"python": python, "code": code.hexdigest()[:12]}


def fingerprint(content: Any) -> str:
    """A digest of objects, and of the source of the users' classes and functions that they are made of."""
    pickler = _Witness(buffer := io.BytesIO())
    pickler.dump(content)
    digest = hashlib.sha256(buffer.getbuffer())
    for name in sorted(pickler.modules - {rdf_agents.__name__, rdf_gym.__name__, "__main__"}):
        source = getattr(sys.modules.get(name), "__file__", None) or ""
        if source.endswith(".py") and Path(source).is_file():
            digest.update(Path(source).read_bytes())
    return digest.hexdigest()


class _Witness(cloudpickle.Pickler):
    """Notes the modules whose code a pickle refers to."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()
        self.described: set[type] = set()

    def persistent_id(self, item: Any) -> Any:
        if isinstance(item, type | FunctionType):
            self.modules.update(str(part.__module__) for part in getattr(item, "__mro__", [item]))
        if not (isinstance(item, type) and item.__module__ == "__main__"):
            return None
        # Cloudpickle gives a script's class a random name, so no run of that script would find another's.
        if item in self.described:
            return item.__qualname__
        self.described.add(item)
        return (
            item.__qualname__,
            item.__bases__,
            [pair for pair in vars(item).items() if pair[0] not in AUTOMATIC],
        )
