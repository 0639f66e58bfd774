"""Sparing loops over arrays of a few megabytes their page faults."""

import numpy as np


def reuse_freed_blocks() -> None:
    """Once it has freed so large a block, glibc keeps smaller ones (mallopt(3), M_MMAP_THRESHOLD).

    Until then it gives each back to the system, and faulting the next one in takes a third of the time.
    """
    np.empty(30 << 20, np.uint8)
