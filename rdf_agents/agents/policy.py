"""The deployed policy for one preference."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from rdf_agents.planners.lqr import Schedule
from rdf_agents.task import FiniteTask, Task
from rdf_agents.task.plan import Plan, TablePlan

if TYPE_CHECKING:
    import pandas as pd


class Policy:
    """What ``agent.plan`` gives. Its ``predict`` is that of a Stable-Baselines3 model."""

    def __init__(self, task: Task, plan: Plan, preference: np.ndarray) -> None:
        self.task, self.plan, self.preference = task, plan, preference
        self.observation_space, self.action_space = task.observation_space, task.action_space

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Any, None]:
        """The action for one observation, or the actions for a batch. The policy is always greedy."""
        observations, shape = self._array(observation), self.observation_space.shape
        single = observations.shape == shape
        if not single and observations.shape[1:] != shape:
            raise ValueError(f"observation has shape {observations.shape}; pass {shape}, or a batch of them.")
        encoded = self.task.encode(observations)
        # A product is the quickest test: any NaN or infinity spoils it.
        if encoded.ndim == 2 and not math.isfinite(np.vdot(encoded, encoded)):
            raise ValueError("observation holds NaN or infinity; pass finite numbers.")
        if single and self.task.discrete_actions:
            return self.task.decode(self.plan.act_once(encoded[0])), None
        actions = self.task.decode(self.plan.act(encoded[None, None], None)[0, 0])
        return actions[0] if single else actions, None

    def table(self) -> "pd.Series":
        """The name of the action in each state, or in each step of a schedule."""
        import pandas as pd

        task, plan = self.task, self.plan
        if not isinstance(plan, TablePlan):
            raise ValueError(
                "This policy is a function of continuous states, and has no table; call predict."
            )
        actions = pd.Series(np.array(task.action_names)[plan.array[0, 0].argmax(-1)], name="action")
        if isinstance(task, FiniteTask):
            return actions.set_axis(pd.Index(task.state_names, name="state"))[~task.terminal]
        return (
            actions[:1].rename_axis("step")
            if task.clock is None
            else actions.rename_axis(task.observation_names[task.clock])
        )

    def __str__(self) -> str:
        """The policy in words, without the states that the data never showed."""
        weights = zip(self.task.reward_names, self.preference, strict=True)
        lines = ["Policy for " + ", ".join(f"{name} {weight:.4g}" for name, weight in weights)]
        if not isinstance(self.plan, TablePlan):
            return f"{lines[0]}\n  a function of the observation; call predict"
        table = self.table()
        if isinstance(self.task, FiniteTask) and self.task.visits is not None:
            table = table[self.task.visits[~self.task.terminal].any(1)]
        if not isinstance(self.plan, Schedule):
            return "\n".join([*lines, *(f"  {state}: {action}" for state, action in table.items())])
        if self.plan.clock is None:
            return f"{lines[0]}\n  every step: {table.iloc[0]}"
        for _, run in table.groupby((table != table.shift()).cumsum()):
            span = f"{run.index[0]} to {run.index[-1]}" if len(run) > 1 else run.index[0]
            lines.append(f"  {table.index.name} {span}: {run.iloc[0]}")
        return "\n".join(lines)

    @staticmethod
    def _array(observation: Any) -> np.ndarray:
        if type(observation) is tuple and len(observation) == 2 and isinstance(observation[1], dict):
            raise ValueError("observation is what reset() returned; pass its first part: env.reset()[0].")
        return np.asarray(observation)
