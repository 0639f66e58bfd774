from importlib.util import find_spec

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from mimic_files import CUFF, NOREPINEPHRINE, Hospital

from rdf_gym import HypotensionEnv, IcuSepsisEnv, MimicReplayEnv, TabularEnv, collect, extract_mimic

needs_sepsis = pytest.mark.skipif(find_spec("icu_sepsis") is None, reason="the sepsis extra is not installed")
each_environment = pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Hypotension", {}),
        ("MimicReplay", {"n_stays": 20}),
        ("MimicReplay", {"n_stays": 20, "mode": "logged"}),
        pytest.param("IcuSepsis", {}, marks=needs_sepsis),
    ],
)


def exact_return(env, policy):
    """The bases' expected discounted sums (K,), by a linear solve."""
    live = ~env.terminal
    moves = np.einsum("sa,san->sn", policy, env.transitions)[np.ix_(live, live)]
    paid = np.einsum("sa,sak->sk", policy, env.reward_bases)[live]
    return env.start[live] @ np.linalg.solve(np.eye(live.sum()) - env.gamma * moves, paid)


def assert_logs_average(logs, expected):
    paid = logs.reward_bases * logs.gamma ** logs.step[:, None]
    returns = np.add.reduceat(paid, np.flatnonzero(logs.step == 0))
    assert (abs(returns.mean(axis=0) - expected) < 4 * returns.std(axis=0) / len(returns) ** 0.5).all()


@each_environment
def test_both_libraries_checkers_pass(name, options):
    sb3_checker = pytest.importorskip("stable_baselines3.common.env_checker")
    check_env(gym.make(f"rdf_gym/{name}-v0", **options).unwrapped)
    sb3_checker.check_env(gym.make(f"rdf_gym/{name}-v0", **options).unwrapped)


@each_environment
def test_one_vector_copy_matches_the_single_environment_and_its_picture(name, options):
    single = gym.make(f"rdf_gym/{name}-v0", render_mode="rgb_array", preference=0.5, **options)
    vector = gym.make_vec(f"rdf_gym/{name}-v0", 1, render_mode="rgb_array", preference=0.5, **options)
    assert single.reset(seed=3)[0] == vector.reset(seed=3)[0][0]
    first = single.render()
    for step in range(500):
        (*one, info), (*many, infos) = single.step(step % 4), vector.step(np.array([step % 4]))
        assert one == [pytest.approx(column[0]) for column in many]
        np.testing.assert_equal(info, {key: infos[key][0] for key in info})
        if one[2] or one[3]:
            break
    assert one[2:] == [name == "IcuSepsis", name != "IcuSepsis"]
    assert np.array_equal(single.render(), vector.render()[0])
    assert not np.array_equal(single.render(), first)
    assert vector.step(np.array([0]))[1] == 0


@pytest.mark.parametrize("subgroup", [None, "coma"])
def test_hypotension_logs_average_to_the_exact_return(subgroup):
    env = HypotensionEnv(subgroup=subgroup)
    policy = np.random.default_rng(0).dirichlet(np.ones(4), 24)
    assert_logs_average(collect(env, 2000, policy, lengths=350), exact_return(env, policy[env.observed]))


def test_hypotension_pays_the_papers_bases():
    logs = collect("rdf_gym/Hypotension-v0", 500)
    state = logs.observation
    o2, pressure, gcs, creatinine = state // 12, state // 6 % 2, state // 3 % 2, state % 3
    assert np.array_equal(logs.reward_bases.T, [60 - 10 * (pressure + creatinine), 60 - 10 * (o2 + gcs)])
    assert logs.state_names[20] == "O2 low, MAP low, GCS ok, creatinine very high"


def test_hypotension_is_not_markov_in_its_observations():
    logs = collect("rdf_gym/Hypotension-v0", 5000)
    calm = (logs.observation == 0) & (logs.action == 0) & (logs.step > 0)
    was_low, falls = np.roll(logs.observation, 1) // 6 % 2 == 1, logs.next_observation // 6 % 2
    assert falls[calm & was_low].mean() > falls[calm & ~was_low].mean() + 0.05


def test_treatments_trade_pressure_against_lungs():
    env = HypotensionEnv()
    nothing, fluid, pressor, _ = (exact_return(env, np.tile(action, (162, 1))) for action in np.eye(4))
    assert min(fluid[0], pressor[0]) > nothing[0]
    assert fluid[1] < nothing[1]


