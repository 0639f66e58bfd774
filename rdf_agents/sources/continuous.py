"""A continuous task from samples, and from what the environment declares."""

import numpy as np

from rdf_agents.sources.base import Source
from rdf_agents.task import ContinuousTask, Samples
from rdf_agents.task.continuous import action_features, find_clock
from rdf_agents.task.rewards import Rewards, fit_form, symmetric_forms


def continuous_task(source: Source, gamma: float, samples: Samples, longest: int) -> ContinuousTask:
    """:param longest: the most steps that an episode can have."""
    features, clock = samples.observation.shape[1], find_clock(samples)
    ends = np.unique(samples.step[samples.terminated])
    fixed_length = clock is not None and ends.tolist() == [samples.step.max()]
    horizon = int(ends[0]) + 1 if fixed_length else longest
    return ContinuousTask(
        **source.basics(gamma),
        observation_names=source.names("observation_names", features, "feature"),
        rewards=_rewards(source, samples, clock if fixed_length else None, horizon),
        horizon=horizon,
        clock=clock,
    )


def _rewards(source: Source, samples: Samples, clock: int | None, horizon: int) -> Rewards:
    """With a ``clock``, the last step may pay differently from the others."""
    features = samples.observation.shape[1]
    if declared := source.declared("reward_coefficients"):
        every, last = symmetric_forms(np.array(declared()))
    else:
        actions = action_features(samples.action, getattr(source.action_space, "n", None))
        z = np.column_stack([np.ones(len(actions)), samples.observation, actions, samples.next_observation])
        known, final = z.shape[1] - features, samples.terminated
        every, exact = fit_form(z, samples.bases, known)
        if exact or clock is None or final.all():
            return Rewards.everywhere(every, features)
        every, _ = fit_form(z[~final], samples.bases[~final], known)
        usual = np.einsum("ny,kyz,nz->nk", z[final], every, z[final])
        last, _ = fit_form(z[final], samples.bases[final] - usual, known)
    if clock is None:
        return Rewards.everywhere(every, features)
    low = np.full((2, features), -np.inf)
    low[1, clock] = horizon - 1.5
    return Rewards(np.stack([every, last]), low, np.full((2, features), np.inf))
