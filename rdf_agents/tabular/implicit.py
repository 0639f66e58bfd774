"""Autograd through the fixed points, by the implicit function theorem: one transposed solve each.

Both functions take finished results and the arrays that they came from. Torch sums a gradient over
the axes along which its input was broadcast.
"""

from typing import Any, NamedTuple

import numpy as np
import torch

from rdf_agents.tabular import bellman
from rdf_agents.tabular.backends import Array
from rdf_agents.tabular.operators import Operator


class Form(NamedTuple):
    """How the caller wants results: their shape (..., S, A), device and precision."""

    shape: tuple[int, ...]
    device: torch.device
    single: bool
    # Those of the inputs that are tensors.
    sources: list[torch.Tensor]
    # Whether the results of the compiled backend can be handed over as they are.
    plain: bool

    def tensor(self, array: Array, shape: tuple[int, ...]) -> torch.Tensor:
        if self.plain and type(array) is np.ndarray:
            return torch.from_numpy(array if array.shape == shape else array.reshape(shape))
        dtype = torch.float32 if self.single else torch.float64
        return torch.as_tensor(array.reshape(shape), dtype=dtype, device=self.device).detach()


def tensor_form(sources: tuple[Any, ...], shape: tuple[int, ...]) -> Form | None:
    """The form of the results, or None if no source is a tensor."""
    tensors, single, double = [], False, False
    for source in sources:
        if isinstance(source, torch.Tensor):
            tensors.append(source)
            single, double = single or source.dtype is torch.float32, double or source.dtype is torch.float64
    if not tensors:
        return None
    return Form(shape, tensors[-1].device, single and not double, tensors, double and tensors[-1].is_cpu)


class Optimum(torch.autograd.Function):
    """Q-values, values and policy as functions of the rewards and the transitions."""

    @staticmethod
    def forward(ctx: Any, solved: tuple, *sources: Any) -> tuple[torch.Tensor, ...]:
        _, _, (q_values, values, policy), _, form = ctx.solved = solved
        values, policy = form.tensor(values, form.shape[:-1]), form.tensor(policy, form.shape)
        ctx.save_for_backward(values, policy, *form.sources)
        ctx.set_materialize_grads(False)
        return form.tensor(q_values, form.shape), values, policy

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        operator, problems, optimum, temperature, form = _solved(ctx)
        backend, (_, values, policy) = operator.backend, optimum
        given = [
            backend.zeros(part.shape) if cotangent is None else backend.array(cotangent).reshape(part.shape)
            for cotangent, part in zip(cotangents, optimum, strict=True)
        ]
        sharpness = 1 / temperature if temperature else 0.0
        for_rewards = bellman.optimum_adjoint(operator, problems, policy, sharpness, *given)
        return None, *_gradients(
            ctx.needs_input_grad[1:], operator, for_rewards, problems.gamma * values, form
        )


class PolicyValues(torch.autograd.Function):
    """A policy's values as a function of the policy, the rewards and the transitions."""

    @staticmethod
    def forward(ctx: Any, solved: tuple, *sources: Any) -> torch.Tensor:
        *_, values, form = ctx.solved = solved
        output = form.tensor(values, form.shape[:-1])
        ctx.save_for_backward(output, *form.sources)
        return output

    @staticmethod
    def backward(ctx: Any, for_values: Any) -> tuple[Any, ...]:
        operator, problems, system, policy, values, form = _solved(ctx)
        source = operator.backend.array(for_values).reshape(values.shape)
        visits, for_policy = bellman.policy_values_adjoint(operator, problems, system, values, source)
        _, policy_needed, *needed = ctx.needs_input_grad
        others: list[Any] = [None] * len(needed)
        if any(needed):
            for_rewards = operator.backend.spread(policy, visits)
            others = _gradients(needed, operator, for_rewards, problems.gamma * values, form)
        return None, form.tensor(for_policy, form.shape) if policy_needed else None, *others


def _gradients(needed: Any, operator: Operator, for_rewards: Array, future: Array, form: Form) -> list[Any]:
    """The gradients for the rewards and for each part of the transitions, where they are needed."""
    gradients = [form.tensor(for_rewards, form.shape) if needed[0] else None] + [None] * (len(needed) - 1)
    if any(needed[1:]):
        for index, gradient in enumerate(operator.gradients(for_rewards, future), start=1):
            gradients[index] = form.tensor(gradient, gradient.shape) if needed[index] else None
    return gradients


def _solved(ctx: Any) -> tuple:
    if torch.is_grad_enabled():
        raise RuntimeError("solve and evaluate have first derivatives only; pass create_graph=False.")
    # The results share memory with the saved tensors. Reading those makes torch check for edits.
    _ = ctx.saved_tensors
    return ctx.solved
