import itertools

import numpy as np
import pytest
from robust_oracles import cut_cube, policy_values, random_kernel, two_state_factors
from scipy.spatial import ConvexHull

from rdf_agents import robust

NOMINAL = random_kernel(np.random.default_rng(0), holes=0)


def summary(uncertainty):
    diagnosis = robust.diagnose(uncertainty, trials=30)
    assert str(diagnosis).startswith(diagnosis.verdict)
    assert (diagnosis.witness is not None) == (diagnosis.verdict == "not tractable")
    return diagnosis.verdict, diagnosis.s_rectangular, diagnosis.sa_rectangular


def kernels(points):
    """Points (K, 3) of the unit cube as kernels: x and y belong to state 0, and z to state 1."""
    chances = np.asarray(points, float)[:, [0, 1, 2, 2]].reshape(-1, 2, 2)
    return np.stack([1 - chances, chances], -1)


def test_the_three_examples_of_grand_clement_si_and_wang():
    assert summary(robust.LInfBall(NOMINAL, 0.1)) == ("tractable", True, True)
    assert summary(robust.L1Ball(NOMINAL, 0.1, "none")) == ("not tractable", False, False)
    halves = robust.Factors(np.full((4, 3, 2), 0.5), NOMINAL[:2, 0], radius=0.1)
    assert summary(halves) == ("weakly tractable", False, False)


def test_the_three_examples_as_bare_polytopes():
    nominal, entries = np.full((2, 1, 2), 0.5), np.eye(4).reshape(4, 2, 1, 2)
    box = robust.Polytope(inequalities=(np.concatenate([entries, -entries]), [0.6] * 4 + [-0.4] * 4))
    assert summary(box) == ("tractable", True, True)
    signs = np.array(list(itertools.product([-1, 1], repeat=4))).reshape(16, 2, 1, 2)
    diamond = robust.Polytope(inequalities=(signs, 0.2 + (signs * nominal).sum((1, 2, 3))))
    assert summary(diamond) == ("not tractable", False, False)
    rows = [(first + second) / 2 for first in NOMINAL[0] for second in NOMINAL[1]]
    assert summary(robust.Polytope([np.tile(row, (4, 3, 1)) for row in rows])) == (
        "weakly tractable",
        False,
        False,
    )


@pytest.mark.parametrize("ball", [robust.L1Ball, robust.KLBall])
def test_a_ball_is_judged_by_its_shape_and_not_its_label(ball):
    assert summary(ball(NOMINAL, 0.1, "s")) == ("tractable", True, False)
    assert summary(ball(NOMINAL, 0, "none")) == ("tractable", True, True)
    assert summary(ball(NOMINAL, 1000, "none")) == ("tractable", True, True)
    one_random_state = np.where(np.arange(4)[:, None, None] == 2, NOMINAL, np.eye(4)[0])
    assert summary(ball(one_random_state, 0.1, "none")) == ("tractable", True, False)


def test_factors_are_rectangular_unless_they_share_one_that_moves():
    factors, by_state = NOMINAL[:, 0], np.repeat(np.eye(4)[:, None], 3, 1)
    assert summary(robust.Factors(by_state, factors, 0.1)) == ("tractable", True, False)
    assert summary(robust.Factors(NOMINAL, factors, 0.0, weight_radius=0.1)) == ("tractable", True, True)
    assert summary(robust.Factors(NOMINAL, factors, 0.1, weight_radius=0.1)) == (
        "weakly tractable",
        None,
        None,
    )
    assert summary(two_state_factors()[0]) == ("weakly tractable", False, False)


def test_products_and_extensions():
    model, ball = robust.Factors(NOMINAL, NOMINAL[:, 0], 0.1), robust.L1Ball(NOMINAL, 0.1, "none")
    assert summary(robust.Product([([0, 1, 2], model), ([3], ball)])) == ("weakly tractable", False, False)
    assert summary(robust.Product([([0], model), ([1, 2, 3], ball)])) == ("not tractable", False, False)
    assert summary(robust.Extension(ball)) == ("tractable", True, False)
    assert summary(robust.Extension(robust.L1Ball(NOMINAL[:, :1], 0.1, "none"))) == ("tractable", True, True)


