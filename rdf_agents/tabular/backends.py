"""The two kinds of array that the solver runs on: NumPy with compiled loops, and torch."""

from typing import Any

import numpy as np
import torch

from rdf_agents.tabular import kernels

# A NumPy array or a torch tensor, as the backend has it.
Array = Any


class Compiled:
    """For small or sparse problems on the CPU. ``kernels`` describes the methods."""

    xp: Any = np
    full = staticmethod(np.full)
    choose = staticmethod(kernels.choose)
    weigh = staticmethod(kernels.weigh)
    spread = staticmethod(kernels.spread)
    largest = staticmethod(kernels.largest)
    recentre = staticmethod(kernels.recentre)

    def array(self, values: Any) -> Array:
        """A contiguous float64 array, cut off from autograd."""
        array = np.ascontiguousarray(to_numpy(values), np.float64)
        # Numba would compile everything again for a read-only array.
        return array if array.flags.writeable else array.copy()

    def are_distributions(self, rows: Array, tolerance: float) -> bool:
        return kernels.are_distributions(rows.ravel(), rows.shape[-1], tolerance)


class Batched:
    """For large dense problems, and for the GPU. Its methods mirror those of ``Compiled``."""

    xp: Any = torch

    def __init__(self, device: torch.device | str) -> None:
        self.device = device

    def array(self, values: Any) -> Array:
        if not isinstance(values, torch.Tensor):
            values = torch.from_numpy(np.require(values, np.float64, "CW"))
        return values.detach().to(self.device, torch.float64).contiguous()

    def full(self, shape: tuple[int, ...], value: float) -> Array:
        return torch.full(shape, value, dtype=torch.float64, device=self.device)

    def choose(
        self, expected: Array, rewards: Array, live: Array, gamma: float, temperature: float
    ) -> tuple[Array, Array, Array]:
        q = torch.addcmul(rewards, expected, live[..., None], value=gamma)
        if temperature == 0:
            best, chosen = q.max(-1, keepdim=True)
            return q, live * best[..., 0], torch.zeros_like(q).scatter_(-1, chosen, 1.0)
        best = q.amax(-1, keepdim=True)
        weights = (q - best).div_(temperature).clamp_(min=kernels.NEGLIGIBLE - 1).exp_()
        weights = torch.threshold_(weights, np.exp(kernels.NEGLIGIBLE), 0.0)
        total = weights.sum(-1, keepdim=True)
        return q, live * (best + temperature * total.log())[..., 0], weights.div_(total)

    def weigh(self, weights: Array, values: Array) -> Array:
        return (weights * values).sum(-1)

    def spread(self, weights: Array, amounts: Array) -> Array:
        return weights * amounts[..., None]

    def largest(self, rows: Array) -> Array:
        return rows.abs().amax(-1).nan_to_num_(np.inf, np.inf)

    def recentre(self, values: Array, change: Array, drift: float) -> tuple[Array, float]:
        low, high = change.amin(-1, keepdim=True), change.amax(-1, keepdim=True)
        return values + drift * (low + high) / 2, float((high - low).max())

    def are_distributions(self, rows: Array, tolerance: float) -> bool:
        if rows.is_cpu:
            return COMPILED.are_distributions(rows.numpy(), tolerance)
        return bool((rows.amin() >= 0) & ((rows.sum(-1) - 1).abs().amax() <= tolerance))


Backend = Compiled | Batched
COMPILED = Compiled()


def to_numpy(array: Array) -> np.ndarray:
    return array if type(array) is np.ndarray or not torch.is_tensor(array) else array.numpy(force=True)
