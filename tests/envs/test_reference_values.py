"""The environments against values that were computed apart from this package."""

import numpy as np
import pytest

from rdf_agents import tabular
from rdf_agents.studies.schedules import best_schedules, schedule_returns
from rdf_gym import CancerEnv, SyntheticMDPEnv, collect

SCHEDULES = {"never": [0] * 30, "always": [1] * 30, "first 6": [1] * 6 + [0] * 24}
# The weight, the return, the months dosed first and last, and the shrinkage in percent.
OPTIMA = [
    (0.50, 7.161289, 6, 3, 48.4),
    (0.55, 9.038459, 6, 4, 50.1),
    (0.60, 10.995283, 6, 4, 50.1),
    (0.65, 13.017353, 7, 4, 51.9),
    (0.70, 15.129031, 7, 5, 52.9),
    (0.75, 17.298935, 7, 5, 52.9),
    (0.80, 19.546131, 8, 5, 53.9),
    (0.85, 21.897930, 8, 6, 54.5),
    (0.90, 24.352987, 9, 7, 55.3),
    (0.95, 26.956190, 10, 8, 55.8),
    (1.00, 29.989261, 30, 0, 56.4),
]


def play(env, schedule):
    env.reset(seed=0)
    return [env.step(dose) for dose in schedule]


def pairs(w):
    return np.c_[w, 1 - np.asarray(w)]


def test_synthetic_instance_is_the_papers():
    env = SyntheticMDPEnv()
    np.testing.assert_allclose(env.transitions[0, 0, :3], [0.003593, 0.024934, 0.012537], atol=1e-6)
    np.testing.assert_allclose(env.reward_bases.sum((0, 1)), [353.454947, 381.693657], atol=1e-6)
    rewards = np.moveaxis(env.reward_bases @ pairs([0, 0.2, 0.5, 1]).T, -1, 0)
    optimal = tabular.solve(env.transitions, rewards, env.gamma, tol=1e-9).values @ env.start
    random = tabular.evaluate(env.transitions, rewards, np.full((20, 2), 0.5), env.gamma) @ env.start
    np.testing.assert_allclose(optimal, [128.559303, 117.084218, 111.645978, 132.259009], atol=1e-6)
    np.testing.assert_allclose(random, [70.547172, 69.214602, 67.215748, 63.884325], atol=1e-6)


@pytest.mark.parametrize(
    ("schedule", "month", "state"),
    [
        ("never", 1, [0, 7.365438, 41.417280, 0]),
        ("never", 6, [0, 8.593635, 42.611466, 0]),
        ("never", 30, [0, 14.359070, 50.918974, 0]),
        ("always", 1, [0.76, 6.417364, 35.910965, 4.775067]),
        ("always", 6, [2.556450, 1.111767, 4.005936, 25.543753]),
        ("always", 30, [3.165825, 0.136023, 0.007312, 20.923701]),
        ("first 6", 30, [0.003525, 4.002063, 2.039922, 21.198119]),
    ],
)
def test_cancer_trajectories(schedule, month, state):
    observation, _, terminated, truncated, _ = play(CancerEnv(), SCHEDULES[schedule])[month - 1]
    np.testing.assert_allclose(observation, [*state, month], atol=1e-6)
    assert (terminated, truncated) == (month == 30, False)


@pytest.mark.parametrize(
    ("schedule", "shrinkage", "side_effects", "total"),
    [
        ("never", -18.642848, 0, -13.982136),
        ("always", 29.989261, -42.487443, 11.870085),
        ("first 6", 23.198885, -9.494419, 15.025559),
    ],
)
def test_cancer_bases_carry_their_names(schedule, shrinkage, side_effects, total):
    env = CancerEnv()
    steps = play(env, SCHEDULES[schedule])
    sums = dict(zip(env.reward_names, sum(step[4]["vector_reward"] for step in steps), strict=True))
    assert sums == pytest.approx({"shrinkage": shrinkage, "side effects": side_effects}, abs=1e-6)
    assert sum(step[1] for step in steps) == pytest.approx(total, abs=1e-6)


def test_cancer_optima():
    weights, expected, firsts, lasts, shrinkage = np.array(OPTIMA).T
    returns, schedules = best_schedules(CancerEnv(), pairs(weights))
    np.testing.assert_allclose(returns, expected, atol=1e-6)
    months = np.arange(30)
    np.testing.assert_array_equal(schedules, (months < firsts[:, None]) | (months >= 30 - lasts[:, None]))
    np.testing.assert_allclose(
        schedule_returns(CancerEnv(), schedules)[:, 0] / 1.1 / 0.4833, shrinkage, atol=0.05
    )
    assert best_schedules(CancerEnv(), pairs(np.linspace(0.5, 1, 51)))[0].mean() == pytest.approx(
        17.6838, abs=5e-5
    )


def test_cancer_optimum_with_dearer_side_effects():
    (best,), (schedule,) = best_schedules(CancerEnv(c2=1), pairs([0.5]))
    assert best == pytest.approx(2.415313, abs=1e-6)
    assert np.flatnonzero(schedule).tolist() == [1, 2, 3, 4, 5]


def test_least_squares_on_cancer_data():
    logs = collect(CancerEnv(), 5000, seed=0)
    inputs = np.c_[np.ones(len(logs)), logs.observation, logs.action]
    expected = [
        [0, 0.76, 0, 0, 0, 0, 0.76],
        [0.961, -0.476, 0.923, -0.007, -0.017, 0.006, -0.620],
        [2.951, -1.811, -0.380, 0.974, -0.075, 0.068, -2.462],
        [-2.608, 1.404, 0.323, 0.032, 1.059, -0.055, 1.901],
    ]
    found = np.linalg.lstsq(inputs, logs.next_observation[:, :4])[0].T
    np.testing.assert_allclose(found, expected, rtol=0.04, atol=0.004)
