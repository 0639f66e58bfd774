import numpy as np
import pytest

from rdf_agents import Preferences


def test_two_bases_give_an_even_grid():
    weights, mass = Preferences.parse((0.5, 1.0), 2).points()
    np.testing.assert_allclose(weights[:, 0], np.linspace(0.5, 1, 51), atol=1e-12)
    np.testing.assert_allclose(mass, 1 / 51)


@pytest.mark.parametrize(
    ("low", "high"),
    [([0, 0, 0], [1, 1, 1]), ([0.1, 0, 0.2, 0], [0.3, 0.6, 0.9, 0.15]), ([0.2, 0, 0], [0.2, 1, 0.5])],
)
def test_points_average_like_rejection_sampling(low, high):
    weights, mass = Preferences(low, high).points(1024)
    assert ((weights >= np.array(low) - 1e-12) & (weights <= np.array(high) + 1e-12)).all()
    np.testing.assert_allclose(weights.sum(1), 1)
    draws = np.random.default_rng(0).dirichlet(np.ones(len(low)), 1_000_000)
    inside = draws[((draws > np.array(low) - 2e-3) & (draws < np.array(high) + 2e-3)).all(1)]
    np.testing.assert_allclose(mass @ weights**2, (inside**2).mean(0), atol=6e-3)


def test_weighted_samples_keep_their_weights():
    weights, mass = Preferences(samples=[0.2, 0.9], weights=[3, 1]).points()
    np.testing.assert_allclose(mass @ weights, [0.375, 0.625])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Preferences([0.6, 0.6], [1, 1]), "No preference lies between"),
        (lambda: Preferences(samples=[[0.5, 0.6]]), "sums to 1.1"),
        (lambda: Preferences(samples=[0.5], weights=[-1]), "none negative"),
        (lambda: Preferences.parse((0.9, 0.1), 2), "high end is 0.1"),
        (lambda: Preferences.parse((0, 1), 3), "for 3 bases"),
        (lambda: Preferences.parse("simplex", 2).points(10**9), "100,000"),
    ],
)
def test_bad_ranges_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
