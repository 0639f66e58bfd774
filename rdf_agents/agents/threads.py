"""One pool of threads at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def only_torchs_threads() -> Iterator[None]:
    """NumPy's threads and torch's both spin while they wait, so taking turns can double the time."""
    with threadpool_limits(1, "blas"):
        yield
