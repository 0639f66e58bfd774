"""Finite-horizon optimal control of affine dynamics, as pure functions.

With ``y = (1, x, u)`` the dynamics are ``x' = coefficients @ y``. Rewards are quadratic forms in
``z = (y, x')``, and every Q-function is a quadratic form in ``y``.
"""

import torch
from torch import Tensor

from rdf_agents.tabular.backends import by_lu


def q_forms(coefficients: Tensor, rewards: Tensor, gamma: float) -> Tensor:
    """The optimal Q-functions (C, W, T, Y, Y), by the Riccati recursion, for unbounded actions.

    :param coefficients: (C, D, Y).
    :param rewards: (W, T, Z, Z), symmetric.
    """
    known = 1 + coefficients.shape[1]
    lift, step = (matrix[:, None] for matrix in _maps(coefficients))
    immediate = lift.mT[:, None] @ rewards @ lift[:, None]
    forms: list[Tensor] = []
    for form in reversed(immediate.unbind(2)):
        if forms:
            later = forms[-1]
            cross = later[..., known:, :known]
            gain = by_lu(torch.linalg.solve, curvature(later, known), cross)
            value = later[..., :known, :known] + cross.mT @ gain
            form = form + gamma * step.mT @ ((value + value.mT) / 2) @ step
        forms.append(form)
    return torch.stack(forms[::-1], 2)


def curvature(forms: Tensor, known: int) -> Tensor:
    """Minus the action block (..., U, U) of Q-functions (..., Y, Y), shifted to be positive definite.

    Without the shift, a preference that puts no cost on some action would have no optimum.
    """
    cost = -forms[..., known:, known:]
    with torch.no_grad():
        floor = 1e-10 * forms[..., known:, :].abs().amax((-2, -1)) + 1e-100
        shift = (floor - 2 * torch.linalg.eigvalsh(cost)[..., 0]).clamp(min=0)
    return cost + torch.diag_embed(shift[..., None].expand(cost.shape[:-1]))


def action_gains(coefficients: Tensor, every: Tensor, last: Tensor, horizon: int, gamma: float) -> Tensor:
    """What one unit of each action feature adds (C, K, T, U) to each basis, when the bases are linear.

    The value is then linear in the state, and the Riccati recursion reduces to that of the costate,
    whose matrix powers are taken by doubling.

    :param every: (K, Z), the reward of every step.
    :param last: (K, Z), what the last step adds.
    """
    known, bases = 1 + coefficients.shape[1], len(every)
    lift, step = _maps(coefficients)
    gradients = (torch.cat([every, last]) @ lift)[:, None]
    # Block n of the rows is what a reward n steps ahead adds to the gradient of Q.
    power = gamma * torch.nn.functional.pad(step, (0, 0, 0, step.shape[2] - known))
    rows = gradients[:, 0]
    while rows.shape[1] < 2 * bases * horizon:
        rows, power = torch.cat([rows, rows @ power], 1), power @ power
    ahead = rows[:, : 2 * bases * horizon, known:].unflatten(1, (horizon, 2, bases))
    return (ahead[:, :, 0].cumsum(1) + ahead[:, :, 1]).flip(1).transpose(1, 2)


def _maps(coefficients: Tensor) -> tuple[Tensor, Tensor]:
    """The matrices that take y to z, (C, Z, Y), and to ``(1, x')``, (C, 1 + D, Y)."""
    chains, _, size = coefficients.shape
    identity = torch.eye(size, dtype=coefficients.dtype, device=coefficients.device).expand(chains, -1, -1)
    return torch.cat([identity, coefficients], 1), torch.cat([identity[:, :1], coefficients], 1)