@pytest.mark.parametrize(("name", "weight", "divisor"), [("coma", 0.25, 3), ("acute hypotension", 0.75, 6)])
def test_subgroups_agree_between_environments_and_logs(name, weight, divisor):
    env, replay = HypotensionEnv(subgroup=name), MimicReplayEnv(subgroup=name, n_stays=8000)
    logs = replay.dataset
    assert env.preference[0] == replay.preference[0] == logs.preference[0] == weight
    assert (logs.observation[logs.step == 0] // divisor % 2 == 1).all()
    assert replay.start == pytest.approx(np.bincount(env.observed, env.start), abs=0.03)
    assert HypotensionEnv(0.5, subgroup=name).preference[0] == 0.5


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """One stay: low pressure, a vasopressor, and then normal pressure to the end."""
    hospital, folder = Hospital(), tmp_path_factory.mktemp("mimic")
    hospital.give(2, 3, NOREPINEPHRINE, 1, "mg")
    hospital.chart(2.5, CUFF, 80)
    return extract_mimic(hospital.write(folder), folder / "cohort.csv").path


def test_replay_draws_transitions_with_the_same_state_and_action(cohort):
    env = MimicReplayEnv(path=cohort.parent)
    observation, info = env.reset(seed=0)
    assert (observation, info["behaviour"].tolist(), info["synthetic"]) == (6, [0.5, 0, 0.5, 0], False)
    assert info["action_mask"].tolist() == [1, 0, 1, 0]
    assert [env.step(action)[:2] for action in (0, 0, 0, 2, 0)] == [(6, 50)] * 3 + [(0, 50), (0, 60)]
    assert (env.transitions[6, 1, [0, 6]].tolist(), env.transitions[23, 0, 23]) == ([0.5, 0.5], 1)


def test_logged_mode_walks_the_record_whatever_the_action(cohort):
    env = MimicReplayEnv(path=cohort, mode="logged")
    seen = [env.reset(seed=0)] + [env.step(3) for _ in range(29)]
    assert [step[0] for step in seen] == [6, 6] + [0] * 28
    assert [step[-1]["logged_action"] for step in seen] == [0, 2] + [0] * 27 + [-1]
    assert [step[2:4] for step in seen[1:]] == [(False, False)] * 28 + [(False, True)]
    with pytest.raises(ValueError, match="dataset"):
        collect(env, 5)


def test_replay_without_a_path_says_synthetic():
    env = gym.make("rdf_gym/MimicReplay-v0", n_stays=10)
    assert env.reset()[1]["synthetic"]
    assert all("synthetic" in str(shown) for shown in (env, env.unwrapped.dataset.split()[0]))


@needs_sepsis
def test_sepsis_has_the_published_survival():
    env = IcuSepsisEnv()
    mask, best = env.action_mask, env.action_mask.argmax(axis=1)
    for _ in range(8):
        moves = env.transitions[np.arange(716), best]
        values = np.append(np.linalg.solve(np.eye(713) - moves[:713, :713], moves[:713, 714]), [0, 1, 0])
        best = np.where(mask, env.transitions @ values, -1).argmax(axis=1)
    policies = (mask / mask.sum(axis=1, keepdims=True), env.behaviour, np.eye(25)[best])
    survival = [exact_return(env, policy)[0] for policy in policies]
    assert survival == pytest.approx([0.7801, 0.7818, 0.8751], abs=5e-5)
    assert mask[:713].sum() == 2238


@needs_sepsis
def test_sepsis_pays_on_survival_and_charges_for_doses():
    env = IcuSepsisEnv()
    logs = collect(env, 20_000)
    assert np.array_equal(logs.reward_bases[:, 0], logs.next_observation == 714)
    assert np.array_equal(logs.terminated, logs.next_observation >= 713)
    assert np.allclose(logs.reward_bases[:, 1], -0.1 * (logs.action // 5 + logs.action % 5) / 8)
    assert_logs_average(logs, exact_return(env, env.behaviour))


def test_collect_is_seeded_censored_and_follows_the_behaviour():
    env = HypotensionEnv()
    logs, again, other = (collect(env, 3000, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(logs.action, again.action)
    assert not np.array_equal(logs.action[:99], other.action[:99])
    assert (set(np.bincount(logs.episode)), logs.terminated.any()) == (set(range(24, 73)), False)
    assert np.array_equal(
        logs.observation[1:][logs.step[1:] > 0], logs.next_observation[:-1][logs.step[1:] > 0]
    )
    taken = logs.action[logs.observation == 6]
    assert np.bincount(taken) / len(taken) == pytest.approx(env.behaviour[6], abs=0.025)


def test_collect_takes_functions_and_respects_masks():
    logs = collect("rdf_gym/Cancer-v0", 2, lambda seen: np.eye(2)[(seen[:, 4] < 6).astype(int)])
    assert logs.reward_bases.sum(axis=0) / 2 == pytest.approx([23.198885, -9.494419])
    env = TabularEnv(np.ones((1, 3, 1)), np.ones((1, 3)), [1], 0.9, action_mask=[[0, 1, 0]])
    assert set(collect(env, 9).action) == {1}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"behaviour": [0.5, 0.5]}, "shape"),
        ({"behaviour": [0.5] * 4}, "sums to 2"),
        ({"lengths": (9, 3)}, "lengths"),
        ({"lengths": 10**7}, "limit is 50,000,000"),
    ],
)
def test_collect_refuses_bad_requests(options, cause):
    with pytest.raises(ValueError, match=cause):
        collect("rdf_gym/Hypotension-v0", 10, **options)
