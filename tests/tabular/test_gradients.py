"""The implicit gradients against finite differences and against unrolled value iteration."""

import numpy as np
import pytest
import torch
from scipy import sparse

from rdf_agents import tabular
from rdf_agents.tabular.inputs import SomeRows


def leaves(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator, dtype=torch.float64).requires_grad_() for shape in shapes]


def outputs(transitions, rewards, gamma=0.9, **options):
    solution = tabular.solve(transitions, rewards, gamma, temperature=0.5, tol=1e-12, **options)
    returns = tabular.evaluate(
        transitions, rewards, solution.policy, gamma, 1e-12, terminal=options.get("terminal")
    )
    return solution.values, solution.q_values.clamp(min=-1e3), solution.policy, returns


@pytest.mark.parametrize("stack", [(), (2,)])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_dense(stack, batch):
    inputs = leaves((*stack, 4, 2, 4), (*batch, 4, 2))
    if stack and not batch:
        inputs[1] = inputs[1][None].detach().requires_grad_()
    assert torch.autograd.gradcheck(lambda logits, rewards: flat(logits.softmax(-1), rewards), inputs)


def flat(transitions, rewards):
    """A stack of models gives a stack of policies, so each is evaluated in the first model."""
    if transitions.ndim == 3:
        return outputs(transitions, rewards)
    solution = tabular.solve(transitions, rewards, 0.9, temperature=0.5, tol=1e-12)
    return solution.values, tabular.evaluate(transitions[0], rewards, solution.policy, 0.9, 1e-12)


def test_low_rank():
    def function(weights, factors, rewards):
        return outputs(tabular.LowRank(weights.softmax(-1), factors.softmax(-1)), rewards)

    assert torch.autograd.gradcheck(function, leaves((4, 2, 2), (2, 4), (2, 4, 2)))


def test_listed_rows_match_the_whole_table():
    logits, rewards = leaves((2, 30, 3, 30), (2, 30, 3))
    mask = np.arange(90).reshape(30, 3) % 4 > 0
    listed = SomeRows(logits.flatten(1, 2)[:, mask.ravel()].softmax(-1), np.flatnonzero(mask), 3)
    whole, part = (
        tabular.solve(form, rewards, 0.9, 0.5, tol=1e-10, action_mask=mask).policy
        for form in (logits.softmax(-1), listed)
    )
    torch.testing.assert_close(part, whole)
    torch.testing.assert_close(
        *(torch.autograd.grad(policy.square().sum(), logits) for policy in (part, whole))
    )


def test_sparse_for_the_rewards():
    matrix = sparse.csr_array(np.random.default_rng(0).dirichlet(np.ones(4), 8))
    assert torch.autograd.gradcheck(lambda rewards: outputs(matrix, rewards), leaves((2, 4, 2)))


@pytest.mark.parametrize("gamma", [0.9, 1.0])
def test_mask_and_terminal_state(gamma):
    options = {"action_mask": np.array([[1, 1], [1, 0], [1, 1], [1, 1]]), "terminal": np.arange(4) == 3}

    def function(logits, rewards):
        return outputs(logits.softmax(-1), rewards, gamma, **options)

    assert torch.autograd.gradcheck(function, leaves((4, 2, 4), (2, 4, 2)))


def test_large_problem_matches_unrolling():
    logits, rewards, cotangent = leaves((140, 2, 140), (2, 140, 2), (2, 140, 2))
    model, q = logits.softmax(-1), rewards
    for _ in range(100):
        q = rewards + 0.8 * torch.einsum("sat,wt->wsa", model, 0.5 * torch.logsumexp(q / 0.5, -1))
    expected = torch.autograd.grad((q / 0.5).softmax(-1), (logits, rewards), cotangent)
    policy = tabular.solve(logits.softmax(-1), rewards, 0.8, 0.5, tol=1e-9).policy
    torch.testing.assert_close(torch.autograd.grad(policy, (logits, rewards), cotangent), expected)
