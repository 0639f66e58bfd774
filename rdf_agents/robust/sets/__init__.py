"""Uncertainty sets: the kernels that nature may choose from."""
