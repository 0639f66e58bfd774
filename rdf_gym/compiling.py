"""Numba, with its cache wherever one can be written. Importing this module imports numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiler(**options: Any) -> Callable[[Any], Any]:
    """A decorator that compiles on first use, and caches beside the package or in the user's folder."""

    def decorate(function: Any) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # Neither folder can be written.
            return njit(**options)(function)

    return decorate
