"""Nature's reply within a Kullback-Leibler ball, in either direction.

The reply tilts the nominal row towards its worst outcomes. One number, the *tilt*, says how far, and
Newton's method finds it inside a shrinking bracket.
"""

import math

import numpy as np

from rdf_agents.tabular.kernels import compiled

# Stands for an infinite tilt, without the NaN of infinity times zero.
_STEEPEST = 1e250
_STEPS = 200
_CLOSE = 2e-15


@compiled
def _inside(guess: float, low: float, high: float, step: int) -> float:
    """The guess if it lies in the bracket, or else the bracket's geometric middle.

    Newton's method can bounce between the bracket's ends, so in a long search every other step bisects.
    """
    if low < guess < high and (step < 12 or step % 2):
        return guess
    return math.sqrt(low) * math.sqrt(high) if low > 0 else min(high / 8, math.sqrt(high))


@compiled
def _meets(divergence: float, radius: float) -> bool:
    """A mean moves as the root of the divergence, so that is where the two must agree."""
    return abs(divergence - radius) <= _CLOSE * (radius + math.sqrt(radius))


@compiled
def _log_total(total: float, loss: float) -> float:
    """The log of ``total``, which is ``1 - loss``. Small radii need the digits that only ``loss`` keeps."""
    return math.log1p(-loss) if loss < 0.5 else math.log(total)


@compiled
def _advance(x: float, value: float, slope: float, goal: float, low: float, high: float, step: int) -> tuple:
    """One step towards where a rising function meets ``goal``: the next x, its bracket, and if x will do.

    The functions here are close to powers, so the step is Newton's in the logarithms of both axes.
    """
    low, high = (x, high) if value < goal else (low, x)
    guess = x * (goal / value) ** (value / (x * slope)) if value > 0 and slope > 0 else -1.0
    stalled = abs(guess - x) <= _CLOSE * x and abs(value - goal) <= 1e-10 * goal
    done = _meets(value, goal) or high - low <= _CLOSE * high or stalled
    return _inside(guess, low, high, step), low, high, done


@compiled
def _tilt(problem: tuple, row: int, tilt: float) -> tuple[float, float, float]:
    """Tilt one row. Returns its divergence, and its outcomes' mean above their lowest and variance."""
    indptr, nominal, outcomes, kernel = problem
    start, stop = indptr[row], indptr[row + 1]
    lowest, total, loss, mean, variance = np.inf, 0.0, 0.0, 0.0, 0.0
    for entry in range(start, stop):
        lowest = min(lowest, outcomes[entry])
    for entry in range(start, stop):
        exponent = tilt * (outcomes[entry] - lowest)
        if exponent < 0.5:
            lost = -math.expm1(-exponent) if exponent else 0.0
            kept = 1 - lost
        else:
            kept = math.exp(-exponent) if exponent < 745 else 0.0
            lost = 1 - kept
        kernel[entry] = nominal[entry] * kept
        total, loss = total + kernel[entry], loss + nominal[entry] * lost
    # The total can be tiny, so divide first, or the products would underflow.
    for entry in range(start, stop):
        kernel[entry] /= total
        mean += kernel[entry] * (outcomes[entry] - lowest)
    for entry in range(start, stop):
        variance += kernel[entry] * (outcomes[entry] - lowest - mean) ** 2
    return -tilt * mean - _log_total(total, loss), mean, variance


@compiled
def _tilt_group(problem: tuple, rows: np.ndarray, weights: np.ndarray, scale: float) -> tuple[float, float]:
    """Tilt each row by ``scale`` times its weight. Returns the divergence and its slope over ``scale``."""
    divergence, curvature = 0.0, 0.0
    for row in rows:
        spent, _, variance = _tilt(problem, int(row), scale * weights[row])
        divergence, curvature = divergence + spent, curvature + weights[row] ** 2 * variance
    return divergence, curvature


@compiled
def respond(
    problem: tuple,
    rows: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    radius: np.ndarray,
    tilts: np.ndarray,
) -> None:
    """Minimise the weighted means, where ``rows[groups[i]:groups[i + 1]]`` share one radius.

    ``problem`` is ``(indptr, nominal, outcomes, kernel)``.
    """
    for group in range(len(groups) - 1):
        members = rows[groups[group] : groups[group + 1]]
        goal = radius[members[0]]
        scale = _STEEPEST if goal > 0 else 0.0
        if _tilt_group(problem, members, weights, scale)[0] > goal:
            low, high = 0.0, _STEEPEST
            guess = _inside(
                math.sqrt(2 * goal / _tilt_group(problem, members, weights, 0.0)[1]), low, high, 0
            )
            for step in range(_STEPS):
                scale = guess
                divergence, curvature = _tilt_group(problem, members, weights, scale)
                guess, low, high, done = _advance(scale, divergence, scale * curvature, goal, low, high, step)
                if done:
                    break
        for row in members:
            tilts[row] = scale * weights[row]


