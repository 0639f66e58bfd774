import numpy as np
import pytest
import torch
from robust_oracles import GAMMA, random_kernel

from rdf_agents import robust

BALLS = {
    "l1": lambda nominal: robust.L1Ball(nominal, 0.3),
    "emptied": lambda nominal: robust.L1Ball(nominal, 2.5),
    "weighted": lambda nominal: robust.L1Ball(nominal, 0.4, weights=[0.5, 1, 3]),
    "kl": lambda nominal: robust.KLBall(nominal, [[0.1, 0.0], [0.02, 9.0], [0.5, 0.2]]),
    "point": lambda nominal: robust.L1Ball(nominal, 0),
}


def leaves(*shapes):
    rng = np.random.default_rng(0)
    return [torch.tensor(rng.normal(size=shape), requires_grad=True) for shape in shapes]


def assert_gradients(function, inputs):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        assert torch.autograd.gradcheck(function, inputs, atol=1e-6, rtol=1e-5, fast_mode=True)


@pytest.mark.parametrize("ball", BALLS.values(), ids=BALLS)
@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        ([(2, 3, 2, 3), (4, 3, 2)], {}),
        ([(3, 2, 3), (3, 2)], {"action_mask": [[1, 1], [0, 1], [1, 1]], "terminal": [0, 0, 1]}),
        ([(2, 3, 2, 3), (3, 2, 3)], {"nature": "max"}),
    ],
)
def test_gradients_match_finite_differences(ball, shapes, options):
    def optimum(logits, rewards):
        solution = robust.solve(ball(logits.softmax(-1)), rewards, GAMMA, 0.5, tol=1e-12, **options)
        return solution.q_values.clamp(min=-1e3), solution.policy, solution.values

    assert_gradients(optimum, leaves(*shapes))


def test_the_gradient_for_an_empty_entry_of_an_open_ball():
    rng = np.random.default_rng(1)
    nominal, other = torch.tensor(random_kernel(rng, holes=0.6)), torch.tensor(random_kernel(rng, holes=0))
    rewards, share = rng.normal(size=(4, 3)), torch.zeros((), dtype=torch.float64, requires_grad=True)

    def total(share):
        ball = robust.L1Ball(nominal.lerp(other, share), 0.2, keep_support=False)
        return robust.solve(ball, rewards, GAMMA, 0.5, tol=1e-12).values.sum()

    total(share).backward()
    assert share.grad.item() == pytest.approx((total(1e-7) - total(0.0)).item() / 1e-7, rel=1e-4)


def test_a_stack_solves_every_reward_in_every_model():
    logits, rewards = leaves((2, 3, 2, 3), (4, 3, 2))
    nominal = logits.float().softmax(-1)
    solution = robust.solve(robust.KLBall(nominal, 0.1), rewards.float(), GAMMA, 0.2)
    assert solution.policy.shape == (2, 4, 3, 2)
    assert solution.policy.dtype == torch.float32
    single = robust.solve(
        robust.KLBall(nominal[1].detach().numpy(), 0.1), rewards[2].detach().numpy(), GAMMA, 0.2
    )
    np.testing.assert_allclose(solution.q_values[1, 2].detach(), single.q_values, atol=1e-5)
    with torch.no_grad():
        again = robust.solve(robust.KLBall(nominal, 0.1), rewards, GAMMA, 0.2, init=solution)
    assert again.iterations < solution.iterations


def test_a_gradient_that_cannot_be_given_is_refused():
    logits, rewards = leaves((3, 2, 3), (3, 2))
    with pytest.raises(ValueError, match="requires a gradient"):
        robust.solve(robust.L1Ball(logits.softmax(-1), 0.1, "s"), rewards.detach(), GAMMA)
