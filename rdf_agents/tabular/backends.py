"""The two kinds of array that the solver runs on: NumPy with compiled loops, and torch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from rdf_agents.tabular import kernels
from rdf_gym.memory import reuse_freed_blocks

# A NumPy array or a torch tensor, as the backend has it.
Array = Any

reuse_freed_blocks()


class Compiled:
    """For small or sparse problems on the CPU. ``kernels`` describes the methods."""

    xp: Any = np
    full: Any = staticmethod(np.full)
    choose = staticmethod(kernels.choose)
    choose_adjoint = staticmethod(kernels.choose_adjoint)
    add = staticmethod(kernels.add)
    weigh = staticmethod(kernels.weigh)
    spread = staticmethod(kernels.spread)
    largest = staticmethod(kernels.largest)
    recentre = staticmethod(kernels.recentre)
    product = staticmethod(np.matmul)
    survey = staticmethod(kernels.survey)
    zeros: Any = staticmethod(np.zeros)

    def array(self, values: Any) -> Array:
        """A contiguous float64 array, cut off from autograd."""
        if type(values) is torch.Tensor:
            return np.ascontiguousarray(values.numpy(force=True), np.float64)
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
            values = torch.from_numpy(np.require(values, np.float64, ["C", "W"]))
        return values.detach().to(self.device, torch.float64).contiguous()

    def full(self, shape: tuple[int, ...], value: float) -> Array:
        return torch.full(shape, value, dtype=torch.float64, device=self.device)

    def zeros(self, shape: tuple[int, ...]) -> Array:
        return self.full(shape, 0.0)

    def product(self, left: Array, right: Array) -> Array:
        """A large product of stacks of matrices, in NumPy's memory, whose huge pages fault far less."""
        if not left.is_cpu:
            return left @ right
        shape = (*np.broadcast_shapes(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1])
        return torch.matmul(left, right, out=torch.from_numpy(np.empty(shape)))

    def survey(self, rewards: Array) -> tuple[Array, bool, Array]:
        scale = self.largest(rewards.flatten(1))
        return scale, bool(scale.max() < np.inf), self.full(rewards.shape[:2], 1.0)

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

    def choose_adjoint(
        self, policy: Array, live: Array, sharpness: float, for_q: Array, for_values: Array, for_policy: Array
    ) -> Array:
        pull = (for_values - sharpness * self.weigh(policy, for_policy))[..., None].add(
            for_policy, alpha=sharpness
        )
        return self.spread(for_q.addcmul(policy, pull), live)

    def add(self, total: Array, part: Array, factor: float) -> Array:
        return total.add(part, alpha=factor)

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


def by_lu(routine: Callable[..., Any], matrices: Array, *others: Array) -> Any:
    """A routine of ``linalg`` that factorises a stack of matrices, whose other arguments are stacked alike.

    After ``set_num_threads``, torch's CPU factors for a stack of large ones are wrong, with no error
    (pytorch/pytorch#142815). One at a time they are right.
    """
    if not (torch.is_tensor(matrices) and matrices.is_cpu and matrices.ndim > 2 and matrices.shape[-1] > 32):
        return routine(matrices, *others)
    results = [by_lu(routine, *each) for each in zip(matrices, *others, strict=True)]
    return (
        torch.stack(results)
        if torch.is_tensor(results[0])
        else tuple(map(torch.stack, zip(*results, strict=True)))
    )


def to_numpy(array: Array) -> np.ndarray:
    return array if type(array) is np.ndarray or not torch.is_tensor(array) else array.numpy(force=True)
