"""Learn a model of the tumour, then let Stable-Baselines3's PPO plan in it for a new preference."""

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import rdf_gym  # noqa: F401
from rdf_agents import RDF

PREFERENCE = 0.6


def standardised(env: gym.Env) -> gym.Env:
    """PPO learns faster from inputs of about unit size."""
    region, space = agent.task.region, gym.spaces.Box(-100, 100, env.observation_space.shape)
    return gym.wrappers.TransformObservation(env, lambda seen: (seen - region.mean) / region.deviation, space)


agent = RDF("linear", "rdf_gym/Cancer-v0", seed=0).learn()

# PPO never sees the real environment.
model_env = make_vec_env(lambda: standardised(agent.as_env(PREFERENCE)), n_envs=20)
ppo = PPO("MlpPolicy", model_env, 3e-3, n_steps=30, batch_size=300, gamma=1.0, seed=0, device="cpu")
ppo.learn(15_000)

real = gym.make("rdf_gym/Cancer-v0", preference=PREFERENCE)
for name, policy, env in (("PPO", ppo, standardised(real)), ("lqr", agent.plan(PREFERENCE), real)):
    print(f"{name}, planned in the model, earns {evaluate_policy(policy, Monitor(env), 1)[0]:.2f} for real")
print("The best schedule earns 11.00.")
