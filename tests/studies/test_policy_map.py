import numpy as np
import pytest

from rdf_agents import MLE, RDF, Preferences, tabular
from rdf_agents.tabular.policy_map import map_policies
from rdf_gym import HypotensionEnv, SyntheticMDPEnv, TabularEnv, collect

WEIGHTS = (np.arange(1000) + 0.37) / 1000
ROWS = np.c_[WEIGHTS, 1 - WEIGHTS]


def iterate(transitions, rewards, gamma, mask=True):
    """Greedy actions (W, S) by plain value iteration, apart from the library's solver."""
    values = np.zeros(rewards.shape[:2])
    for _ in range(250):
        q_values = rewards + gamma * (values @ transitions.reshape(-1, values.shape[1]).T).reshape(
            rewards.shape
        )
        values = np.where(mask, q_values, -np.inf).max(-1)
    return np.where(mask, q_values, -np.inf).argmax(-1)


@pytest.mark.parametrize("seed", range(4))
def test_the_map_agrees_with_separate_solves(seed):
    rng = np.random.default_rng(seed)
    transitions, bases = rng.dirichlet(np.full(12, 0.2), (12, 4)), rng.normal(size=(12, 4, 2))
    mask = (rng.random((12, 4)) < 0.8) | (np.arange(4) == 2)
    found = map_policies(transitions, bases, 0.9, action_mask=mask)
    expected = iterate(transitions, np.moveaxis(bases @ ROWS.T, -1, 0), 0.9, mask)
    assert len(found.breakpoints) > 5
    np.testing.assert_array_equal([found.at(w) for w in WEIGHTS], expected)


def test_a_worked_example_with_ties_and_a_narrow_piece():
    # Two copies of one choice among w, 1 - w, a twin of it, and a middle way that barely wins.
    bases = np.tile([[1, 0], [0, 1], [0, 1], [0.500001, 0.500001]], (2, 1, 1))
    found = map_policies(np.full((2, 4, 2), 0.5), bases, 0.5, action_names=["a", "b", "twin", "middle"])
    np.testing.assert_allclose(found.breakpoints, [0.499999, 0.500001], atol=1e-12)
    assert found.table().after.tolist() == ["middle", "middle", "a", "a"]
    assert "At 0.499999, state 1: from b to middle" in str(found)


@pytest.mark.parametrize(("model", "make"), [("low-rank", SyntheticMDPEnv), ("tabular", HypotensionEnv)])
def test_an_agents_map_gives_its_plans_and_the_exact_mean(model, make):
    agent = MLE(model, make(), deployment=(0.1, 0.8), seed=0).learn()
    found, live = agent.policy_map(), ~agent.task.terminal
    planned = agent.plans(ROWS).array[0].argmax(-1)
    np.testing.assert_array_equal(np.array([found.at(w) for w in WEIGHTS])[:, live], planned[:, live])
    # The return jumps at each breakpoint and is linear between them, so midpoints integrate it.
    edges = np.unique(found.edges.clip(0.1, 0.8))
    middles = agent.evaluate((edges[1:] + edges[:-1]) / 2).returns
    assert found.j_avg == pytest.approx(np.diff(edges) @ middles / 0.7, rel=1e-8)
    assert found.j_avg == pytest.approx(agent.evaluate(np.linspace(0.1, 0.8, 200)).j_avg, rel=1e-3)


def test_weighted_samples_and_a_single_preference():
    for deployment in (Preferences(samples=[0.1, 0.7], weights=[1, 3]), (0.3, 0.3)):
        agent = MLE("low-rank", SyntheticMDPEnv(), deployment=deployment, seed=0).learn()
        assert agent.policy_map().j_avg == pytest.approx(agent.evaluate().j_avg)


def test_without_the_truth_there_are_changes_but_no_returns(tmp_path):
    agent = MLE("tabular", collect(HypotensionEnv(), 100, seed=0), seed=0).learn()
    agent.save(tmp_path / "model")
    for found in (agent.policy_map(), RDF.load(tmp_path / "model").policy_map()):
        assert found.j_avg is None
        assert len(found.breakpoints)
    assert agent.policy_map(HypotensionEnv()).j_avg > 0


def test_an_undiscounted_task_that_ends():
    env = SyntheticMDPEnv(mdp_seed=3)
    agent = MLE(
        "tabular",
        TabularEnv(env.transitions, env.reward_bases - 9 * ~env.terminal[:, None, None], env.start, 1.0),
    ).learn()
    found, rewards = agent.policy_map(), agent.task.rewards(ROWS[4::10])
    best = tabular.solve(env.transitions, rewards, 1.0).values @ env.start
    assert found.j_avg == pytest.approx(best.mean(), abs=0.1)


def test_what_has_no_map_says_why():
    with pytest.raises(ValueError, match="two reward bases"):
        MLE("tabular", SyntheticMDPEnv(n_bases=3)).learn().policy_map()
    with pytest.raises(ValueError, match="planner='vi'"):
        MLE("linear", "rdf_gym/Cancer-v0").learn().policy_map()
