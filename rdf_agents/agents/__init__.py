"""The Stable-Baselines3 shell: agents, policies, callbacks and checkpoints."""