@compiled
def _press(problem: tuple, row: int, goal: float, plain_mean: float, guess: float) -> tuple[float, float]:
    """The least tilt that brings a row's mean down to ``goal`` above its lowest, and its divergence."""
    if goal <= 0 or goal >= plain_mean:
        tilt = _STEEPEST if goal <= 0 else 0.0
        return tilt, _tilt(problem, row, tilt)[0]
    low, high, tilt, divergence = 0.0, _STEEPEST, 0.0, 0.0
    guess = guess if guess < _STEEPEST else 0.0
    for step in range(_STEPS):
        tilt = guess
        divergence, mean, variance = _tilt(problem, row, tilt)
        low, high = (tilt, high) if mean > goal else (low, tilt)
        if abs(mean - goal) <= _CLOSE * goal or high - low <= _CLOSE * high:
            break
        guess = _inside(tilt + mean * math.log(mean / goal) / variance, low, high, step)
    return tilt, divergence


@compiled
def level_actions(problem: tuple, floors: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """The policy (S, A) at each state's saddle point, where nature presses the best actions to one level.

    ``floors`` (S, A) holds each action's Q-value if its worst outcome were certain.
    """
    states, actions = floors.shape
    policy, means, heights = np.zeros((states, actions)), np.empty(actions), np.empty(actions)
    for state in range(states):
        first, tilts, bottom = state * actions, policy[state], floors[state].max()
        for action in range(actions):
            means[action] = _tilt(problem, first + action, 0.0)[1]
            heights[action] = means[action] - (bottom - floors[state, action])
        goal, top = radius[first], heights.max()
        level, low, high = 0.0, 0.0, top
        for step in range(_STEPS if goal > 0 else 0):
            spent = 0.0
            for action in range(actions):
                target = (bottom - floors[state, action]) + level
                tilts[action], divergence = _press(
                    problem, first + action, target, means[action], tilts[action]
                )
                spent += divergence
            low, high = (level, high) if spent > goal else (low, level)
            if _meets(spent, goal) or high - low <= _CLOSE * high:
                break
            # The root of the budget spent is nearly linear in the level.
            guess = level + 2 * (spent - math.sqrt(spent * goal)) / tilts.sum()
            level = top / 2 if level == 0 else _inside(guess, low, high, step)
        if tilts.sum() == 0:
            tilts[heights.argmax()] = 1.0
        total = tilts.sum()
        for action in range(actions):
            tilts[action] /= total
    return policy


@compiled
def respond_likelihood(problem: tuple, rows: np.ndarray, radius: np.ndarray) -> None:
    """Minimise each mean subject to KL(nominal || row) <= radius. Mass may go where the nominal has none."""
    indptr, nominal, outcomes, kernel = problem
    for row in rows:
        start, stop = np.int64(indptr[row]), np.int64(indptr[row + 1])
        worst = start + outcomes[start:stop].argmin()
        span, goal = max(outcomes[start:stop].max() - outcomes[worst], 1e-280), radius[row]
        # Outcomes are scaled to [0, 1], so a steeper tilt would change nothing in float64.
        low, high, divergence, total = 0.0, 1e18, 0.0, 1.0
        tilt = high if goal > 0 else 0.0
        for step in range(_STEPS):
            divergence, total, loss, overlap = 0.0, 0.0, 0.0, 0.0
            for entry in range(start, stop):
                stretch = tilt * ((outcomes[entry] - outcomes[worst]) / span)
                kernel[entry] = nominal[entry] / (1 + stretch)
                divergence += nominal[entry] * math.log1p(stretch)
                total, loss = total + kernel[entry], loss + kernel[entry] * stretch
                overlap += kernel[entry] * stretch / (1 + stretch)
            divergence += _log_total(total, loss)
            if step == 0:
                if divergence <= goal or goal == 0:
                    break
                tilt = 4 * math.sqrt(goal)
                continue
            slope = (loss - overlap / total) / tilt
            tilt, low, high, done = _advance(tilt, divergence, slope, goal, low, high, step)
            if done:
                break
        # Budget that tilting cannot use buys mass for the worst outcome directly.
        kept = math.exp(min(divergence - goal, 0.0))
        for entry in range(start, stop):
            kernel[entry] *= kept / total
        kernel[worst] += 1 - kept
