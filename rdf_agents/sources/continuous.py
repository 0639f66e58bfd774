"""A continuous task from samples, and from what the environment declares."""

import numpy as np

from rdf_agents.sources.base import Source
from rdf_agents.task import ContinuousTask, Samples
from rdf_agents.task.continuous import Region, find_clock
from rdf_agents.task.ending import Ending, fit_ending
from rdf_agents.task.rewards import (
    EXACT,
    Rewards,
    fit_form,
    fit_pieces,
    fit_remainder,
    symmetric_forms,
    unexplained,
)


def continuous_task(source: Source, gamma: float, samples: Samples, longest: int) -> ContinuousTask:
    """:param longest: the most steps that an episode can have."""
    features, clock = samples.observation.shape[1], find_clock(samples)
    ends = np.unique(samples.step[samples.terminated])
    fixed_length = clock is not None and ends.tolist() == [samples.step.max()]
    horizon = int(ends[0]) + 1 if fixed_length else longest
    z = samples.inputs(getattr(source.action_space, "n", None))
    last_step = (clock, horizon) if clock is not None and fixed_length else None

    if bounds := source.declared("ending_bounds"):
        ending = Ending.outside(*_declared("ending_bounds", bounds(), [(features,)] * 2))
    else:
        ending = fit_ending(z, samples.terminated, features, clock)
    rewards, quadratic = _declared_rewards(source, last_step), None
    if rewards is None:
        quadratic = _quadratic(z, samples, last_step)
        rewards = _refine(quadratic, z, samples, ending)

    before, firsts = z[:, :-features], samples.observation[samples.step == samples.step.min()]
    trend = before @ np.linalg.lstsq(before, samples.next_observation, rcond=None)[0]
    return ContinuousTask(
        **source.basics(gamma),
        observation_names=source.names("observation_names", features, "feature"),
        rewards=rewards,
        quadratic=None if quadratic is rewards else quadratic,
        ending=ending,
        region=Region.of(np.concatenate([samples.observation, samples.next_observation])),
        start=Region.of(firsts),
        noise=(samples.next_observation - trend).std(axis=0),
        horizon=horizon,
        clock=clock,
    )


def declares_steps(source: Source) -> bool:
    """Whether the environment says that its rewards jump."""
    rewards = _declared_rewards(source, None) if source.declared("reward_pieces") else None
    return rewards is not None and rewards.has_steps(None)


def _declared_rewards(source: Source, last_step: tuple[int, int] | None) -> Rewards | None:
    """From the environment's ``reward_pieces`` or ``reward_coefficients``, if it has either.

    :param last_step: the clock and the length of an episode, where that is fixed.
    """
    features, space = int(np.prod(source.observation_space.shape)), source.action_space
    size = 1 + 2 * features + int(space.n - 1 if hasattr(space, "n") else np.prod(space.shape))
    if pieces := source.declared("reward_pieces"):
        arrays = pieces()
        count = len(arrays[0])
        shapes = [(count, source.n_bases, size, size), (count, features), (count, features)]
        forms, low, high = _declared("reward_pieces", arrays, shapes)
        return Rewards((forms + forms.mT) / 2, low, high)
    if coefficients := source.declared("reward_coefficients"):
        rows = _declared("reward_coefficients", coefficients(), [(source.n_bases, size)] * 2)
        every, last = symmetric_forms(np.array(rows))
        return _timed(every, last, features, last_step)
    return None


def _declared(name: str, given: tuple, shapes: list) -> list[np.ndarray]:
    arrays = [np.asarray(part, np.float64) for part in given]
    if (found := [part.shape for part in arrays]) != shapes or any(np.isnan(part).any() for part in arrays):
        raise ValueError(f"The environment's {name}() gives shapes {found}; give {shapes}, without NaN.")
    return arrays


def _timed(every: np.ndarray, last: np.ndarray, features: int, last_step: tuple[int, int] | None) -> Rewards:
    """The form (K, Z, Z) of every step, and what the last step adds."""
    if last_step is None:
        return Rewards.everywhere(every, features)
    final, (clock, horizon) = Rewards.everywhere(last, features), last_step
    final.low[0, clock] = horizon - 1.5
    return Rewards.everywhere(every, features) + final


def _quadratic(z: np.ndarray, samples: Samples, last_step: tuple[int, int] | None) -> Rewards:
    """In an episode of fixed length, the last step may pay differently from the others."""
    features, final = samples.observation.shape[1], samples.terminated
    known = z.shape[1] - features
    every, exact = fit_form(z, samples.bases, known)
    if exact or last_step is None or final.all():
        return Rewards.everywhere(every, features)
    every, _ = fit_form(z[~final], samples.bases[~final], known)
    extra = Rewards.everywhere(every, features).misses(z[final], samples.bases[final])
    # Fitting mere rounding would give a basis quadratic terms that it does not have.
    extra *= unexplained(extra, samples.bases[final]) > EXACT**2
    return _timed(every, fit_form(z[final], extra, known)[0], features, last_step)


def _refine(quadratic: Rewards, z: np.ndarray, samples: Samples, ending: Ending) -> Rewards:
    """Mend each basis that is not quadratic: with a bonus for ending, with pieces, or with a network."""
    bases, features, final = samples.bases, samples.observation.shape[1], samples.terminated
    inexact = unexplained(quadratic.misses(z, bases), bases) > (10 * EXACT) ** 2
    if not inexact.any():
        return quadratic
    rewards = Rewards(quadratic.forms.copy(), quadratic.low, quadratic.high)
    bonus, usual = np.zeros(len(inexact)), quadratic
    if final.any() and not final.all():
        usual = Rewards.everywhere(fit_form(z[~final], bases[~final], z.shape[1] - features)[0], features)
        bonus = usual.misses(z[final], bases[final]).mean(axis=0)
    paid_at_end = unexplained(usual.misses(z, bases - final[:, None] * bonus), bases) <= (10 * EXACT) ** 2
    for basis in np.flatnonzero(inexact).tolist():
        if paid_at_end[basis]:
            only = np.eye(len(inexact))[basis, :, None, None]
            pieces: Rewards | None = Rewards(usual.forms * only, usual.low, usual.high)
            ending.bonus = bonus * (inexact & paid_at_end)
        else:
            pieces = fit_pieces(z, bases, basis, features)
        if pieces is not None:
            rewards.forms[:, basis] = 0
            rewards, inexact[basis] = rewards + pieces, paid_at_end[basis]
    if (left := inexact & ~paid_at_end).any():
        rewards.network = fit_remainder(z, rewards.misses(z, bases) * left)
    return rewards