def test_a_redundant_constraint_does_not_couple_states():
    assert summary(cut_cube(limit=3)) == ("tractable", True, False)


def test_a_diamond_is_not_a_square():
    diamond = kernels([[0.5, 0.5, 0], [0.5, 0.5, 1], [0, 0.5, 0.5], [1, 0.5, 0.5]])
    assert not robust.Polytope(diamond).is_rectangular("s")


@pytest.mark.parametrize("seed", range(18))
def test_rectangularity_by_vertices_and_by_inequalities_matches_volume(seed):
    """A body in the cube is a product exactly when its volume is the product of its shadows'."""
    rng = np.random.default_rng(seed)
    shadow = rng.random((5, 2)) if seed % 2 else list(itertools.product(*rng.random((2, 2))))
    points = np.array([[*flat, height] for flat in shadow for height in (0.2, 0.7)])
    points = np.vstack([points, points.mean(0), points[-1]])
    if seed % 3 == 0:
        points[2 * ConvexHull(shadow).vertices[0], 2] += 0.1
    hull = ConvexHull(points)
    volumes = ConvexHull(points[:, :2]).volume * np.ptp(points[:, 2]), np.ptp(points, axis=0).prod()
    expected = [bool(np.isclose(hull.volume, volume, rtol=1e-9)) for volume in volumes]
    corners = kernels(np.vstack([np.zeros(3), np.eye(3)]))
    facets = hull.equations[:, :3], -hull.equations[:, 3]
    for polytope in (
        robust.Polytope(kernels(points)),
        robust.Polytope(base=corners[0], directions=corners[1:] - corners[0], inequalities=facets),
    ):
        assert polytope.is_rectangular("s") == expected[0]
    # With the second action of state 1 held still, its pairs are independent too.
    still = kernels(points)
    still[:, 1, 1] = 0.5
    assert robust.Polytope(still).is_rectangular("sa") == expected[1]


def test_the_witness_shows_dynamic_programming_to_be_wrong():
    cube = cut_cube()
    witness = robust.diagnose(cube).witness
    grid = np.array(list(itertools.product(np.linspace(0, 1, 11), repeat=3)))
    members = kernels(grid[grid.sum(1) <= 2 + 1e-9])
    truth = min(
        policy_values(member, witness.rewards, witness.policy, witness.gamma) @ witness.start
        for member in members
    )
    by_dp = robust.evaluate(
        robust.Extension(cube), witness.rewards, witness.policy, witness.gamma, witness.start
    )
    assert by_dp.value == pytest.approx(witness.dp_value, abs=1e-6)
    assert witness.dp_value + 0.01 < witness.true_at_least <= truth + 1e-9


def test_a_fruitless_search_says_unknown():
    """Two states share a factor in different amounts, which a list of vertices does not show."""
    weights = np.array([[0.3, 0.7], [0.6, 0.4], [0.5, 0.5]])
    ends = np.random.default_rng(0).dirichlet(np.ones(3), (2, 2))
    polytope = robust.Polytope([(weights @ np.array(rows))[:, None] for rows in itertools.product(*ends)])
    assert summary(polytope) == ("unknown", False, False)


def test_rounding_in_a_direction_does_not_hide_that_states_are_coupled():
    base, directions = np.full((4, 1, 4), 0.25), np.zeros((2, 4, 1, 4))
    directions[0, 0, 0] = [0.25, -0.25, 0, 0]
    directions[1, 1:3, 0] = np.outer([0.5, -0.5], [0.1, 0.2, -0.3, 0])
    box = np.vstack([np.eye(2), -np.eye(2)]), np.ones(4)
    found = robust.diagnose(robust.Polytope(base=base, directions=directions, inequalities=box))
    assert found.verdict == "not tractable"
