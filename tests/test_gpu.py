"""Results on a GPU agree with the CPU's."""

import numpy as np
import pytest
import torch

from rdf_agents import RDF, tabular

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def test_gradient():
    generator = torch.Generator().manual_seed(0)
    logits, rewards = (
        torch.randn(shape, generator=generator).double() for shape in ((60, 4, 60), (8, 60, 4))
    )

    def gradient(device):
        leaf, paid = logits.to(device).requires_grad_(), rewards.to(device)
        policy = tabular.solve(leaf.softmax(-1), paid, 0.9, 0.2).policy
        return torch.autograd.grad(
            tabular.evaluate((2 * leaf.detach()).softmax(-1), paid, policy, 0.9).sum(), leaf
        )[0]

    torch.testing.assert_close(gradient("cuda").cpu(), gradient("cpu"), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("model", "name"), [("low-rank", "SyntheticMDP"), ("linear", "Cancer")])
def test_training(model, name):
    agents = [RDF(model, f"rdf_gym/{name}-v0", seed=0, device=device).learn(10) for device in ("cuda", "cpu")]
    assert agents[0].model.theta.is_cuda
    np.testing.assert_allclose(*(agent.evaluate().returns for agent in agents), rtol=1e-3)
