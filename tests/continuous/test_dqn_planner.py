import io

import numpy as np
import pytest
import torch
from continuous_toys import QUICK_DQN, slide

from rdf_agents import MLE, RDF
from rdf_agents.planners import DQN, LQR, dqn, lookahead
from rdf_agents.planners.q_learner import QLearner
from rdf_agents.task.networks import initial_parameters

CANCER, STATES = "rdf_gym/Cancer-v0", np.linspace(-2, 2, 401)[:, None]


def reloaded(agent, **changes):
    agent.save(file := io.BytesIO())
    return type(agent).load(file, **changes)


@pytest.fixture
def updates(monkeypatch):
    """One entry for each Q-update."""
    calls, update = [], QLearner.update
    monkeypatch.setattr(QLearner, "update", lambda *given: (calls.append(1), update(*given)))
    return calls


def test_the_gradient_of_rollouts_is_that_of_the_riccati_recursion(monkeypatch):
    """With linear rewards, the gap between the actions does not depend on the later policy."""
    monkeypatch.setattr(lookahead, "GRADIENT_SAMPLES", 100_000)
    agent = MLE("linear", CANCER, seed=0).learn()
    weights, temperatures = np.array([[0.6, 0.4], [0.9, 0.1]]), np.array([0.5, 2.0])
    observations = np.tile(agent._own_problem().data.observation[::333], (1, 2, 1, 1))
    gradients = []
    # A network of zeros always takes the first action, so both rollouts go on alike.
    monkeypatch.setattr(dqn, "initial_parameters", lambda *given: 0 * initial_parameters(*given))
    monkeypatch.setattr(QLearner, "update", lambda *given: None)
    for planner in (LQR(agent.model), DQN(agent.model)):
        thetas = agent.model.current().requires_grad_()
        scores = planner.plan(thetas, weights, temperatures).scores(observations, True)
        gradients.append(torch.autograd.grad(scores.diff().sum(), thetas)[0].numpy())
    assert gradients[1] == pytest.approx(gradients[0], abs=2e-3 * np.abs(gradients[0]).max())


def test_one_network_serves_opposite_preferences():
    agent = MLE("linear", slide(), "dqn", gamma=0.9, planner_kwargs={"updates": 300}, seed=0).learn()
    far = np.abs(STATES[:, 0]) > 0.3
    for from_scratch in (False, True):
        centring, pushing = (agent.plan(w, from_scratch).predict(STATES)[0] for w in (1.0, 0.0))
        assert np.mean((centring == (STATES[:, 0] < 0))[far]) > 0.97
        assert pushing.mean() > 0.97
    policy = agent.plan(0.8)
    assert [policy.predict(state)[0] for state in STATES] == policy.predict(STATES)[0].tolist()


def test_the_ratio_counts_the_q_updates_of_each_model_update(updates):
    agent = RDF("linear", slide(), "dqn", planner_kwargs=QUICK_DQN | {"ratio": 5}, delta=None, seed=0).learn(
        0
    )
    updates.clear()
    agent.learn(4)
    assert len(updates) == 5 * 4


def test_checkpoints_and_candidates_keep_their_networks(updates):
    agent = RDF("mlp", slide(), "dqn", planner_kwargs=QUICK_DQN, delta=None, n_preferences=3, seed=0).learn(
        12
    )
    loaded = reloaded(agent)
    updates.clear()
    assert (loaded.plan(0.3).predict(STATES)[0] == agent.plan(0.3).predict(STATES)[0]).all()
    for candidate in [loaded.archive.fitted, *loaded.tradeoff]:
        loaded.select(candidate)
        weights = agent._points().weights
        returns = agent._own_problem().returns.score(loaded._plan(weights), weights)
        assert returns[0, 1:] == pytest.approx(candidate.returns)
    assert not updates
    loaded.replan()
    assert len(updates) == QUICK_DQN["updates"]
    reloaded(agent, gamma=0.5).plan(0.3)
    assert len(updates) == 2 * QUICK_DQN["updates"]


def test_a_seed_fixes_the_run_and_the_global_generators_are_left_alone():
    before = torch.get_rng_state(), np.random.get_state()[1]  # noqa: NPY002
    one, other = (
        RDF("linear", slide(), "dqn", planner_kwargs=QUICK_DQN, delta=None, seed=3).learn(3) for _ in "ab"
    )
    assert [model.j_avg for model in one.tradeoff] == [model.j_avg for model in other.tradeoff]
    assert torch.equal(torch.get_rng_state(), before[0])
    assert (np.random.get_state()[1] == before[1]).all()  # noqa: NPY002


@pytest.mark.parametrize(
    ("planner", "options"),
    [
        ("dqn", {"ratio": 0}),
        ("dqn", {"hidden": ()}),
        ("fqi", {"regressor": "forest"}),
        ("fqi", {"states": 1.5}),
    ],
)
def test_bad_options_fail_at_construction(planner, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        RDF("mlp", CANCER, planner, planner_kwargs=options)


def test_fqi_is_exact_in_a_linear_model_with_a_clock():
    agent = RDF("linear", CANCER, seed=0).learn(100)
    planned = reloaded(agent, planner="fqi", env=CANCER).evaluate([0.5, 0.75, 0.9])
    assert planned.returns == pytest.approx(agent.evaluate([0.5, 0.75, 0.9]).returns)
