"""Random finite problems with sparse rewards."""

import numpy as np
from numpy.typing import ArrayLike

from rdf_gym.checks import check_count
from rdf_gym.envs.tabular import TabularEnv

MAX_TRANSITIONS = 200_000_000


class SyntheticMDPEnv(TabularEnv):
    """The random problem of Sharma et al., appendix C.1. ``mdp_seed=0`` is their instance.

    ## Action Space
    ``Discrete(n_actions)``.

    ## Observation Space
    ``Discrete(n_states)``. Each row of transitions is the softmax of standard normal draws.

    ## Rewards
    Each basis pays nothing for 60% of the state-action pairs, and uniformly up to 40 for the others.

    ## Starting State
    Uniform over all states but the last. The paper does not say.

    ## Episode End
    The last state is terminal. The discount is 0.9.

    ## Arguments
    The preference defaults to 0.2 with two bases and to equal weights otherwise.
    """

    def __init__(
        self,
        preference: ArrayLike | None = None,
        vector_reward: bool = False,
        render_mode: str | None = None,
        *,
        mdp_seed: int = 0,
        n_states: int = 20,
        n_actions: int = 2,
        n_bases: int = 2,
    ) -> None:
        states, actions = check_count("n_states", n_states, 2), check_count("n_actions", n_actions)
        check_count("n_states * n_actions * n_states", states * actions * states, 1, MAX_TRANSITIONS)
        transitions, bases = _draw(
            check_count("mdp_seed", mdp_seed, 0), states, actions, check_count("n_bases", n_bases)
        )
        start = np.append(np.full(states - 1, 1 / (states - 1)), 0)
        if preference is None and n_bases == 2:
            preference = 0.2
        deployment = (0.0, 1.0) if n_bases == 2 else "simplex"
        super().__init__(
            transitions, bases, start, 0.9, preference, vector_reward, render_mode, deployment=deployment
        )


def _draw(seed: int, states: int, actions: int, n_bases: int) -> tuple[np.ndarray, np.ndarray]:
    """Transitions (S, A, S) and bases (S, A, K)."""
    # Only torch's generator, asked for these shapes in this order, gives the paper's numbers.
    import torch

    generator = torch.Generator().manual_seed(seed)
    logits = torch.randn(actions, states, states, generator=generator, dtype=torch.float64)
    draws = [torch.rand(states, actions, generator=generator, dtype=torch.float64) for _ in range(n_bases)]
    transitions = logits.softmax(-1).transpose(0, 1).contiguous().numpy()
    bases = 100 * np.maximum(torch.stack(draws, -1).numpy() - 0.6, 0)
    transitions[-1], bases[-1] = np.arange(states) == states - 1, 0
    return transitions, bases
